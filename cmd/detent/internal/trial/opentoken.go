package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/english"
	"github.com/detent/detent/cmd/detent/internal/framework"
	"github.com/detent/detent/cmd/detent/internal/self"
	"github.com/detent/detent/cmd/detent/internal/token"
)

// ErrStale says that a token names something that is gone.
var ErrStale = errors.New("the token no longer applies")

// OpenToken builds the test that t names, which must be in a module of the project or the
// standard library. The session has that one target. The token replaces the
// selection in opts.
func OpenToken(ctx context.Context, t token.Token, opts Options) (*Session, error) {
	if err := checkOptions(t, opts); err != nil {
		return nil, err
	}
	if local, err := build.IsLocal(ctx, opts.Dir, t.Package); err != nil {
		return nil, err
	} else if !local {
		return nil, fmt.Errorf("%w: %s is not a package of this module; run this in a checkout of the one that has it", ErrStale, t.Package)
	}
	s, err := Open(ctx, applySetup(t, opts))
	if err != nil {
		return nil, err
	}
	if err := s.checkTests(t); err != nil {
		s.Close()
		return nil, err
	}
	s.Targets[0].Subtests = t.Subtests
	return s, nil
}

// checkOptions returns an error if t needs something that only the command line may supply.
func checkOptions(t token.Token, opts Options) error {
	for _, pattern := range t.Subtests {
		if _, err := framework.NewFilter(pattern, ""); err != nil {
			return fmt.Errorf("invalid token: %q is not a pattern for subtests", pattern)
		}
	}
	for _, s := range t.Conditions.Settings {
		if !opts.Consent.Allows(s) {
			return fmt.Errorf("the token changes the variable %s; if that is safe here, add %s", s.Name, self.Quote(s.FormatConsentFlag()))
		}
	}
	given := token.ListFlagNames(slices.Concat(opts.Flags, opts.Args))
	var missing []string
	for _, name := range t.Setup.RequiredFlags {
		if !slices.Contains(given, name) {
			missing = append(missing, "-"+name)
		}
	}
	if missing != nil {
		return fmt.Errorf("the failure happened with %s, whose value a token does not hold; copy the whole command that was printed with the token", english.List(missing))
	}
	return nil
}

func applySetup(t token.Token, opts Options) Options {
	var flags []string
	if t.Setup.Race {
		flags = append(flags, "-race")
	}
	if len(t.Setup.Tags) > 0 {
		flags = append(flags, "-tags="+strings.Join(t.Setup.Tags, ","))
	}
	opts.Patterns, opts.Flags = []string{t.Package}, append(flags, opts.Flags...)
	opts.Modules = strings.HasPrefix(t.Package, "./")
	opts.Run, opts.Skip = framework.Pattern(t.Test), t.Skip
	opts.Short, opts.Environment = opts.Short || t.Setup.Short, cmp.Or(opts.Environment, t.Setup.Environment)
	opts.replayed = t.Setup
	return opts
}

// checkTests returns an error if the session cannot run t.
func (s *Session) checkTests(t token.Token) error {
	if len(s.BuildErrors) > 0 {
		return s.BuildErrors[0]
	}
	for _, test := range slices.Concat([]string{t.Test}, t.Conditions.Before, t.Conditions.After) {
		if len(s.Targets) == 0 || !slices.Contains(s.Targets[0].Package.Tests, test) {
			return fmt.Errorf("%w: %s has no %s", ErrStale, t.Package, test)
		}
	}
	for _, setting := range t.Conditions.Settings {
		if _, set := s.Launcher.LookupEnv(setting.Name); setting.Value == token.Inherited && !set {
			return fmt.Errorf("%w: the failure needs %s to be set", ErrStale, setting.Name)
		}
	}
	return nil
}
