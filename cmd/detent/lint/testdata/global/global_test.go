package global

import (
	"os"
	"testing"
	"time"

	"github.com/detent/detent/cmd/detent/lint/testdata/stubs/helpers"
)

func TestReader(t *testing.T) { _, _ = Price(), Retries() }

func TestFlagged(t *testing.T) {
	currency = "USD"       // want `currency is never restored, so what TestReader will see depends on the order of tests; .* \(global\)`
	limits.retries = 3     // want "limits.retries is never restored"
	time.Local = time.UTC  // want "time.Local is never restored, so what later tests"
	helpers.Verbose = true // want "never restored"
}

func TestSaved(t *testing.T) {
	defer func(old []string) { os.Args = old }(os.Args)
	os.Args = []string{"app"}
	old := limits.retries
	limits.retries = 1
	limits.retries = old
}

func TestResetByPackage(t *testing.T) {
	t.Cleanup(Reset)
	currency = "GBP"
}

func TestSetsFirstValue(t *testing.T) {
	const euro = "EUR"
	currency = euro
}

func TestPutsBackWhatTheCodeChanged(t *testing.T) {
	old := helpers.Verbose
	Reset()
	helpers.Verbose = old
}

func TestEveryUserSetsIt(t *testing.T) {
	hook = func() {}
	Fire()
}

func TestSoDoesThisOne(t *testing.T) {
	hook = func() {}
	Fire()
}

func TestOnlyUser(t *testing.T) {
	verbose = true // want "verbose is never restored, so what later tests"
}

var sink string

func TestSink(t *testing.T) { sink = Price() }

func TestAllowed(t *testing.T) { Allowed() }

func TestSteps(t *testing.T) {
	quota--                // want "quota is never restored, so what TestAllowed"
	delete(codecs, "json") // want "codecs is never restored, so what TestAllowed"
}

func TestStepsBack(t *testing.T) {
	quota += 2
	Add("xml")
	quota -= 2
	delete(codecs, "xml")
}

var lastID int

func newID() int { lastID++; return lastID }

func TestOneID(t *testing.T)     { newID() }
func TestAnotherID(t *testing.T) { newID() }
