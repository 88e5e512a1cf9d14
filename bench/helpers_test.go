package bench

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/forebear-dev/forebear/monitor"
)

var ctx = context.Background()

func must[T any](result T, err error) T {
	check(err)
	return result
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func compile(text string) *monitor.Policy { return must(monitor.ParsePolicy("workload.dl", text)) }

// open makes a store on the real disk.
func open(tb testing.TB, options monitor.Options) *monitor.Monitor {
	m := must(monitor.Open(tb.TempDir(), options))
	tb.Cleanup(func() { check(m.Close()) })
	return m
}

// replay records the next messages of a workload and checks each call that they make.
func replay(session *monitor.Session, w *Workload, messages int) (verdicts [3]int) {
	for range messages {
		event := w.Next()
		check(session.Record(ctx, event))
		for _, call := range event.Calls {
			verdicts[must(session.Check(ctx, RequestFor(event, call))).Verdict]++
		}
	}
	return verdicts
}

// nextTurn records up to the next model call, and returns that.
func nextTurn(session *monitor.Session, w *Workload) monitor.Event {
	for {
		event := w.Next()
		check(session.Record(ctx, event))
		if len(event.Calls) > 0 {
			return event
		}
	}
}

// samples are the times of single checks. Each includes one reading of the clock.
type samples []time.Duration

func (s *samples) time(session *monitor.Session, request monitor.Request) {
	start := time.Now()
	_, err := session.Check(ctx, request)
	*s = append(*s, time.Since(start))
	check(err)
}

func (s samples) percentile(p int) float64 {
	slices.Sort(s)
	return float64(s[(len(s)-1)*p/100])
}
