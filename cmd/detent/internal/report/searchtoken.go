package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/history"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// WriteReplay prints the replay of t by tests that were built as setup says.
func (v *SearchView) WriteReplay(t token.Token, setup token.Setup, replay *explore.Replay) {
	v.withProgressErased(func() { v.printReplay(t, setup, replay) })
}

func (v *SearchView) printReplay(t token.Token, setup token.Setup, replay *explore.Replay) {
	r := replay.Result
	finding := &explore.Finding{Result: r, Token: t, Reordering: replay.Reordering}
	name := strings.TrimSpace(formatTest(t.Package, t.Name()) + " " + describeToken(t))
	if r.Outcome == trial.Failed {
		v.printf("FAIL %s\n%s\n", name, strings.TrimRight(r.Output, "\n"))
		if len(r.Trace) > 0 {
			v.printf("\nWith %s:\n", describeDecisions(r.Report.Decisions))
			v.printIndented(describeRun(finding)...)
			v.printOrders(finding.Reordering)
			v.printf("\n")
			v.printSteps(finding)
		}
		v.printf("\n")
	}
	switch replay.Status {
	case explore.Reproduced:
		v.saveFinding(finding, history.Finding{})
		if replay.Tries > 1 {
			v.printf("It took %d tries, as not all of this test is under detent's control.\n", replay.Tries)
		}
		v.printf("The failure came back. After a fix, run:\n")
	case explore.NowPasses:
		v.printf("ok   %s passed %s. To check a fix over many, run:\n", name, count(replay.Tries, "run"))
	default:
		v.printf("The replay of %s diverged: %s.\nThat does not show a fix. To check one, run:\n", name, describeDivergence(t, setup, replay.Status))
	}
	v.printCommands("verify", t)
}

func describeDivergence(t token.Token, setup token.Setup, status explore.ReplayStatus) string {
	switch {
	case status == explore.NotChecked:
		return "the test was skipped or is gone"
	case status == explore.OtherFailure:
		return "the test failed in another way"
	case setup.GoVersion != t.Setup.GoVersion:
		return fmt.Sprintf("the test took other steps; the token was made with %s, and this is %s", t.Setup.GoVersion, setup.GoVersion)
	case setup.EngineVersion != t.Setup.EngineVersion:
		return "the test took other steps; the code has changed, or the token's version of detent scheduled it differently"
	}
	return "the test took other steps, as it does once the code has changed"
}

// WriteVerification prints the verification of a fix for t. If the fix held, it drops t's finding from the history.
func (v *SearchView) WriteVerification(t token.Token, result *explore.Verification) {
	f, check := result.Finding, result.Check
	c := check.Search.Conditions
	if f != nil && check.Search.Drift != 0 {
		c.Instant = f.Token.Conditions.Instant
	}
	name, conditions := formatTest(t.Package, t.Name()), cmp.Or(describeConditions(c), "alone")
	if f == nil && check.Search.Drift != 0 {
		conditions += " and the seconds before"
	}
	runs := count(result.Runs, "run") + " " + conditions
	switch {
	case result.Incomplete:
		v.printf("incomplete %s passed only %s before time ran out; a larger -for gives more.\n", name, runs)
		return
	case f == nil:
		v.printf("ok   %s passed %s.\n", name, runs)
		v.printf("    With 95%% confidence, it fails less than %.2g%% of such runs.\n", 100*result.Bound())
		_ = v.project.DropFinding(t.String()) // at worst, the report still lists it
		return
	case !f.Reproduced:
		v.printf("FAIL %s failed in %s, but not on demand; detent diagnose looks for the cause.\n", name, runs)
	case check.ExtraSleep > 0:
		v.printf("FAIL %s is not fixed: it sleeps %v longer, which only hides the failure.\n", name, check.ExtraSleep.Round(time.Microsecond))
	case result.Same:
		v.printf("FAIL %s is not fixed: the failure came back in run %d %s.\n", name, result.Runs, conditions)
	default:
		v.printf("FAIL %s now fails in another way, in run %d %s.\n", name, result.Runs, conditions)
	}
	v.printIndented(append([]string{f.Result.Failure.String()}, describeForcedSteps(f.Result.Trace)...)...)
	if before, now := t.Conditions.SumStalls(), f.Token.Conditions.SumStalls(); check.ExtraSleep == 0 && before > 0 && now > before {
		v.printf("    it took a stall of %v before, and takes %v now; -stall sets the bound that it must outlast\n", before, now)
	}
	v.printReplayCommand(f)
}
