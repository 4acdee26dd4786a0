package testproc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A TestLog is what a test binary writes for -test.testlogfile.
type TestLog struct {
	Inputs []Input // each once, in the order of first use
	// Complete is set if the log is well formed and was flushed, which m.Run does as it returns.
	Complete bool
}

// An Input is an environment variable or a file that a test read.
type Input struct {
	Op   string // "getenv", "stat" or "open"
	Name string // of the variable, or the file's absolute path
}

// ReadTestLog reads the log at path, of a process that started in dir. A
// missing file reads as an empty, incomplete log.
func ReadTestLog(path, dir string) TestLog {
	data, _ := os.ReadFile(path)
	text, hasHeader := strings.CutPrefix(string(data), "# test log\n")
	const bufferSize = 4096 // a process that exits early leaves only full buffers
	log := TestLog{Complete: hasHeader && strings.HasSuffix(string(data), "\n") && len(data)%bufferSize != 0}
	seen := make(map[Input]bool)
	for line := range strings.Lines(text) {
		op, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if op != "getenv" && !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
		}
		switch op {
		case "chdir":
			dir, op = name, "stat"
		case "getenv", "stat", "open":
		default:
			log.Complete = false
			continue
		}
		if input := (Input{op, name}); !seen[input] {
			seen[input] = true
			log.Inputs = append(log.Inputs, Input{strings.Clone(op), strings.Clone(name)})
		}
	}
	return log
}

// Variables returns the names of the environment variables in the log, sorted.
func (l TestLog) Variables() []string { return l.listNames("getenv") }

// Files returns the paths of the files in the log, sorted.
func (l TestLog) Files() []string { return l.listNames("stat", "open") }

func (l TestLog) listNames(ops ...string) (names []string) {
	for _, input := range l.Inputs {
		if slices.Contains(ops, input.Op) {
			names = append(names, input.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
