package telemetry

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/openstation-dev/openstation/internal/version"
)

// NewTracer returns a tracer that exports over OTLP/HTTP as the standard OTEL_*
// variables say, or does nothing if they name no endpoint. Call flush before
// the process exits.
func NewTracer(
	ctx context.Context, process string, getenv func(string) string,
) (tracer trace.Tracer, flush func(), err error) {
	wanted := otlpEnv(getenv).setting("ENDPOINT") != "" || getenv("OTEL_TRACES_EXPORTER") == "otlp"
	if !wanted || getenv("OTEL_TRACES_EXPORTER") == "none" || strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true") {
		return noop.Tracer{}, func() {}, nil
	}
	if otlpEnv(getenv).setting("PROTOCOL") == "grpc" {
		return nil, nil, errors.New("traces are exported over OTLP/HTTP only: set " +
			"OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf and use the collector's HTTP port")
	}
	client, ignored := otlpEnv(getenv).client()
	if ignored != nil {
		otel.Handle(fmt.Errorf("ignoring a setting for traces: %w", ignored))
	}
	exporter, err := otlptrace.New(ctx, client)
	if err != nil {
		return nil, nil, fmt.Errorf("set up tracing: %w", err)
	}
	identity, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", process),
			attribute.String("service.version", version.String())),
		resource.WithFromEnv())
	if err != nil {
		return nil, nil, fmt.Errorf("set up tracing: %w", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(identity),
		sdktrace.WithIDGenerator(turnIDs{}))
	return provider.Tracer("openstation"), func() {
		ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		defer cancel()
		_ = provider.Shutdown(ctx) // The exporter logs its own failures.
	}, nil
}

type turnKey struct{}

// StartTurn opens a turn's root span. The trace id is the turn id, so a turn
// is one trace however often it is resumed, and a log line leads to it.
func StartTurn(ctx context.Context, tracer trace.Tracer, turn, connector string) (context.Context, trace.Span) {
	return tracer.Start(context.WithValue(ctx, turnKey{}, turn), "turn", trace.WithNewRoot(),
		trace.WithAttributes(attribute.String("openstation.turn", turn),
			attribute.String("openstation.connector", connector)))
}

type turnIDs struct{}

func (g turnIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	turn, _ := ctx.Value(turnKey{}).(string)
	id, err := trace.TraceIDFromHex(turn)
	if err != nil {
		_, _ = rand.Read(id[:])
	}
	return id, g.NewSpanID(ctx, id)
}

func (turnIDs) NewSpanID(context.Context, trace.TraceID) (id trace.SpanID) {
	_, _ = rand.Read(id[:])
	return id
}
