package diagnose

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A source is what a package's files say about shared state. It goes by names
// alone, so it gives hints and not proof.
type source struct {
	positions *token.FileSet
	functions map[string][]*ast.FuncDecl // methods too
	variables []*ast.ValueSpec
	globals   map[string]bool
	imports   map[string]bool
	literals  map[string]bool
}

func readSource(dir string) *source {
	s := &source{token.NewFileSet(), map[string][]*ast.FuncDecl{}, nil, map[string]bool{}, map[string]bool{}, map[string]bool{}}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".go") {
			continue
		}
		// Syntax newer than detent's own Go leaves a partial tree, which will do.
		if file, _ := parser.ParseFile(s.positions, filepath.Join(dir, entry.Name()), nil, parser.SkipObjectResolution|parser.AllErrors); file != nil {
			s.add(file)
		}
	}
	return s
}

func (s *source) add(file *ast.File) {
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			s.functions[decl.Name.Name] = append(s.functions[decl.Name.Name], decl)
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				if spec, ok := spec.(*ast.ValueSpec); ok && decl.Tok == token.VAR {
					s.variables = append(s.variables, spec)
					for _, name := range spec.Names {
						s.globals[name.Name] = name.Name != "_"
					}
				}
			}
		}
	}
	for _, spec := range file.Imports {
		if spec.Name != nil {
			s.imports[spec.Name.Name] = true
		}
		s.imports[filepath.Base(unquote(spec.Path))] = true
	}
	for node := range ast.Preorder(file) {
		if literal, ok := node.(*ast.BasicLit); ok {
			s.literals[unquote(literal)] = true
		}
	}
}

// site returns the file:line at which node starts.
func (s *source) site(node ast.Node) string {
	at := s.positions.Position(node.Pos())
	return at.Filename + ":" + strconv.Itoa(at.Line)
}

// calleeName returns the last name of the function that node calls, or "".
func calleeName(node ast.Node) string {
	if call, ok := node.(*ast.CallExpr); ok {
		switch fun := call.Fun.(type) {
		case *ast.Ident:
			return fun.Name
		case *ast.SelectorExpr:
			return fun.Sel.Name
		}
	}
	return ""
}

// unquote returns the value of a string literal, or "".
func unquote(e ast.Expr) (value string) {
	if literal, ok := e.(*ast.BasicLit); ok {
		value, _ = strconv.Unquote(literal.Value)
	}
	return value
}

// An access lists the package variables, and with a "$" the environment
// variables, that a function touches. Writes maps each to a file:line.
type access struct {
	reads  map[string]bool
	writes map[string]string
	// mentions holds every name in the functions.
	mentions map[string]bool
}

// findAccesses returns what a function and those that it mentions touch.
func (s *source) findAccesses(function string) access {
	a := access{map[string]bool{}, map[string]string{}, map[string]bool{function: true}}
	for queue := []string{function}; len(queue) > 0; queue = queue[1:] {
		for _, decl := range s.functions[queue[0]] {
			locals := localNames(decl)
			for node := range ast.Preorder(decl) {
				if e, ok := node.(ast.Expr); ok {
					a.reads[s.variable(e, locals)] = true
				}
				if id, ok := node.(*ast.Ident); ok && !a.mentions[id.Name] {
					a.mentions[id.Name], queue = true, append(queue, id.Name)
				}
				for _, name := range s.listWrites(node, locals) {
					if name != "" && a.writes[name] == "" {
						a.writes[name] = s.site(node)
					}
				}
			}
		}
	}
	return a
}

// statelessPackages lists packages whose functions leave nothing behind for another test.
var statelessPackages = []string{
	"assert", "atomic", "bytes", "cmp", "context", "errors", "fmt", "maps", "math", "reflect", "require", "slices", "sort", "strconv", "strings", "sync", "testing", "time",
}

// findSoleWrite returns the variable that test writes, and where, if it can reach no other
// state. Only then does a failure after that test show that the variable matters.
func (s *source) findSoleWrite(test string) (name, site string) {
	a := s.findAccesses(test)
	if len(a.writes) != 1 {
		return "", ""
	}
	name = slices.Collect(maps.Keys(a.writes))[0]
	for other := range a.reads {
		pkg, member, isImported := strings.Cut(other, ".")
		isEnvironment := pkg == "os" && strings.HasSuffix(member, "env")
		if other != "" && other != name && !isEnvironment && (!isImported || !slices.Contains(statelessPackages, pkg)) {
			return "", ""
		}
	}
	return name, a.writes[name]
}

var mutators = []string{"Store", "Add", "Swap", "Delete", "Set", "Put", "Do"}

func (s *source) listWrites(node ast.Node, locals map[string]bool) (names []string) {
	switch node := node.(type) {
	case *ast.AssignStmt:
		for _, target := range node.Lhs {
			names = append(names, s.variable(target, locals))
		}
	case *ast.IncDecStmt:
		names = append(names, s.variable(node.X, locals))
	case *ast.CallExpr:
		if id, ok := node.Fun.(*ast.Ident); ok && (id.Name == "delete" || id.Name == "clear") && len(node.Args) > 0 {
			names = append(names, s.variable(node.Args[0], locals))
		}
		call, ok := node.Fun.(*ast.SelectorExpr)
		if !ok {
			break
		}
		if pkg, ok := call.X.(*ast.Ident); ok && pkg.Name == "os" && strings.HasSuffix(strings.ToLower(call.Sel.Name), "setenv") && len(node.Args) > 0 {
			names = append(names, "$"+unquote(node.Args[0]))
		} else if slices.Contains(mutators, call.Sel.Name) {
			names = append(names, s.variable(call.X, locals))
		}
	}
	return names
}

// variable returns the package variable that e is, or is a part of, or "".
func (s *source) variable(e ast.Expr, locals map[string]bool) string {
	switch e := e.(type) {
	case *ast.Ident:
		if s.globals[e.Name] && !locals[e.Name] {
			return e.Name
		}
	case *ast.SelectorExpr:
		if pkg, ok := e.X.(*ast.Ident); ok && s.imports[pkg.Name] && !locals[pkg.Name] {
			if s.globals[e.Sel.Name] { // as an external test names it
				return e.Sel.Name
			}
			return pkg.Name + "." + e.Sel.Name
		}
		return s.variable(e.X, locals)
	case *ast.IndexExpr:
		return s.variable(e.X, locals)
	case *ast.StarExpr:
		return s.variable(e.X, locals)
	}
	return ""
}

func localNames(decl *ast.FuncDecl) map[string]bool {
	locals := make(map[string]bool)
	for node := range ast.Preorder(decl) {
		var names []*ast.Ident
		switch node := node.(type) {
		case *ast.Field:
			names = node.Names
		case *ast.ValueSpec:
			names = node.Names
		case *ast.AssignStmt:
			for _, target := range node.Lhs {
				if id, ok := target.(*ast.Ident); ok && node.Tok == token.DEFINE {
					names = append(names, id)
				}
			}
		}
		for _, id := range names {
			locals[id.Name] = true
		}
	}
	return locals
}
