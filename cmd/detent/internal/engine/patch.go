package engine

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A hook is one change to the standard library. It is placed by syntax tree and
// adds no line, so that stack traces and debuggers still match the user's source.
type hook struct {
	// files is a glob under GOROOT/src. In lists, with spaces, globs of the
	// functions ("Type.Method" for a method) or struct types to change there.
	// Each must fit at least once.
	files, in string
	position  position
	// anchor is the start of a statement or, for inPlaceOf, a whole expression.
	// The hook applies wherever it occurs.
	anchor string
	// code is one line. For inPlaceOf, $0 in it stands for the anchor.
	code string
}

type position int

const (
	atEntry position = iota
	atExit           // of a function that ends without a return statement
	beforeStatement
	afterStatement
	inPlaceOf // an expression that is read, or a whole statement
	asField
)

func entry(files, in, code string) hook {
	return hook{files: files, in: in, position: atEntry, code: code}
}
func exit(files, in, code string) hook {
	return hook{files: files, in: in, position: atExit, code: code}
}
func field(files, in, code string) hook {
	return hook{files: files, in: in, position: asField, code: code}
}

func before(files, in, anchor, code string) hook {
	return hook{files: files, in: in, position: beforeStatement, anchor: anchor, code: code}
}

func after(files, in, anchor, code string) hook {
	return hook{files: files, in: in, position: afterStatement, anchor: anchor, code: code}
}

func replace(files, in, anchor, code string) hook {
	return hook{files: files, in: in, position: inPlaceOf, anchor: anchor, code: code}
}

// A source is a file of the standard library and the edits to make to it.
type source struct {
	text  []byte
	file  *ast.File
	edits []edit
}

type edit struct {
	from, to token.Pos
	text     string
}

// parseSource ignores syntax errors: the text may be of a newer Go than the one
// that built detent. A hook whose place was not understood does not fit.
func parseSource(text []byte) *source {
	file, _ := parser.ParseFile(token.NewFileSet(), "", text, parser.SkipObjectResolution|parser.ParseComments|parser.AllErrors)
	return &source{text: text, file: file}
}

func (s *source) offset(pos token.Pos) int { return int(pos - s.file.FileStart) }

func (s *source) textOf(node ast.Node) string {
	return string(s.text[s.offset(node.Pos()):s.offset(node.End())])
}

func (s *source) insert(at token.Pos, text string) { s.edits = append(s.edits, edit{at, at, text}) }

// apply adds h to the declarations that pattern matches, and reports whether it matched any.
func (s *source) apply(h hook, pattern string) bool {
	edits := len(s.edits)
	for _, decl := range s.file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if ok, _ := path.Match(pattern, funcName(decl)); ok && decl.Body != nil {
				s.applyInBody(h, decl.Body)
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				if spec, ok := spec.(*ast.TypeSpec); ok && h.position == asField && spec.Name.Name == pattern {
					if fields, ok := spec.Type.(*ast.StructType); ok {
						s.insert(fields.Fields.Closing, h.code+" ")
					}
				}
			}
		}
	}
	return len(s.edits) > edits
}

func funcName(decl *ast.FuncDecl) string {
	name := decl.Name.Name
	if decl.Recv != nil {
		for node := range ast.Preorder(decl.Recv.List[0].Type) {
			if receiver, ok := node.(*ast.Ident); ok {
				return receiver.Name + "." + name
			}
		}
	}
	return name
}

func (s *source) applyInBody(h hook, body *ast.BlockStmt) {
	switch h.position {
	case atEntry:
		s.insert(body.Lbrace+1, " "+h.code+";")
	case atExit:
		s.insert(body.Rbrace, "; "+h.code+" ")
	case beforeStatement, afterStatement:
		for statement := range statements(body) {
			if !strings.HasPrefix(s.textOf(statement), h.anchor) {
				continue
			}
			if h.position == beforeStatement {
				s.insert(statement.Pos(), h.code+"; ")
			} else {
				s.insert(statement.End(), "; "+h.code)
			}
		}
	case inPlaceOf:
		ast.PreorderStack(body, nil, func(node ast.Node, stack []ast.Node) bool {
			if int(node.End()-node.Pos()) != len(h.anchor) || s.textOf(node) != h.anchor {
				return true
			}
			assignment, assigns := stack[len(stack)-1].(*ast.AssignStmt)
			if !assigns || node.Pos() > assignment.TokPos {
				s.edits = append(s.edits, edit{node.Pos(), node.End(), strings.ReplaceAll(h.code, "$0", h.anchor)})
			}
			return false
		})
	}
}

// statements yields those beside which another can stand: not the init of an if, say.
func statements(body *ast.BlockStmt) func(yield func(ast.Stmt) bool) {
	return func(yield func(ast.Stmt) bool) {
		for node := range ast.Preorder(body) {
			var list []ast.Stmt
			switch node := node.(type) {
			case *ast.BlockStmt:
				list = node.List
			case *ast.CaseClause:
				list = node.Body
			case *ast.CommClause:
				list = node.Body
			}
			for _, statement := range list {
				if !yield(statement) {
					return
				}
			}
		}
	}
}

// hookImports are the packages that a hook's code may use without importing them.
var hookImports = map[string]*regexp.Regexp{
	`"internal/detent/sim"`: regexp.MustCompile(`\bsim\.[A-Z]`),
	`"unsafe"`:              regexp.MustCompile(`\bunsafe\.`),
}

// patched returns the file with its edits made.
func (s *source) patched() ([]byte, error) {
	edits := slices.Clone(s.edits)
	for quoted, use := range hookImports {
		needed := slices.ContainsFunc(s.edits, func(e edit) bool { return use.MatchString(e.text) })
		present := slices.ContainsFunc(s.file.Imports, func(i *ast.ImportSpec) bool { return i.Path.Value == quoted && i.Name == nil })
		if end := s.file.Name.End(); needed && !present {
			edits = append(edits, edit{end, end, "; import " + quoted})
		}
	}
	// Hooks at one place keep their order, and insertions go before a replacement.
	imports := edits[len(s.edits):]
	slices.SortFunc(imports, func(a, b edit) int { return cmp.Compare(a.text, b.text) })
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to)) })

	var out []byte
	done := 0
	for _, e := range edits {
		if s.offset(e.from) < done {
			return nil, fmt.Errorf("two hooks overlap at %q", e.text)
		}
		out = append(append(out, s.text[done:s.offset(e.from)]...), e.text...)
		done = s.offset(e.to)
	}
	return append(out, s.text[done:]...), nil
}
