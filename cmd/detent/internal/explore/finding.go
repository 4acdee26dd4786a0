package explore

import (
	"context"
	"slices"
	"time"

	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trace"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

// A Finding is a failure and its token.
type Finding struct {
	// Result is the run that the token repeats, with its trace if it has one.
	Result *trial.Result
	Token  token.Token
	// Reproduced is false if the failure was seen, but did not happen again on demand.
	Reproduced bool
	// Reordering is set by [Finding.Locate], if the run delays a goroutine.
	Reordering *trace.Reordering
}

// NewUnreproducedFinding returns the finding for a failure that cannot be repeated on demand.
func NewUnreproducedFinding(p trial.Profile, failed *trial.Result) *Finding {
	t := newToken(p, failed)
	t.Nondeterministic = true
	return &Finding{Result: failed, Token: t}
}

func newToken(p trial.Profile, r *trial.Result) token.Token {
	pkg := p.Target.Package
	t := token.Token{
		Package: pkg.ImportPath, Test: p.Target.Test, Subtests: p.Target.Subtests, Skip: p.Target.FormatSkipPattern(),
		Setup: pkg.Setup, Conditions: r.Conditions, Signature: r.Failure.Signature(),
	}
	t.Setup.Race = t.Setup.Race || p.Race
	t.Conditions.Instant = r.Report.Instant
	if r.Failure.Kind == failure.Hang {
		t.Timeout = p.HangTimeout()
	}
	// A name that the baseline lacks may differ in each run, and one with a secret must not be stored.
	name := r.FindSubtest(trial.Failed)
	if slices.ContainsFunc(p.Baseline.Subtests, func(v trial.Verdict) bool { return v.Test == name }) && pkg.Redactor.Redact(name) == name {
		t.FailedTest = name
	}
	return t
}

// fitsInToken reports whether a token can spell out r's script. If not, it must name the seed.
func fitsInToken(p trial.Profile, r *trial.Result) bool {
	const reserve = 1024 // for the fields that are set later
	return len(newToken(p, r).String()) <= token.MaxLength-reserve
}

// MinimizeAndConfirm shrinks a recorded failure and makes its token. It returns nil
// if the failure does not happen again.
func MinimizeAndConfirm(ctx context.Context, p trial.Profile, failed *trial.Result) (*Finding, error) {
	failed.Conditions.Instant = failed.Report.Instant
	candidates := []*trial.Result{failed}
	if len(failed.Report.Decisions) > 0 {
		shrunk, err := Shrink(ctx, p, failed, func(r *trial.Result) bool { return r.Reproduces(failed.Failure) })
		if err != nil {
			return nil, err
		}
		if shrunk != failed && fitsInToken(p, shrunk) {
			candidates = []*trial.Result{shrunk, failed}
		}
	}
	for _, candidate := range candidates {
		if finding, err := Confirm(ctx, p, candidate); finding != nil || err != nil {
			return finding, err
		}
	}
	return nil, nil
}

// Confirm runs a failure again, just as its token will. It returns nil if the failure does not happen again.
func Confirm(ctx context.Context, p trial.Profile, failed *trial.Result) (*Finding, error) {
	const maxTries, timeout = 20, 3 * time.Second
	t := newToken(p, failed)
	spec := trial.Spec{Conditions: t.Conditions, Trace: true, Exclusive: true, Timeout: t.Timeout}
	deadline := time.Now().Add(timeout)
	for try := 0; try == 0 || try < maxTries && time.Now().Before(deadline); try++ {
		r, err := p.Run(ctx, spec)
		if err != nil {
			return nil, err
		}
		if r.Reproduces(failed.Failure) {
			t.Hash = r.Report.Hash
			t.Nondeterministic = try > 0 || t.Conditions.Mode == token.Real || len(r.Report.Escapes) > 0 || t.Hash != failed.Report.Hash
			finding := &Finding{Result: r, Token: t, Reproduced: true}
			return finding, finding.measureTiming(ctx, p)
		}
	}
	return nil, nil
}

// measureTiming fills in the token's fields that say how the failure depends on time.
func (f *Finding) measureTiming(ctx context.Context, p trial.Profile) error {
	t, kind := &f.Token, f.Result.Failure.Kind
	if t.Conditions.Mode == token.Real || kind == failure.Hang {
		return nil
	}
	unforced, err := p.Run(ctx, trial.Spec{Conditions: t.Conditions.Unforced(), Trace: true, Exclusive: true})
	if err != nil {
		return err
	}
	t.Elapsed, t.Sleeps = unforced.Trace.SumWaits(), unforced.Trace.SumSleeps()
	// The race detector may overlook a race that it has seen, whatever the time.
	if t.Conditions.Mode != token.Virtual || t.Nondeterministic || kind == failure.DataRace || isSlowToFail(f.Result) {
		return nil
	}
	// The present alone would not do: it may be the very day on which the test fails.
	const day = 24 * time.Hour
	start := time.Unix(0, t.Conditions.Instant)
	for _, instant := range []int64{0, start.Add(day + 5*time.Hour + 7*time.Minute).UnixNano(), start.Add(186*day + 13*time.Hour).UnixNano()} {
		c := t.Conditions
		c.Instant = instant
		r, err := p.Run(ctx, trial.Spec{Conditions: c, Exclusive: true})
		if err != nil {
			return err
		}
		t.DependsOnStartTime = r.Outcome == trial.Passed || instant == 0 && !r.Reproduces(f.Result.Failure)
		if t.DependsOnStartTime || t.Conditions.Instant == 0 {
			break
		}
	}
	return nil
}
