package diagnose

import (
	"os"
	"slices"
	"testing"
)

func TestStartupIsWhatInitializationReaches(t *testing.T) {
	t.Chdir(t.TempDir())
	const text = `package p
var level = read()
var later = func() { os.Getenv("LATER") }
func read() string { return os.Getenv("LEVEL") }
func unused() { os.Getenv("UNUSED") }
func init() { os.LookupEnv("MODE") }`
	if err := os.WriteFile("p.go", []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	if got, expected := readSource(".").findStartupVariables(), []string{"MODE", "LEVEL"}; !slices.Equal(got, expected) {
		t.Errorf("got %v, expected %v", got, expected)
	}
}
