package telemetry

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/testkit"
)

const testTurn = "0123456789abcdef0123456789abcdef"

// otlpVariables are keyed by what follows OTEL_EXPORTER_OTLP_.
type otlpVariables map[string]string

func (v otlpVariables) get(name string) string {
	for short, value := range v {
		if name == otlpPrefix+short {
			return value
		}
	}
	return ""
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type export struct {
	path   string
	header http.Header
	body   []byte
}

// newCollector returns a server that is not started yet, and a function that exports one turn to it.
func newCollector(t *testing.T) (*httptest.Server, func(otlpVariables) export) {
	exports := make(chan export, 1)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body io.Reader = r.Body
		if r.Header.Get("Content-Encoding") == "gzip" {
			body, _ = gzip.NewReader(body) // With a bad body, no export arrives.
		}
		content, _ := io.ReadAll(body) // A short one fails the test's own checks.
		exports <- export{r.URL.Path, r.Header, content}
	}))
	t.Cleanup(server.Close)
	return server, func(variables otlpVariables) export {
		tracer, flush, err := NewTracer(t.Context(), "test", variables.get)
		must(t, err)
		_, span := StartTurn(t.Context(), tracer, testTurn, "http")
		span.End()
		flush()
		select {
		case got := <-exports:
			return got
		case <-time.After(time.Minute):
			t.Fatal("the collector got no export")
			return export{}
		}
	}
}

func TestTracesFollowTheStandardVariables(t *testing.T) {
	server, exportTurn := newCollector(t)
	server.Start()

	got := exportTurn(otlpVariables{"ENDPOINT": server.URL + "/base/", "HEADERS": "api-key = a%20b+c=, bad,team=x"})
	testkit.Equal(t, got.path, "/base/v1/traces")
	testkit.Equal(t, got.header.Get("Content-Type"), "application/x-protobuf")
	testkit.Equal(t, got.header.Get("Api-Key")+"|"+got.header.Get("Team"), "a b+c=|x")
	var data tracepb.TracesData
	must(t, proto.Unmarshal(got.body, &data))
	testkit.Equal(t, hex.EncodeToString(data.ResourceSpans[0].ScopeSpans[0].Spans[0].TraceId), testTurn)

	got = exportTurn(otlpVariables{
		"ENDPOINT": server.URL + "/base", "TRACES_ENDPOINT": server.URL + "/own", "HEADERS": "a=1", "TRACES_HEADERS": "b=2",
		"PROTOCOL": "http/json", "TRACES_COMPRESSION": "gzip",
	})
	testkit.Equal(t, got.path, "/own")
	testkit.Equal(t, got.header.Get("A")+got.header.Get("B"), "2")
	testkit.Equal(t, got.header.Get("Content-Type")+" "+got.header.Get("Content-Encoding"), "application/json gzip")
	testkit.Contains(t, string(got.body), `"resourceSpans"`, `"traceId"`)
	var decoded struct {
		ResourceSpans []struct {
			ScopeSpans []struct {
				Spans []struct {
					TraceID string
					Kind    int
				}
			}
		}
	}
	must(t, json.Unmarshal(got.body, &decoded))
	testkit.Equal(t, fmt.Sprint(decoded.ResourceSpans[0].ScopeSpans[0].Spans), "[{"+testTurn+" 1}]")
}

func TestTracesUseTheGivenCertificates(t *testing.T) {
	server, exportTurn := newCollector(t)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	must(t, err)
	write := func(kind string, content []byte) string {
		file := filepath.Join(t.TempDir(), "file.pem")
		must(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
		return file
	}
	certificate := write("CERTIFICATE", server.Certificate().Raw)

	got := exportTurn(otlpVariables{
		"ENDPOINT": server.URL, "CERTIFICATE": certificate,
		"CLIENT_CERTIFICATE": certificate, "CLIENT_KEY": write("PRIVATE KEY", key),
	})
	testkit.Equal(t, got.path, "/v1/traces")
}

func TestUnusableTraceSettingsAreNamedAndIgnored(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	client, ignored := otlpEnv(otlpVariables{
		"HEADERS": "Bearer secret", "TIMEOUT": "5s", "CERTIFICATE": missing, "CLIENT_CERTIFICATE": missing,
	}.get).client()
	testkit.Contains(t, fmt.Sprint(ignored), "OTLP_HEADERS", "OTLP_TIMEOUT", "OTLP_CERTIFICATE", "OTLP_CLIENT_CERTIFICATE")
	testkit.Lacks(t, fmt.Sprint(ignored), "secret")
	testkit.Equal(t, client.http.Timeout, 10*time.Second)
}

func TestOnlyATemporaryFailureOfTheCollectorIsRetried(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		switch requests.Add(1) {
		case 1:
			panic(http.ErrAbortHandler) // This closes the connection.
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			http.Error(w, "wrong key", http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	client, ignored := otlpEnv(otlpVariables{"ENDPOINT": server.URL}.get).client()
	must(t, ignored)
	client.retryDelay = backoff.Backoff{Min: time.Millisecond, Max: time.Millisecond}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	testkit.Contains(t, fmt.Sprint(client.UploadTraces(ctx, nil)), "401", "wrong key")
	testkit.Equal(t, requests.Load(), 3)
}
