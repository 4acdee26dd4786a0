package diagnose

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/detent/detent/cmd/detent/internal/cilog"
	"github.com/detent/detent/cmd/detent/internal/failure"
	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
	"github.com/detent/detent/cmd/detent/internal/trace"
)

// How far a line may have moved since the log's commit. An assertion is also identified by its message.
const (
	maxDrift          = 20
	maxAssertionDrift = 200
)

// A siteMatcher relates the lines in a log to the source of this checkout. It is safe for concurrent use.
type siteMatcher struct {
	dir       string
	fileNames []string // the Go files in dir

	mu    sync.Mutex
	files map[string][]statement // by path
}

// A statement is a call, or an operation that may block.
type statement struct {
	firstLine, lastLine int
	// functionLine is the first line of the enclosing declaration.
	functionLine int
	// class is equal for calls that can print the same message. It is classLog, classError,
	// classHelper, classWait or the name of a method.
	class string
	// fragments holds the constant parts of the call's string arguments.
	fragments []string
}

const (
	classLog    = "t.Log"
	classError  = "t.Error"
	classHelper = "a function of the package"
	classWait   = "a blocking operation"
)

func newSiteMatcher(dir string) *siteMatcher {
	m := &siteMatcher{dir: dir, files: make(map[string][]statement)}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		m.fileNames = append(m.fileNames, entry.Name())
	}
	return m
}

// listStatements parses a file of the package, given by its name, or one that a run reported by its path.
func (m *siteMatcher) listStatements(file string) []statement {
	if !filepath.IsAbs(file) {
		if !slices.Contains(m.fileNames, file) {
			return nil
		}
		file = filepath.Join(m.dir, file)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	statements, ok := m.files[file]
	if !ok {
		statements = parseStatements(file)
		m.files[file] = statements
	}
	return statements
}

func parseStatements(file string) (statements []statement) {
	positions := token.NewFileSet()
	syntax, _ := parser.ParseFile(positions, file, nil, parser.SkipObjectResolution)
	if syntax == nil {
		return nil
	}
	getLine := func(pos token.Pos) int { return positions.Position(pos).Line }
	for _, decl := range syntax.Decls {
		for node := range ast.Preorder(decl) {
			var s statement
			end := node.Pos()
			switch node := node.(type) {
			case *ast.CallExpr:
				s, end = classifyCall(node), node.Lparen
			case *ast.SelectStmt, *ast.SendStmt, *ast.RangeStmt:
				s.class = classWait
			case *ast.UnaryExpr:
				if node.Op == token.ARROW {
					s.class = classWait
				}
			}
			if s.class != "" {
				s.firstLine, s.lastLine, s.functionLine = getLine(node.Pos()), getLine(end), getLine(decl.Pos())
				statements = append(statements, s)
			}
		}
	}
	return statements
}

var formatVerb = regexp.MustCompile(`%[-+# \d.*\[\]]*[a-zA-Z%]|\s*\n\s*`)

func classifyCall(call *ast.CallExpr) statement {
	const minFragmentLength = 2
	s := statement{class: calleeName(call)}
	_, isFunction := call.Fun.(*ast.Ident)
	switch name := strings.TrimSuffix(s.class, "f"); {
	case isFunction && len(call.Args) > 0 && !isBuiltinCall(s.class):
		s.class = classHelper
	case name == "Log" || name == "Skip":
		s.class = classLog
	case (name == "Error" || name == "Fatal") && len(call.Args) > 0 && !isCallOn(call, "fmt", "assert", "require", "status"):
		s.class = classError
	}
	for _, arg := range call.Args {
		for _, fragment := range formatVerb.Split(unquote(arg), -1) {
			if fragment = strings.TrimSpace(fragment); len(fragment) >= minFragmentLength {
				s.fragments = append(s.fragments, fragment)
			}
		}
	}
	return s
}

func isBuiltinCall(name string) bool { return types.Universe.Lookup(name) != nil }

// isCallOn reports whether call is of a function in one of the named packages.
func isCallOn(call *ast.CallExpr, packages ...string) bool {
	if selector, ok := call.Fun.(*ast.SelectorExpr); ok {
		receiver, ok := selector.X.(*ast.Ident)
		return ok && slices.Contains(packages, receiver.Name)
	}
	return false
}

func (s statement) measureDistance(line int) int { return max(s.firstLine-line, line-s.lastLine, 0) }

// appearsIn reports whether s has constant text, and all of it is in text.
func (s statement) appearsIn(text string) bool {
	return len(s.fragments) > 0 && !slices.ContainsFunc(s.fragments, func(fragment string) bool { return !strings.Contains(text, fragment) })
}

// findNearest returns the statements that most likely printed text from line: the nearest of those
// whose constant text appears in it, if any does. It considers only those for which isCandidate is true.
func findNearest(statements []statement, line int, text string, isCandidate func(statement) bool) []statement {
	statements = slices.DeleteFunc(slices.Clone(statements), func(s statement) bool {
		return s.measureDistance(line) > maxAssertionDrift || !isCandidate(s)
	})
	if slices.ContainsFunc(statements, func(s statement) bool { return s.appearsIn(text) }) {
		statements = slices.DeleteFunc(statements, func(s statement) bool {
			return !s.appearsIn(text) && (len(s.fragments) > 0 || s.measureDistance(line) > 0)
		})
	}
	minDistance := maxAssertionDrift
	for _, s := range statements {
		minDistance = min(minDistance, s.measureDistance(line))
	}
	return slices.DeleteFunc(statements, func(s statement) bool { return s.measureDistance(line) > minDistance })
}

// isSameSite reports whether the site found, in this checkout, is the statement that was at
// the site logged in message. It is not if a statement of the same class is a better fit.
func (m *siteMatcher) isSameSite(message cilog.Message, logged, found string) bool {
	loggedFile, loggedLine := trace.SplitSite(logged)
	foundFile, foundLine := trace.SplitSite(found)
	isAssertion := message.Report.Failure.Kind == failure.Assertion
	text, limit := "", maxDrift
	if isAssertion {
		text, limit = message.Text, maxAssertionDrift
	}
	if path.Base(loggedFile) != path.Base(foundFile) || max(loggedLine-foundLine, foundLine-loggedLine) > limit {
		return false
	}
	statements := m.listStatements(foundFile)
	isAtFoundLine := func(s statement) bool { return s.measureDistance(foundLine) == 0 }
	own := slices.DeleteFunc(slices.Clone(statements), func(s statement) bool { return !isAtFoundLine(s) })
	if len(own) == 0 {
		return max(loggedLine-foundLine, foundLine-loggedLine) <= maxDrift
	}
	// The first is the outermost, but for the condition in a one-line if statement.
	class := own[max(slices.IndexFunc(own, func(s statement) bool { return s.class == classError }), 0)].class
	return slices.ContainsFunc(findNearest(statements, loggedLine, text, func(s statement) bool { return s.class == class }), isAtFoundLine)
}

// findCall returns the call in the package that printed an assertion's message, if its text identifies one.
func (m *siteMatcher) findCall(message cilog.Message) (call statement, ok bool) {
	f := message.Report.Failure
	if f.Kind != failure.Assertion || len(f.Sites) == 0 {
		return statement{}, false
	}
	file, line := trace.SplitSite(f.Sites[0])
	calls := findNearest(m.listStatements(path.Base(file)), line, message.Text, func(s statement) bool {
		return (s.class == classLog || s.class == classError) && (s.appearsIn(message.Text) || s.measureDistance(line) == 0 && s.fragments == nil)
	})
	if len(calls) == 0 {
		return statement{}, false
	}
	return calls[0], true
}

var (
	// loggerPrefix matches the level or the timestamp with which a logger starts a line.
	loggerPrefix = lazyregexp.MustCompile(`^\[?(?:(?i:trace|debug|info|warn(?:ing)?)\b|[IWE]\d{4} |\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d|(?:time|level|ts)=|\{")`)
)

// rankMessages orders messages by how likely each is to be the failure, and keeps the order
// of the log among certain ones. It drops those that t.Log printed, unless no other is left.
func (m *siteMatcher) rankMessages(messages []cilog.Message) []cilog.Message {
	const certain, inTestFile, elsewhere, fromLogger, fromLog = 0, 1, 2, 3, 4
	type ranked struct {
		message     cilog.Message
		rank, index int
	}
	var all []ranked
	for index, message := range messages {
		r := ranked{message, elsewhere, -index} // a test usually ends soon after it fails
		switch call, ok := m.findCall(message); {
		case message.IsCertain || ok && call.class == classError:
			r.rank, r.index = certain, index
		case ok:
			r.rank = fromLog
		case loggerPrefix.MatchString(message.Report.Failure.Message):
			r.rank = fromLogger
		case strings.Contains(strings.Join(message.Report.Failure.Sites, ""), "_test.go:"):
			r.rank = inTestFile
		}
		all = append(all, r)
	}
	slices.SortFunc(all, func(a, b ranked) int { return cmp.Or(a.rank-b.rank, a.index-b.index) })
	var kept []cilog.Message
	for _, r := range all {
		if r.rank < fromLog {
			kept = append(kept, r.message)
		}
	}
	if kept == nil { // t.Log and then t.Fail, or a log that is cut short
		return []cilog.Message{{Report: failure.Report{Failure: failure.Failure{Message: failure.NoMessage}}}}
	}
	return kept
}

// findLeadingLines returns the file of message's site, and its lines from the start of the function to that site.
func (m *siteMatcher) findLeadingLines(message cilog.Message) (file string, firstLine, lastLine int) {
	sites := slices.Concat(message.Report.Failure.Sites, message.Report.BlockedSites)
	if len(sites) == 0 {
		return "", 0, 0
	}
	file, lastLine = trace.SplitSite(sites[0])
	file = path.Base(file)
	if call, ok := m.findCall(message); ok {
		return file, call.functionLine, call.lastLine
	}
	for _, s := range m.listStatements(file) {
		if s.functionLine <= lastLine {
			firstLine = s.functionLine
		}
	}
	return file, firstLine, lastLine
}
