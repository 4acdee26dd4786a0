package memnet_test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/internal/build/buildtest"
	"github.com/detent/detent/cmd/detent/internal/engine/wire"
)

// A binary holds the tests in directory overlaid.
type binary string

func overlaid(t *testing.T, flags ...string) binary {
	t.Helper()
	opts := build.Options{Dir: "overlaid", Flags: append(flags, "-vet=off", "-tags=overlaid"), Engine: build.EngineRequired}
	return binary(buildtest.Once(opts)(t).Path)
}

// run runs the matching tests in virtual mode, once for each seed from 0 on.
func (b binary) run(tests, seeds string) (output string, err error) {
	cmd := exec.Command(string(b), "-test.v", "-test.timeout=5m", "-test.run="+tests, "-test.count="+seeds)
	cmd.Env = append(os.Environ(), wire.VirtualVar+"=1", wire.SeedVar+"=0")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (b binary) pass(t *testing.T, tests, seeds string) (output string) {
	t.Helper()
	output, err := b.run(tests, seeds)
	if err != nil || !strings.Contains(output, "--- PASS") {
		t.Fatalf("%s: %v\n%s", tests, err, output)
	}
	return output
}

func TestUnderPackageNet(t *testing.T) {
	b := overlaid(t)
	// Other escapes, such as for work that took long, depend on the machine's load.
	escape := regexp.MustCompile(`.*escape: .*(socket|outside).*`)
	if found := escape.FindString(b.pass(t, "^TestMemory", "9") + b.pass(t, "^TestUsual", "1")); found != "" {
		t.Error(found)
	}
	b.pass(t, "^TestOutside", "9")

	orders := func() []string {
		return regexp.MustCompile(`order=\d+`).FindAllString(b.pass(t, "^TestMemoryDigest$", "20"), -1)
	}
	first, second := orders(), orders()
	if !slices.Equal(first, second) {
		t.Errorf("the same seeds gave two results:\n%v\n%v", first, second)
	}
	if slices.Sort(first); len(slices.Compact(first)) < 5 {
		t.Errorf("20 seeds gave too few orders: %v", first)
	}
}

func TestRaceDetectorSeesWhatItWouldOnRealSockets(t *testing.T) {
	b := overlaid(t, "-race")
	b.pass(t, "^TestRaceClean|^TestMemory|^TestOutside[^C]", "3")
	for _, test := range []string{
		"TestRacyDials", "TestRacyReadThenWrite", "TestRacyPackets",
		"TestRacyDialThenAccept", "TestRacyCloseThenEOF", "TestRacySendThenReceive", "TestRacyListens",
	} {
		if output, _ := b.run("^"+test+"$", "1"); !strings.Contains(output, "overlaid.race.func1()") {
			t.Errorf("%s: the race was not reported:\n%s", test, output)
		}
	}
}
