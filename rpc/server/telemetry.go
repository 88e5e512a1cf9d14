package server

import (
	"context"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/attribute"
	otelcodes "go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/rpc/auth"
)

// telemetry writes the metrics, spans and logs of calls. It reads only ids, codes and verdicts: a reason
// or the text of an error can hold what an agent read.
type telemetry struct {
	log    *slog.Logger
	tracer trace.Tracer // Nil makes no spans.

	registry                         *prometheus.Registry
	calls                            *prometheus.HistogramVec
	refusals, disagreements, reloads *prometheus.CounterVec
	verdicts                         [monitor.Allow + 1]prometheus.Counter

	refusalLog rate.Sometimes // Anybody can cause a refusal, so they must not be able to fill the log.
}

func newTelemetry(m *monitor.Monitor, log *slog.Logger, tracing trace.TracerProvider) *telemetry {
	t := &telemetry{log: log, registry: prometheus.NewRegistry(), refusalLog: rate.Sometimes{Interval: time.Second}}
	if tracing != nil {
		t.tracer = tracing.Tracer("forebear")
	}
	metrics := promauto.With(t.registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return metrics.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	t.calls = metrics.NewHistogramVec(prometheus.HistogramOpts{
		Name: "forebear_rpc_seconds", Help: "The time spent in each call.", Buckets: prometheus.ExponentialBuckets(4e-6, 4, 12),
	}, []string{"procedure", "code"})
	t.refusals = counters("forebear_refusals_total", "Requests refused for their origin, key, role, size or rate.", "code")
	t.disagreements = counters("forebear_shadow_disagreements_total", "Checks on which the shadow policy differed.", "verdict", "shadow")
	t.reloads = counters("forebear_policy_reloads_total", "Edits of a policy file.", "result")
	decisions := counters("forebear_decisions_total", "Checks decided, but for dry runs.", "verdict")
	for verdict := range t.verdicts {
		t.verdicts[verdict] = decisions.WithLabelValues(monitor.Verdict(verdict).String())
	}

	gauge := func(name, help string, read func(monitor.Stats) float64) {
		metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return read(m.Stats()) })
	}
	total := func(name, help string, read func(monitor.Stats) uint64) {
		metrics.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(read(m.Stats())) })
	}
	gauge("forebear_cache_sessions", "Sessions in memory.", func(s monitor.Stats) float64 { return float64(s.CachedSessions) })
	gauge("forebear_cache_bytes", "The size of the sessions in memory.", func(s monitor.Stats) float64 { return float64(s.CachedBytes) })
	gauge("forebear_disk_bytes", "The size of the store.", func(s monitor.Stats) float64 { return float64(s.DiskBytes) })
	total("forebear_cache_loads_total", "Sessions read from the disk.", func(s monitor.Stats) uint64 { return s.Loads })
	total("forebear_cache_evictions_total", "Sessions dropped from memory.", func(s monitor.Stats) uint64 { return s.Evictions })
	t.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return t
}

func (t *telemetry) handler() http.Handler {
	return promhttp.HandlerFor(t.registry, promhttp.HandlerOpts{})
}

// A call is an RPC in progress.
type call struct {
	procedure string
	start     time.Time
	span      trace.Span // Nil without a tracer.
}

// headers are a request's, from net/http or from Connect.
type headers interface{ Get(name string) string }

func (t *telemetry) begin(ctx context.Context, procedure string, header headers) (context.Context, call) {
	c := call{procedure: procedure, start: time.Now()}
	if t.tracer != nil {
		name := strings.TrimPrefix(procedure, "/")
		parent := propagation.MapCarrier{"traceparent": header.Get("traceparent"), "tracestate": header.Get("tracestate")}
		ctx = propagation.TraceContext{}.Extract(ctx, parent)
		ctx, c.span = t.tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(
			attribute.String("rpc.system", "connect_rpc"), attribute.String("rpc.service", path.Dir(name)),
			attribute.String("rpc.method", path.Base(name)), attribute.String("forebear.tenant", auth.Caller(ctx).Tenant)))
	}
	return ctx, c
}

// sensitive are the methods whose every use is worth a line of the log.
var sensitive = []string{
	"AddSessionMember", "Backup", "CreateKey", "DeleteCredential", "DeleteSession", "PutCredential", "RevokeKey",
	"SetServerPolicy", "SettleApproval",
}

func (t *telemetry) end(ctx context.Context, c call, err error) {
	code, elapsed := "ok", time.Since(c.start)
	if err != nil {
		code = connect.CodeOf(err).String()
	}
	t.calls.WithLabelValues(c.procedure, code).Observe(elapsed.Seconds())
	if c.span != nil {
		if err != nil {
			c.span.SetStatus(otelcodes.Error, code)
		}
		c.span.End()
	}
	level := slog.LevelDebug
	if slices.Contains(sensitive, path.Base(c.procedure)) {
		level = slog.LevelInfo
	}
	if t.log.Enabled(ctx, level) {
		caller := auth.Caller(ctx)
		t.log.Log(ctx, level, "call", "procedure", c.procedure, "code", code, "tenant", caller.Tenant, "principal", caller.Principal, "elapsed", elapsed)
	}
}

func (t *telemetry) refused(r *http.Request, code connect.Code) {
	t.refusals.WithLabelValues(code.String()).Inc()
	t.refusalLog.Do(func() { t.log.Warn("refused a request", "code", code.String(), "peer", r.RemoteAddr) })
}

func (t *telemetry) decided(ctx context.Context, session string, decision monitor.Decision) {
	t.verdicts[decision.Verdict].Inc()
	if t.tracer != nil {
		trace.SpanFromContext(ctx).SetAttributes(attribute.String("forebear.session", session),
			attribute.Int64("forebear.decision", int64(decision.Seq)), attribute.String("forebear.verdict", decision.Verdict.String()))
	}
	level, message := slog.LevelDebug, "decision"
	if shadow := decision.Shadow; shadow != nil && shadow.Verdict != decision.Verdict {
		t.disagreements.WithLabelValues(decision.Verdict.String(), shadow.Verdict.String()).Inc()
		level, message = slog.LevelInfo, "the shadow policy would "+shadow.Verdict.String()
	}
	if t.log.Enabled(ctx, level) {
		t.log.Log(ctx, level, message, "tenant", auth.Caller(ctx).Tenant, "session", session, "decision", decision.Seq, "verdict", decision.Verdict.String())
	}
}
