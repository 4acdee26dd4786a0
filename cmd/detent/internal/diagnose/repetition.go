package diagnose

import (
	"regexp"
	"time"

	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// repetition runs the test several times in one process, as -count does.
var repetition = Experiment{
	Unit: Unit{"repeat in one process", "repeats in one process"},
	Applies: func(s *Subject) bool {
		return s.PassesAlone() && !s.Profile.NeedsReset() && s.Profile.Target.IsRepeatable()
	},
	Weight: 1,
	Search: searchRepetition,
}

// refusal matches the message of a test runner that rejects a second run in one process.
var refusal = regexp.MustCompile(`(?i)\b(suite|runner)\b.*\b(cannot|can't|not|only|already)\b.*\b(run|ran|rerun\w*|twice|once)\b`)

func searchRepetition(p *Probe) *Explanation {
	const minCount, maxCount = 2, 20
	profile := p.Subject.Profile
	c := profile.Conditions()
	c.Count = int(max(minCount, min(maxCount, time.Until(p.Deadline)/(2*profile.Duration()+1))))
	r := p.Run(c)
	if r.Outcome != trial.Failed {
		p.log.repeatDuration = max(r.Duration-profile.Duration(), 0) / time.Duration(c.Count-1)
		p.Count(c.Count)
		return nil
	}
	p.log.failsWhenRepeated = true
	if r.Report.Runs == 2 && refusal.MatchString(r.Failure.Message) {
		return nil
	}
	// Even the first run may fail because of -count, if the test runs tests of its own.
	repeated := token.Conditions{Mode: token.Real, Count: max(r.Report.Runs, 2)}
	if r.Report.Runs != 2 || p.log.unexplained != nil {
		// A test that fails now and then also fails more often in more runs.
		// One that pollutes itself fails at the same run each time.
		for range unanimousPairs {
			if again := p.Run(repeated); again.Outcome != trial.Failed || again.Report.Runs != r.Report.Runs {
				p.RecordUnexplainedFailure(r)
				return nil
			}
		}
	}
	comparison := p.Compare(Side{Conditions: repeated}, Side{Conditions: token.Conditions{Mode: token.Real}}, r)
	if comparison == nil {
		return nil
	}
	if comparison.Failing.FailureCount < comparison.Pairs || comparison.Control.FailureCount > 0 {
		p.RecordUnexplainedFailure(comparison.failed)
		return nil
	}
	return p.explainOrder([]string{profile.Target.ID().Name}, comparison)
}
