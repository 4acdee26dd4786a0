package results

import "fmt"

// The remarks of a [Package].
const (
	NoTestFiles       = "no test files"
	NoTestsToRun      = "no tests to run"
	BuildFailed       = "build failed"
	SkippedByTestMain = "skipped by TestMain"
	InOtherShards     = "in other shards"
	Stopped           = "stopped"
)

// Line returns the package's result as go test words it, with the newline.
func (p *Package) Line() string {
	word := map[Status]string{Passed: "ok  ", Failed: "FAIL"}[p.Status]
	switch {
	case p.Remark == NoTestFiles && p.Covered != "":
		return fmt.Sprintf("\t%s\t\t%s\n", p.Path, p.Covered)
	case p.Remark == BuildFailed:
		return fmt.Sprintf("FAIL\t%s [%s]\n", p.Path, p.Remark)
	case word == "":
		return fmt.Sprintf("?   \t%s\t[%s]\n", p.Path, p.Remark)
	}
	line := fmt.Sprintf("%s\t%s\t%.3fs", word, p.Path, p.Elapsed)
	if p.Cached {
		line = fmt.Sprintf("%s\t%s\t(cached)", word, p.Path)
	}
	if p.Covered != "" && p.Status == Passed {
		line += "\t" + p.Covered
	}
	if p.Remark != "" {
		line += " [" + p.Remark + "]"
	}
	return line + "\n"
}
