package diff

import (
	"fmt"
	"testing"

	"github.com/forebear-dev/forebear/monitor"
)

func limitOf(t testing.TB, limit int) *monitor.Policy {
	policy, err := monitor.ParsePolicy("p.dl", fmt.Sprintf(`allow. deny("over") :- n = count : { result(_, "pay", _, _) }, n > %d.`, limit))
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

// payments is a session of that many results, each followed by a check.
func payments(t testing.TB, count int) *monitor.Session {
	m, err := monitor.OpenTemporary(monitor.Options{Policy: limitOf(t, count)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	session, err := m.Session("s")
	for i := 0; i < count && err == nil; i++ {
		_, err = session.Check(t.Context(), monitor.Request{Tool: "pay", Events: []monitor.Event{
			{ID: fmt.Sprint("u", i), Role: "user"}, {ID: fmt.Sprint("m", i), Role: "tool", Tool: "pay", Inputs: []string{fmt.Sprint("u", i)}},
		}})
	}
	if err != nil {
		t.Fatal(err)
	}
	return session
}

func TestEachStoredDecisionSeesOnlyItsOwnPast(t *testing.T) {
	var changed []uint64
	err := Policies{Old: limitOf(t, 2), New: limitOf(t, 4)}.Stored(t.Context(), payments(t, 6), 0, func(c Comparison) error {
		if c.Loosened() {
			changed = append(changed, c.Decision)
		}
		return nil
	})
	if err != nil || fmt.Sprint(changed) != "[3 4]" {
		t.Errorf("decisions %v became looser, %v; want 3 and 4", changed, err)
	}
}

func BenchmarkStored(b *testing.B) {
	for _, count := range []int{1000, 50_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			session, policies := payments(b, count), Policies{Old: limitOf(b, 2), New: limitOf(b, 4)}
			for b.Loop() {
				if err := policies.Stored(b.Context(), session, 0, func(Comparison) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/decision")
		})
	}
}
