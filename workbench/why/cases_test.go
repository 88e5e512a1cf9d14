package why_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/forebear-dev/forebear/ingest"
	"github.com/forebear-dev/forebear/monitor"
	"github.com/forebear-dev/forebear/workbench/why"
)

func TestEveryDecisionOfTheCasesIsExplained(t *testing.T) {
	policies, _ := filepath.Glob("../../cmd/forebear/testdata/cases/*/policy.*")
	if len(policies) == 0 {
		t.Fatal("the cases have moved")
	}
	for _, path := range policies {
		explainEveryCall(t, path, filepath.Join(filepath.Dir(path), "trace.jsonl"))
	}
}

func TestEveryDecisionOfTheAirlineIsExplained(t *testing.T) {
	const folder = "../../../shared/airline/"
	if _, err := os.Stat(folder); err != nil {
		t.Skip("the recorded airline conversations are not beside this checkout")
	}
	explainEveryCall(t, folder+"policy.dl", folder+"conversations.jsonl")
}

// explainEveryCall checks that each reason of a rule has that rule as its proof, and that each path is real.
func explainEveryCall(t *testing.T, policyPath, trace string) {
	policy, err := monitor.LoadPolicy(policyPath)
	if err != nil {
		t.Fatal(err)
	}
	m, err := monitor.OpenTemporary(monitor.Options{Policy: policy, NoApprovals: true})
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	files := &ingest.Files{Paths: []string{trace}}
	err = ingest.Replay(t.Context(), files.Entries(), ingest.Into(m.Tenant(""), monitor.SessionOptions{}), func(c ingest.Checked) error {
		session := c.Session.(*monitor.Session)
		explanation, text := explain(t, session, monitor.Viewpoint{Decision: c.Decision.Seq})
		for i, reason := range c.Decision.Reasons {
			cause := explanation.Causes[i]
			if cause.Reason != reason.Text || reason.File != "" &&
				(len(cause.Proof) != 1 || cause.Proof[0].Place != why.Place{File: reason.File, Line: reason.Line} || cause.Proof[0].Truth == "false") {
				t.Errorf("%s: %s is not proved in\n%s", c.Place, reason, text)
			}
			for _, path := range cause.Paths {
				ids := nodesOf(path)
				for j := 1; j < len(ids); j++ {
					if chain, _ := session.Path(ids[j-1], ids[j]); len(chain) < 2 || path.Hops[j].Skipped == 0 && len(chain) != 2 {
						t.Errorf("%s: %s does not lead to %s in\n%s", c.Place, ids[j-1], ids[j], text)
					}
				}
				if ids[len(ids)-1] != c.Request.Inputs[0] {
					t.Errorf("%s: a path stops short of the call in\n%s", c.Place, text)
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
