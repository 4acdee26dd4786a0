package unset

import (
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	os.Setenv("FOR_ALL", "1")
	os.Unsetenv("FOR_NONE")
	m.Run()
}

func work() {}

func TestAlone(t *testing.T) {
	os.Unsetenv("HOME") // want `"HOME" stays unset for every later test; call t.Setenv\("HOME", ""\) first, which puts it back \(setenv\)`
}

func TestSetAtStartUp(t *testing.T) {
	work()
	t.Run("sub", func(t *testing.T) {
		if err := os.Unsetenv("FOR_ALL"); err != nil { // want "stays unset"
			t.Fatal(err)
		}
		work()
	})
}

func TestRestored(t *testing.T) {
	t.Setenv("A", "")
	os.Unsetenv("A")
	defer os.Setenv("B", os.Getenv("B"))
	os.Unsetenv("B")
	work()
}

func TestLeaks(*testing.T) {
	os.Setenv("C", "1") // want "stays set"
}

func TestDefendsItself(t *testing.T) {
	os.Unsetenv("C")
	work()
}

func tidy() { os.Unsetenv("D") }

func TestTidiesUp(t *testing.T) {
	defer tidy()
	work()
	os.Unsetenv("E")
	os.Unsetenv("F")
}
