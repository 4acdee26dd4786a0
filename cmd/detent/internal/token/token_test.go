package token

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/failure"
)

// newPositionalToken sets every field that needs no extension section.
func newPositionalToken() Token {
	return Token{
		Package: "example.com/m", Test: "TestÜber", Subtests: []string{"^a b$/c"},
		Setup: Setup{GoVersion: "go1.26.8", Race: true, Short: true, Tags: []string{"bugs", "go1.x"}, Local: []Setting{{"TZ", "Asia/Tokyo"}}},
		Conditions: Conditions{
			Mode: Bubbles, Before: []string{"TestA", "TestB"}, Count: 2, Load: true, Leaks: true, StallBubbles: true,
			Settings: []Setting{{"HOME", EmptyDir}, {"COLOUR", Unset}}, Instant: 1800000000e9,
			Forcing: choose.Forcing{
				Seed: 1<<64 - 1, Vary: choose.Everything, Scripted: true, Sparse: 2, Steps: 40, Stall: 1e8,
				Script: []choose.Decision{{Kind: choose.Switch, At: 1 << 63, Choice: 7}, {Kind: choose.Stall, At: 3, Choice: 5e6}},
			},
		},
		AlsoBefore: [][]string{{"TestC"}}, Timeout: time.Second, Hash: 1 << 60, Elapsed: time.Millisecond,
		Nondeterministic: true, DependsOnStartTime: true, Signature: failure.Signature{Kind: failure.Panic, Sites: 1, Message: 2},
	}
}

func newExtendedToken() Token {
	t := newPositionalToken()
	t.FailedTest, t.Skip = "TestÜber/a_b", "Slow"
	s, c := &t.Setup, &t.Conditions
	s.EngineVersion, s.Stock, s.Isolated, s.PrivateNetwork, s.Environment, s.RequiredFlags = 1, true, true, true, "local", []string{"update"}
	c.After, c.Parallel, c.CPU, c.SeedAllTests, c.Unplanned = []string{"TestD"}, 3, "1,4", true, true
	c.Strategy, c.IOCallCount = choose.StrategyCount-1, 12
	return t
}

func expectDecoded(t *testing.T, text string, expected Token) {
	t.Helper()
	actual, err := Parse(text)
	if diff := cmp.Diff(expected, actual); err != nil || diff != "" {
		t.Errorf("error %v, diff (-expected +actual):\n%s", err, diff)
	}
}

func TestTokenIsOneWordThatRoundTrips(t *testing.T) {
	text := newExtendedToken().String()
	if !regexp.MustCompile(`^[a-z][A-Za-z0-9_-]+$`).MatchString(text) {
		t.Errorf("%q needs quoting", text)
	}
	expectDecoded(t, " "+text[:40]+"\r\n  "+text[40:]+"\n", newExtendedToken())
}

func TestOptionalFieldsRoundTrip(t *testing.T) {
	for _, token := range []Token{{Sleeps: 1}, {Conditions: Conditions{Salt: 2, FreeDraws: true}}, {Sleeps: 3, Conditions: Conditions{Salt: 1<<32 - 1}}, {Skip: "a"}} {
		token.Package, token.Test, token.Setup.GoVersion = "m", "TestA", "go1.27"
		expectDecoded(t, token.String(), token)
	}
}

// Tokens live in issues and quarantine lists, so this text must always read the same.
func TestReleasedTokenOpens(t *testing.T) {
	const released = "dt1__wENZXhhbXBsZS5jb20vbQlUZXN0w5xiZXIIZ28xLjI2LjgBB15hIGIkL2MCBGJ1Z3MFZ28xLngCBVRlc3RBBVRlc3RCAQEFVGVzdEMCBEhPTUUHPGVtcHR5PgZDT0xPVVIHPHVuc2V0PgECVFoKQXNpYS9Ub2t5bwIBgICAgICAgICAAQdAA8CWsQIBAv___________wH_AQIogMLXL4CA0J3pzrj9GICU69wDgICAgICAgIAQwIQ9AQECzey9XQ"
	token := newPositionalToken()
	expectDecoded(t, released, token)
	if token.String() != released {
		t.Errorf("String() = %s, expected the released text", token)
	}
	if parallel := token.ReplayConditions().Parallel; parallel != 8 {
		t.Errorf("Parallel = %d, expected the 8 that it was found with", parallel)
	}
}

func encodeFields(token Token) []byte {
	var c codec
	token.code(&c)
	return c.data
}

func TestUnknownExtensions(t *testing.T) {
	data := encodeFields(newExtendedToken())
	token, err := decode(append(slices.Clip(data), 101, 2, 'h', 'i'))
	if diff := cmp.Diff(newExtendedToken(), token); err != nil || diff != "" {
		t.Errorf("odd tag: error %v, diff:\n%s", err, diff)
	}
	if _, err := decode(append(slices.Clip(data), 100, 2, 'h', 'i')); err == nil || !strings.Contains(err.Error(), "newer detent") {
		t.Errorf("even tag: error %v, expected a request to upgrade", err)
	}
}

func TestUnknownStrategyIsRefused(t *testing.T) {
	token := newExtendedToken()
	token.Conditions.Strategy = choose.StrategyCount
	if _, err := Parse(token.String()); !errors.Is(err, errNewer) {
		t.Errorf("error %v, expected %v", err, errNewer)
	}
}

func TestDamageIsDetected(t *testing.T) {
	text := newExtendedToken().String()
	for i := range len(text) {
		other := "A"
		if text[i] == 'A' {
			other = "B"
		}
		for _, damaged := range []string{text[:i], text[:i] + other + text[i+1:]} {
			if _, err := Parse(damaged); err == nil {
				t.Errorf("accepted %q", damaged)
			}
		}
	}
	if _, err := Parse("dt2_" + text[4:]); err == nil || !strings.Contains(err.Error(), "newer detent") {
		t.Errorf("a later format: %v", err)
	}
}

func TestTokenHoldsOnlyWhatDetentWrites(t *testing.T) {
	changes := map[string]func(*Token){
		"flag as test":   func(t *Token) { t.Test = "-test.cpuprofile=x" },
		"pattern before": func(t *Token) { t.Conditions.Before = []string{"A|B"} },
		"flag in tags":   func(t *Token) { t.Setup.Tags = []string{"a -x"} },
		"control code":   func(t *Token) { t.Setup.GoVersion = "go\x1b[2J" },
		"count":          func(t *Token) { t.Conditions.Count = 1 << 30 },
		"mode":           func(t *Token) { t.Conditions.Mode = 9 },
		"cpu":            func(t *Token) { t.Conditions.CPU = "1 -x" },
		"local variable": func(t *Token) { t.Setup.Local = []Setting{{"PATH", "1"}} },
		"name with =":    func(t *Token) { t.Conditions.Settings = []Setting{{"A=B", "1"}} },
	}
	for _, pkg := range []string{"", "-x", ".", "./../a", "../a", "/a", "a/../b", "a/...", "all", "std", "a.go", "a.com/b@v1", "a b"} {
		changes["package "+pkg] = func(t *Token) { t.Package = pkg }
	}
	for name, change := range changes {
		token := newExtendedToken()
		change(&token)
		if _, err := Parse(token.String()); err == nil || !strings.HasPrefix(err.Error(), "invalid token: ") {
			t.Errorf("%s: error %v, expected a refusal", name, err)
		}
	}
	token := newExtendedToken()
	token.Conditions.Stall = int64(9 * time.Hour)
	if _, err := Parse(token.String()); err == nil || err.Error() != "invalid token: stall is 9h0m0s, the limit is 1m0s" {
		t.Errorf("error %v, expected the stall and its limit", err)
	}
}

func TestConsent(t *testing.T) {
	var consent Consent
	for _, text := range []string{"COLOR,LEVEL", "FORMAT=a,b"} {
		if err := consent.Set(text); err != nil {
			t.Fatal(err)
		}
	}
	for setting, expected := range map[Setting]bool{
		{"TZ", "Asia/Tokyo"}: true, {"HOME", EmptyDir}: true, {"LANG", "C"}: true,
		{"COLOR", Unset}: true, {"LEVEL", "debug"}: true, {"FORMAT", "a,b"}: true,
		{"COLOR", "red"}: false, {"FORMAT", Unset}: false, {"DB_NAME", Unset}: false, {"PURGE_DATA", "1"}: false,
		{"TZ", "/etc/localtime"}: false, {"TZ", "a/../b"}: false, {"HOME", "/"}: false, {"LANG", "../x"}: false,
	} {
		if actual := consent.Allows(setting); actual != expected {
			t.Errorf("Allows(%v) = %t, expected %t", setting, actual, expected)
		}
	}
	for _, text := range []string{"", "A B", "=1", "A,B=1"} {
		if consent.Set(text) == nil {
			t.Errorf("Set(%q) succeeded", text)
		}
	}
}

// The checksum would reject nearly every input, so this starts behind it.
func FuzzTokenFields(f *testing.F) {
	f.Add(encodeFields(newPositionalToken()))
	f.Add(encodeFields(newExtendedToken()))
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, data []byte) {
		token, err := decode(data)
		if err != nil || len(data) > MaxLength/2 {
			return
		}
		expectDecoded(t, token.String(), token)
		// These reach a command line, a file of names, or the environment without consent.
		words := slices.Concat([]string{token.Package, token.Test}, token.Setup.Tags, token.Conditions.Before, token.Conditions.After)
		for _, s := range slices.Concat(token.Conditions.Settings, token.Setup.Local) {
			if s.IsBuiltin() {
				words = append(words, s.Name, strings.Trim(s.Value, "<>"))
			}
		}
		for _, word := range words {
			if word == "" || strings.ContainsAny(word[:1], "-./") || strings.ContainsAny(word, " \t\n\x00=,@$;|&`\\") || strings.Contains(word, "/../") {
				t.Errorf("a token may hold %q", word)
			}
		}
	})
}
