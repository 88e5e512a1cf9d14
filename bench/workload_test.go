package bench

import (
	"testing"

	"github.com/forebear-dev/forebear/monitor"
)

// A workload that never reached a rule, or always tripped it, would time only half of that rule.
func TestEveryShapeGivesEveryVerdict(t *testing.T) {
	m := open(t, monitor.Options{Policy: compile(Policy), NoSync: true, NoApprovals: true})
	for _, shape := range Shapes {
		verdicts := replay(must(m.Session(string(shape))), New(shape, 1), 2000)
		if again := replay(must(m.Session(string(shape)+" again")), New(shape, 1), 2000); again != verdicts {
			t.Errorf("%s: one seed gave %v and then %v", shape, verdicts, again)
		}
		for verdict, count := range verdicts {
			if count == 0 {
				t.Errorf("%s: no call got %v", shape, monitor.Verdict(verdict))
			}
		}
	}
}

func TestDenseListsEveryEarlierMessage(t *testing.T) {
	session, w := must(open(t, monitor.Options{NoSync: true}).Session("s")), New(Dense, 1)
	for range 100 {
		if node := must(session.Node(nextTurn(session, w).ID)); node.InputCount != node.Position {
			t.Fatalf("message %d has %d inputs", node.Position, node.InputCount)
		}
	}
}
