package framework

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestListSubtests(t *testing.T) {
	const header = `package p
import ("os"; "testing"; "time"; "example.com/store"; "github.com/stretchr/testify/suite"; "google.golang.org/grpc/internal/grpctest")
func Test(t *testing.T) {
%s
}
%s`
	const dependent = "dependent"
	const twoSteps = `t.Run("a", step); t.Run("b", step)`
	const suiteMethods = "\nfunc (s *S) TestA() {}\nfunc (s *S) TestB() {}"
	for name, c := range map[string]struct{ body, declarations, expected string }{
		"literal names":    {twoSteps, "func step(t *testing.T) { time.Sleep(1) }", "a b"},
		"counted loop":     {`for i := range 2 { t.Run(fmt.Sprintf("n=%d", i), f) }`, "", "n=0 n=1"},
		"keyed table":      {`cs := []C{{in: "x", name: "a b"}, {name: "c/d#01", db: New()}}; for _, c := range cs { c := c; t.Run(c.name, f) }`, "", "a_b c"},
		"package table":    {`for name := range cs { t.Run("p"+name, f) }`, `var cs = map[string]int{"a": 1, "b#01": 2}`, "pa pb"},
		"guard":            {`if testing.Short() { t.Skip() }; ` + twoSteps, "", "a b"},
		"unknown names":    {`for _, name := range strings.Fields(list) { t.Run(name, f) }`, "", ""},
		"parallel":         {`t.Run("a", func(t *testing.T) { t.Parallel(); store.Put() })`, "", "a"},
		"grpctest":         {`grpctest.RunSubTests(t, S{})`, "type S struct{ grpctest.Tester }" + suiteMethods, "A B"},
		"testify":          {`suite.Run(t, new(S))`, "type S struct{ suite.Suite; n int }\nfunc (s *S) SetupTest() { s.n = 0 }" + suiteMethods, "TestA TestB"},
		"suite field":      {`suite.Run(t, &S{})`, "type S struct{ suite.Suite; db *DB }\nfunc (s *S) SetupSuite() { s.db = open() }" + suiteMethods, dependent},
		"derived field":    {`suite.Run(t, &S{})`, "type S struct{ suite.Suite; n int }\nfunc (s *S) SetupTest() { s.n = s.n + 1 }" + suiteMethods, dependent},
		"embedded suite":   {`suite.Run(t, &S{})`, "type S struct{ base }" + suiteMethods, dependent},
		"suite variable":   {`suite.Run(t, &S{})`, "type S struct{ suite.Suite }\nvar id int\nfunc (s *S) TestC() { id = 1 }" + suiteMethods, dependent},
		"suite parameter":  {`run(t, S{})`, "type S struct{}\nfunc run() {}\nfunc (S) TestA(t *testing.T, db *DB) {}", dependent},
		"shared object":    {`db := open(); ` + twoSteps, "", dependent},
		"shared directory": {`dir := t.TempDir(); ` + twoSteps, "", dependent},
		"zero value":       {`var id int; ` + twoSteps, "", dependent},
		"counter":          {`n := 0; t.Run("a", func(*testing.T) { n++ })`, "", dependent},
		"shared slice":     {`s := []int{2, 1}; t.Run("a", func(*testing.T) { sort.Ints(s) })`, "", dependent},
		"shared element":   {`for _, db := range []DB{open()} { ` + twoSteps + ` }`, "", dependent},
		"table used twice": {`cs := []DB{open()}; for range cs { t.Run("a", f) }; for range cs { t.Run("b", f) }`, "", dependent},
		"nested loops":     {`for _, db := range []DB{open()} { for range 2 { t.Run("a", f) } }`, "", dependent},
		"table from call":  {`for _, c := range listSteps() { t.Run(c.name, c.f) }`, "", dependent},
		"result is used":   {`if !t.Run("a", f) { return }; t.Run("b", f)`, "", dependent},
		"final check":      {twoSteps + `; check(t)`, "", dependent},
		"cleanup":          {`t.Cleanup(check); ` + twoSteps, "", dependent},
		"package variable": {twoSteps, "var users = map[string]int{}\nfunc step(*testing.T) { add() }\nfunc add() { users[\"a\"]++ }", dependent},
		"file":             {twoSteps, `func step(*testing.T) { os.WriteFile("f", nil, 0) }`, dependent},
		"other package":    {twoSteps, `func step(*testing.T) { store.Put() }`, dependent},
		"copy has state":   {twoSteps, `func Test(t *testing.T) { db := open(); t.Run("c", f) }`, dependent},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "p_test.go")
			if err := os.WriteFile(path, fmt.Appendf(nil, header, c.body, c.declarations), 0o666); err != nil {
				t.Fatal(err)
			}
			index := IndexSubtests("example.com/p", []string{path})
			if index.functions["Test"] == nil {
				t.Fatal("the source does not parse")
			}
			keys, independent := index.ListSubtests("Test")
			actual := strings.Join(keys, " ")
			if !independent {
				actual = dependent
			}
			if actual != c.expected {
				t.Errorf("subtests = %q, expected %q", actual, c.expected)
			}
		})
	}
}
