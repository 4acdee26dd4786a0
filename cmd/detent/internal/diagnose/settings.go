package diagnose

import (
	"cmp"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/detent/detent/cmd/detent/internal/explore"
	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
	"github.com/detent/detent/cmd/detent/internal/testproc"
	"github.com/detent/detent/cmd/detent/internal/token"
	"github.com/detent/detent/cmd/detent/internal/trial"
)

var settingUnit = Unit{"setting", "settings"}

// builtinSettings varies the time zone, the locale, the cores, HOME and the user.
var builtinSettings = Experiment{
	Unit:    settingUnit,
	Applies: func(*Subject) bool { return true },
	Weight:  2,
	Search:  searchBuiltinSettings,
}

// namedVariables varies the variables that the user has named. No other is ever
// changed: without DB_NAME, say, a test may truncate the development database.
var namedVariables = Experiment{
	Unit:    Unit{"value of a variable", "values of variables"},
	Applies: func(s *Subject) bool { return len(s.Options.Consent) > 0 },
	Weight:  2,
	Search:  searchNamedVariables,
}

// authorZones are where else a test that fails here may have been written.
var authorZones = []string{
	"Asia/Shanghai", "America/New_York", "Europe/London", "Europe/Moscow", "Europe/Helsinki", "America/Chicago",
	"America/Denver", "America/Sao_Paulo", "Asia/Bangkok", "Asia/Dubai", "Pacific/Auckland",
}

func searchBuiltinSettings(p *Probe) *Explanation {
	s := p.Subject
	var zones []token.Setting
	if runtime.GOOS != "windows" { // where Go ignores TZ
		zones = s.listChanges("TZ", token.ListValues("TZ")...)
	}
	cores := s.listChanges("GOMAXPROCS", token.ListValues("GOMAXPROCS")...)
	if trial.CanLimitCores { // for runtime.NumCPU, so after GOMAXPROCS=1
		cores = append(cores, s.listChanges(token.Cores, "1")...)
	}
	lists := [][]token.Setting{zones}
	for _, name := range token.LocaleVariables {
		if name == "LANG" || name == "LC_ALL" || slices.Contains(s.Variables, name) { // a child process may read those two
			lists = append(lists, s.listChanges(name, token.ListValues(name)...))
		}
	}
	lists = append(lists, cores, s.listChanges("HOME", token.EmptyDir))
	if testproc.CanRunAsUser() {
		lists = append(lists, s.listChanges(token.User, token.Root, token.NotRoot))
	}
	// Many settings in one run find a failure sooner. But one could mask another that gives a pass.
	rounds := transpose(lists)
	if s.FailsAlone() {
		rounds = slices.Collect(slices.Chunk(slices.Concat(append(lists, s.listChanges("TZ", authorZones...))...), 1))
	}

	// A zone changes the hour and the date too, so its effect would depend on the real
	// time. At noon the zones far to the east have another date, and at night those to the west.
	noon := findOrdinaryInstant(time.Now())
	if !p.canSetClock(noon) {
		return p.searchSettings(rounds, 0)
	}
	if e := p.searchSettings(rounds, noon.UnixNano()); e != nil {
		return e
	}
	if night := noon.Add(-9 * time.Hour); p.canSetClock(night) {
		return p.searchSettings(slices.Collect(slices.Chunk(zones, 1)), night.UnixNano())
	}
	return nil
}

// canSetClock reports whether the test behaves as in its baseline when it starts at instant.
func (p *Probe) canSetClock(instant time.Time) bool {
	if !p.Subject.HasVirtualClock() {
		return false
	}
	c := p.Subject.Profile.Conditions()
	c.Instant = instant.UnixNano()
	return p.retryFailure(func() *trial.Result { return p.Run(c) }).Outcome == p.Subject.Profile.Baseline.Outcome
}

// transpose returns the first item of each list, then the second of each, and so on.
func transpose[T any](lists [][]T) (rounds [][]T) {
	for _, list := range lists {
		for index, item := range list {
			if index == len(rounds) {
				rounds = append(rounds, nil)
			}
			rounds[index] = append(rounds[index], item)
		}
	}
	return rounds
}

func searchNamedVariables(p *Probe) *Explanation {
	s := p.Subject
	var settings []token.Setting
	for _, named := range s.Options.Consent {
		values := []string{named.Value}
		if named.Value == "" {
			values = []string{token.Unset, "1"}
			for _, value := range token.CommonValues[1:] {
				if s.pkg.source().literals[value] {
					values = append(values, value)
				}
			}
		}
		settings = append(settings, s.listChanges(named.Name, values...)...)
	}
	return p.searchSettings(slices.Collect(slices.Chunk(settings, 1)), 0)
}

// searchSettings runs the test with each round of settings, starting at instant if that is not 0.
func (p *Probe) searchSettings(rounds [][]token.Setting, instant int64) *Explanation {
	for index, settings := range rounds {
		if index > 0 && !p.HasTime() {
			break
		}
		var opposite *trial.Result
		isOpposite := func(settings []token.Setting) bool {
			if len(settings) == 0 {
				return false
			}
			c := p.Subject.Profile.Conditions()
			c.Settings, c.Instant = settings, instant
			r := p.Run(c)
			if !p.IsOpposite(r) || opposite != nil && !r.Failure.Same(opposite.Failure) {
				return false
			}
			opposite = r
			return true
		}
		if !isOpposite(settings) {
			p.Count(len(settings))
			continue
		}
		explore.Minimize(settings, isOpposite, func() bool { return false })
		if e := p.explainSettings(opposite); e != nil {
			return e
		}
	}
	return nil
}

func (p *Probe) explainSettings(opposite *trial.Result) *Explanation {
	// What is reported should be plain to see without detent, unless that depends on the hour.
	changed := Side{Conditions: token.Conditions{Mode: token.Real, Settings: opposite.Conditions.Settings}}
	unchanged := Side{Conditions: token.Conditions{Mode: token.Real}}
	for _, setting := range opposite.Conditions.Settings {
		if instant := opposite.Conditions.Instant; setting.Name == "TZ" && instant != 0 {
			changed.Conditions.Mode, changed.Conditions.Instant = token.Virtual, instant
			unchanged.Conditions.Mode, unchanged.Conditions.Instant = token.Virtual, instant
		}
		inherited := p.Subject.lookUpSetting(setting.Name)
		unchanged.Inherited = append(unchanged.Inherited, inherited)
		// A token for this side must bring the value along, if it can.
		if p.Subject.FailsAlone() && (inherited.IsBuiltin() || !setting.IsBuiltin()) {
			unchanged.Conditions.Settings = append(unchanged.Conditions.Settings, inherited)
		}
	}
	comparison := p.CompareWithBaseline(changed, unchanged, opposite)
	if comparison == nil {
		return nil
	}
	e := &Explanation{Cause: Environment, Comparisons: []*Comparison{comparison}}
	for _, setting := range comparison.Failing.ListSettings() {
		e.Culprits = append(e.Culprits, Culprit{CulpritSetting, setting.String()})
	}
	return e
}

// ListSettings returns the values on this side of the settings that the comparison varies.
func (s Side) ListSettings() []token.Setting {
	if s.Inherited != nil {
		return s.Inherited
	}
	return s.Conditions.Settings
}

// listChanges returns a setting for each of values that the test does not have already.
func (s *Subject) listChanges(name string, values ...string) (settings []token.Setting) {
	for _, value := range values {
		if setting := (token.Setting{Name: name, Value: value}); setting != s.lookUpSetting(name) {
			settings = append(settings, setting)
		}
	}
	return settings
}

// lookUpSetting returns the setting that the test inherits, without its value if that is a secret.
func (s *Subject) lookUpSetting(name string) token.Setting {
	pkg := s.Profile.Target.Package
	value, set := pkg.LookupEnv(name)
	switch {
	case name == "TZ":
		value = cmp.Or(token.FindZone(pkg.LookupEnv), value, "UTC")
	case name == "GOMAXPROCS":
		value = cmp.Or(value, strconv.Itoa(runtime.GOMAXPROCS(0)))
	case name == token.Cores:
		value = strconv.Itoa(runtime.NumCPU())
	case name == token.User && os.Getuid() == 0:
		value = token.Root
	case name == token.User:
		value = token.NotRoot
	case !set:
		value = token.Unset
	case pkg.Redactor.IsSecret(name) || pkg.Redactor.Redact(value) != value || strings.ContainsFunc(value, unicode.IsControl):
		value = token.Inherited
	}
	return token.Setting{Name: name, Value: value}
}

// toolVariable matches the variables that Go and detent read for every test.
var toolVariable = lazyregexp.MustCompile(`^(GO[A-Z]*|GINKGO_.*|DETENT_.*|TMPDIR|TMP|TEMP|PWD|HOME|TZ|ZONEINFO|SSL_CERT_.*)$`)

// listUnvariedVariables returns the variables that the test reads and that no experiment may change.
func (s *Subject) listUnvariedVariables() []string {
	return slices.DeleteFunc(slices.Clone(s.Variables), func(name string) bool {
		isNamed := slices.ContainsFunc(s.Options.Consent, func(named token.Setting) bool { return named.Name == name })
		return isNamed || toolVariable.MatchString(name) || slices.Contains(token.LocaleVariables, name)
	})
}
