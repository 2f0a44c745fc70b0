package telemetry

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/backoff"
)

// An otlpClient sends spans to a collector over HTTP. It replaces OpenTelemetry's own HTTP client, because
// that one links all of gRPC into every binary.
type otlpClient struct {
	url           string
	header        http.Header
	json, gzipped bool
	http          *http.Client
	// retryDelay is copied for each batch.
	retryDelay backoff.Backoff
}

func (*otlpClient) Start(context.Context) error { return nil }

func (c *otlpClient) Stop(context.Context) error {
	c.http.CloseIdleConnections()
	return nil
}

// UploadTraces retries while the collector is unreachable or overloaded, until ctx ends.
func (c *otlpClient) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	body, err := c.encode(spans)
	if err != nil {
		return err
	}
	for delay := c.retryDelay; ; {
		retry, after, err := c.post(ctx, body)
		if !retry || backoff.Sleep(ctx, after) != nil || delay.Wait(ctx) != nil {
			return err
		}
	}
}

// post sends one request. If it is worth another attempt, after is the delay that the collector asked for.
func (c *otlpClient) post(ctx context.Context, body []byte) (retry bool, after time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return false, 0, err
	}
	request.Header = c.header.Clone()
	response, err := c.http.Do(request)
	if err != nil {
		return isNetworkError(err), 0, err
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10)) // It only explains the status.
	if response.StatusCode/100 == 2 {
		return false, 0, nil
	}
	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		retry = true
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")) // Without a number, the usual delay applies.
	after = time.Duration(seconds) * time.Second
	return retry, after, fmt.Errorf("the collector answered %s: %q", response.Status, answer)
}

func isNetworkError(err error) bool {
	_, failed := errors.AsType[*net.OpError](err)
	return failed || errors.Is(err, io.EOF) || errors.Is(err, context.DeadlineExceeded)
}

// encode uses TracesData, which has the same encoding as the export request. The request's own package
// imports gRPC.
func (c *otlpClient) encode(spans []*tracepb.ResourceSpans) (body []byte, err error) {
	data := &tracepb.TracesData{ResourceSpans: spans}
	if c.json {
		body, err = protojson.MarshalOptions{UseEnumNumbers: true}.Marshal(withHexIDs(data))
	} else {
		body, err = proto.Marshal(data)
	}
	if err != nil || !c.gzipped {
		return body, err
	}
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err = writer.Write(body)
	err = errors.Join(err, writer.Close())
	return compressed.Bytes(), err
}

// withHexIDs prepares spans for OTLP's JSON, which writes ids in hex where protojson writes base64.
// It replaces each id with the bytes whose base64 form is the id's hex form.
func withHexIDs(data *tracepb.TracesData) *tracepb.TracesData {
	replace := func(ids ...*[]byte) {
		for _, id := range ids {
			*id, _ = base64.StdEncoding.DecodeString(hex.EncodeToString(*id)) // 0, 16 or 32 hex digits are valid base64.
		}
	}
	for _, resource := range data.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				replace(&span.TraceId, &span.SpanId, &span.ParentSpanId)
				for _, link := range span.Links {
					replace(&link.TraceId, &link.SpanId)
				}
			}
		}
	}
	return data
}
