package failure

import (
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

// A Stack is the call stack of a goroutine, or of an access in a race report.
type Stack struct {
	// Header is the line above the frames, such as "goroutine 7 [running]:".
	Header string
	// Frames is ordered innermost first.
	Frames []Frame
	// Creator is the go statement that started the goroutine, if it is known.
	Creator *Frame
}

// A Frame is one call on a stack.
type Frame struct {
	// Function is qualified by its import path, as in "net/http.(*Server).Serve".
	Function string
	// Call is the line that names Function, as Go printed it.
	Call string
	File string
	Line int
}

var (
	goroutineHeader = lazyregexp.MustCompile(`^goroutine \d+ .*\[.*\].*:$`)
	frameLocation   = lazyregexp.MustCompile(`^\s+(\S.*\.\w+):(\d+)(?: (?:\+|fp=)0x[0-9a-f]+.*)?$`)
	frameFunction   = lazyregexp.MustCompile(`^(created by )?(.*?)(?:\([^()]*\)| in goroutine \d+)?$`)
)

func isGoroutineHeader(line string) bool {
	return strings.HasPrefix(line, "goroutine ") && goroutineHeader.MatchString(line)
}

// parseStack parses the stack whose header is lines[0]. An empty line ends it.
func parseStack(lines []string) Stack {
	stack := Stack{Header: lines[0]}
	for i := 2; i < len(lines) && lines[i-1] != ""; i++ {
		location := frameLocation.FindStringSubmatch(lines[i])
		if location == nil {
			continue
		}
		call := strings.TrimSpace(lines[i-1])
		function := frameFunction.FindStringSubmatch(call)
		line, _ := strconv.Atoi(location[2])
		frame := Frame{Function: function[2], Call: call, File: location[1], Line: line}
		if function[1] != "" {
			stack.Creator = &frame
			break
		}
		stack.Frames = append(stack.Frames, frame)
	}
	return stack
}

// All returns the frames, and then the creator.
func (s Stack) All() []Frame {
	if s.Creator == nil {
		return s.Frames
	}
	return append(slices.Clip(s.Frames), *s.Creator)
}

// findUserSite returns the first site that is outside the standard library or in
// a test file. Failing that it returns the creator's, or the innermost.
func (s Stack) findUserSite(pkg string) []string {
	frames := slices.DeleteFunc(slices.Clone(s.All()), func(f Frame) bool { return !strings.HasSuffix(f.File, ".go") })
	for _, frame := range frames {
		if !frame.IsStandard(pkg) || strings.HasSuffix(frame.File, "_test.go") {
			return []string{frame.Site()}
		}
	}
	switch {
	case s.Creator != nil && s.Creator.isAbsolute() && !strings.Contains(s.Creator.File, "/src/runtime/"):
		return []string{s.Creator.Site()}
	case len(frames) > 0:
		return []string{frames[0].Site()}
	}
	return nil
}

// Site returns file:line.
func (f Frame) Site() string { return f.File + ":" + strconv.Itoa(f.Line) }

func (f Frame) isAbsolute() bool { return path.IsAbs(f.File) || filepath.IsAbs(f.File) }

// IsStandard reports whether f is in the standard library. pkg is any import path of the main module.
func (f Frame) IsStandard(pkg string) bool {
	importPath := f.File
	if f.isAbsolute() {
		if strings.Contains(f.File, "/src/runtime/") {
			return true
		}
		dir, name := path.Split(f.Function)
		name, _, _ = strings.Cut(name, ".")
		importPath = dir + name
		if !strings.Contains(f.File, "/src/"+importPath+"/") {
			return false
		}
	}
	root, _, _ := strings.Cut(importPath, "/")
	moduleRoot, _, _ := strings.Cut(pkg, "/")
	return !strings.Contains(root, ".") && !strings.Contains(importPath, "@") && root != moduleRoot
}
