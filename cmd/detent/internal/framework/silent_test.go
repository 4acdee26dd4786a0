package framework

import (
	"os"
	"path/filepath"
	"testing"
)

func TestMayFailSilently(t *testing.T) {
	var paths []string
	for name, source := range map[string]string{
		"m_test.go": `package m
			func TestErrors(t *testing.T)   { t.Error("x"); assert.Fail(t, "x"); Require(t) }
			func TestFailNow(t *testing.T)  { t.Parallel(); t.FailNow() }
			func TestEarly(t *testing.T)    { t.Fail(); t.Parallel() }
			func TestTable(t *testing.T)    { table[0](t) }
			func TestSuite(t *testing.T)    { suite.Run(t, new(mySuite)) }
			func (s *mySuite) TestMethod()  { s.T().Fail() }
			var table = []func(*testing.T){func(t *testing.T) { Check(t) }}`,
		"assert.go": `package assert
			func Check(t T)   { t.Log("x"); t.Fail() }
			func Require(t T) { t.Errorf("x"); t.FailNow() }`,
	} {
		paths = append(paths, filepath.Join(t.TempDir(), name))
		if err := os.WriteFile(paths[len(paths)-1], []byte(source), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	index := IndexSources(paths)
	for test, expected := range map[string][2]bool{
		"TestErrors": {false, false}, "TestFailNow": {true, false}, "TestEarly": {true, true}, "TestTable": {true, true}, "TestSuite": {true, true},
	} {
		if actual := [2]bool{index.MayFailSilently(test, false), index.MayFailSilently(test, true)}; actual != expected {
			t.Errorf("%s may fail silently when running and when paused: %v, expected %v", test, actual, expected)
		}
	}
}
