package server

import (
	"context"
	"os"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

const flushTimeout = 3 * time.Second

// TracingFromEnvironment exports spans by OTLP over HTTP, if the standard variables name an endpoint.
// Otherwise the provider is nil. Call flush before the process ends.
func TracingFromEnvironment(ctx context.Context) (provider trace.TracerProvider, flush func(), err error) {
	if os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")+os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" || os.Getenv("OTEL_SDK_DISABLED") == "true" {
		return nil, func() {}, nil
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, nil, err
	}
	process, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "forebear")), resource.WithFromEnv())
	if err != nil {
		return nil, nil, err
	}
	exporting := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(process))
	return exporting, func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		_ = exporting.Shutdown(ctx) // A collector that is down must not fail the shutdown.
	}, nil
}
