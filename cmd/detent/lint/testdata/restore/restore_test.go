package restore

import (
	"os"
	"testing"

	"github.com/detent/detent/cmd/detent/lint/testdata/stubs/helpers"
)

func TestMain(m *testing.M) {
	os.Setenv("FOR_ALL", "1")
	setUpOnce()
	m.Run()
}

func setUpOnce() { os.Setenv("FOR_ALL_TOO", "1") }

func TestFixed(t *testing.T) {
	os.Setenv("A", "1")     // want `"A" stays set for every later test; use t.Setenv \(setenv\)`
	_ = os.Setenv("B", "1") // want "stays set"
	defer os.Unsetenv("OTHER")
	os.Chdir("..") // want `every later test starts in this directory; use t.Chdir \(chdir\)`
}

func TestParallelIsNotFixed(t *testing.T) {
	t.Parallel()
	os.Setenv("C", "1") // want "stays set"
}

func TestMaybeParallelIsNotFixed(t *testing.T) {
	helpers.MakeParallel(t)
	os.Setenv("D", "1") // want "stays set"
}

func TestShadowedIsNotFixed(t *testing.T) {
	for _, t := range []string{"1"} {
		os.Setenv("E", t) // want "stays set"
	}
}

func pollute() { os.Setenv("F", "1") } // want "stays set"

func TestThroughHelper(t *testing.T) { pollute() }

func TestDeferred(t *testing.T) {
	defer os.Setenv("G", os.Getenv("G"))
	os.Setenv("G", "1")
	dir, _ := os.Getwd()
	os.Chdir("..")
	t.Cleanup(func() { os.Chdir(dir) })
}

func TestPutBack(t *testing.T) {
	old := os.Getenv("H")
	os.Setenv("H", "1")
	os.Setenv("H", old)
	os.Setenv("I", "1")
	os.Unsetenv("I")
	t.Setenv("J", "1")
	os.Setenv("J", "2")
}

func set(key string) func() {
	os.Setenv(key, "1")
	return func() { os.Unsetenv(key) }
}

func setK()    { os.Setenv("K", "1") }
func clearUp() { os.Clearenv() }

func TestHelpersRestore(t *testing.T) {
	defer set("L")()
	setK()
	defer clearUp()
}

type suite struct{}

func (suite) TestSuite()    { os.Setenv("M", "1") }
func (suite) TearDownTest() { os.Unsetenv("M") }
