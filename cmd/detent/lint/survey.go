package lint

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"iter"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/types/typeutil"
)

const module = "github.com/detent/detent"

type cursor = inspector.Cursor

// The surveyor works out what several checks need, and passes on what importers need as facts.
var surveyor = &analysis.Analyzer{
	Name:       "detentsurvey",
	Doc:        "work out which functions open bubbles and which return values in map order",
	Run:        func(ap *analysis.Pass) (any, error) { return newSurvey(ap), nil },
	ResultType: reflect.TypeFor[*survey](),
	FactTypes:  []analysis.Fact{new(opensBubble), new(returnsMapOrder)},
}

// A survey is what is known of one package.
type survey struct {
	fset     *token.FileSet
	files    []*ast.File
	pkg      *types.Package
	info     *types.Info
	readFile func(string) ([]byte, error)
	root     cursor

	decls  map[types.Object]cursor   // functions and methods with a body
	values map[types.Object]ast.Expr // variables that are assigned once; nil for the rest

	bubbles   map[ast.Node]bool     // functions that run in a bubble
	openers   map[types.Object]bool // functions that run an argument in a bubble
	unordered map[types.Object]bool // functions whose result is in map order

	changes *changes // made on first use
}

func newSurvey(ap *analysis.Pass) *survey {
	s := &survey{
		fset: ap.Fset, files: ap.Files, pkg: ap.Pkg, info: ap.TypesInfo, readFile: ap.ReadFile,
		decls:     map[types.Object]cursor{},
		values:    map[types.Object]ast.Expr{},
		bubbles:   map[ast.Node]bool{},
		openers:   map[types.Object]bool{},
		unordered: map[types.Object]bool{},
	}
	// Drivers survey every dependency, and most have nothing to tell.
	own := ap.Module != nil && ap.Module.Path != "" && ap.Module.Version == ""
	if !own && !slices.ContainsFunc(ap.Pkg.Imports(), func(p *types.Package) bool { return p.Path() == "testing" }) {
		s.files = nil
	}
	s.root = inspector.New(s.files).Root()
	for c, decl := range each[*ast.FuncDecl](s.root) {
		if decl.Body != nil {
			s.decls[s.info.Defs[decl.Name]] = c
		}
	}
	for _, a := range s.assignments(s.root) {
		if id, ok := a.target.(*ast.Ident); ok {
			obj := s.info.ObjectOf(id)
			if _, again := s.values[obj]; again || s.info.Defs[id] == nil {
				a.value = nil
			}
			s.values[obj] = a.value
		}
	}
	if s.files != nil {
		s.findBubbles(ap)
		s.findUnordered(ap)
	}
	return s
}

// each yields the nodes of type N at and under c, in source order.
func each[N ast.Node](c cursor) iter.Seq2[cursor, N] {
	return func(yield func(cursor, N) bool) {
		var zero N
		for c := range c.Preorder(zero) {
			if !yield(c, c.Node().(N)) {
				return
			}
		}
	}
}

// inTests is each, over the package's test files.
func inTests[N ast.Node](s *survey) iter.Seq2[cursor, N] {
	return func(yield func(cursor, N) bool) {
		for file := range s.root.Children() {
			if !s.inTestFile(file.Node().Pos()) {
				continue
			}
			for c, n := range each[N](file) {
				if !yield(c, n) {
					return
				}
			}
		}
	}
}

// contains reports whether a node of type N at or under n matches.
func contains[N ast.Node](n ast.Node, match func(N) bool) bool {
	for n := range ast.Preorder(n) {
		if n, ok := n.(N); ok && match(n) {
			return true
		}
	}
	return false
}

func within(pos token.Pos, n ast.Node) bool { return n.Pos() <= pos && pos < n.End() }

// functions yields the functions around c, innermost first.
func functions(c cursor) iter.Seq[cursor] {
	return c.Enclosing((*ast.FuncDecl)(nil), (*ast.FuncLit)(nil))
}

func innermost(c cursor) (cursor, bool) {
	for fn := range functions(c) {
		return fn, true
	}
	return cursor{}, false
}

func outermost(c cursor) (fn cursor, ok bool) {
	for fn = range functions(c) {
		ok = true
	}
	return fn, ok
}

func signature(fn cursor) *ast.FuncType {
	if decl, ok := fn.Node().(*ast.FuncDecl); ok {
		return decl.Type
	}
	return fn.Node().(*ast.FuncLit).Type
}

// declName is the name of a declared function, and empty for a literal.
func declName(fn cursor) string {
	if decl, ok := fn.Node().(*ast.FuncDecl); ok {
		return decl.Name.Name
	}
	return ""
}

// An assignment gives value to target. Where a call has several results, each target has the call.
// The value is nil where it depends on the old one, as in x++.
type assignment struct{ target, value ast.Expr }

func (s *survey) assignments(under cursor) iter.Seq2[cursor, assignment] {
	return func(yield func(cursor, assignment) bool) {
		for c := range under.Preorder((*ast.AssignStmt)(nil), (*ast.ValueSpec)(nil), (*ast.IncDecStmt)(nil)) {
			var targets, values []ast.Expr
			switch n := c.Node().(type) {
			case *ast.AssignStmt:
				if targets = n.Lhs; n.Tok == token.ASSIGN || n.Tok == token.DEFINE {
					values = n.Rhs
				}
			case *ast.ValueSpec:
				for _, name := range n.Names {
					targets = append(targets, name)
				}
				values = n.Values
			case *ast.IncDecStmt:
				targets = []ast.Expr{n.X}
			}
			for i, target := range targets {
				a := assignment{target: ast.Unparen(target)}
				if len(values) > 0 {
					a.value = values[min(i, len(values)-1)]
				}
				if !yield(c, a) {
					return
				}
			}
		}
	}
}

// resolve follows variables that are assigned once to the expression that they hold.
func (s *survey) resolve(e ast.Expr) ast.Expr {
	for {
		e = ast.Unparen(e)
		id, ok := e.(*ast.Ident)
		if !ok || s.values[s.info.Uses[id]] == nil {
			return e
		}
		e = s.values[s.info.Uses[id]]
	}
}

// object returns what a name, qualified or not, refers to.
func (s *survey) object(e ast.Expr) types.Object {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return s.info.ObjectOf(e)
	case *ast.SelectorExpr:
		return s.info.Uses[e.Sel]
	}
	return nil
}

// callee returns the function or builtin that is called, also through a variable that holds it.
func (s *survey) callee(call *ast.CallExpr) types.Object {
	obj := typeutil.Callee(s.info, call)
	if _, isVar := obj.(*types.Var); isVar {
		if fn, ok := s.object(s.resolve(call.Fun)).(*types.Func); ok {
			return fn
		}
	}
	return obj
}

// fullName spells a function or a package-level object as "time.Sleep" or "time.Time.Sub".
// Detent's own import path is cut to "detent", as in "detent/clock.Clock.Now".
func fullName(obj types.Object) string {
	if obj == nil {
		return ""
	}
	if obj.Pkg() == nil {
		return obj.Name()
	}
	if fn, ok := obj.(*types.Func); ok && fn.Signature().Recv() != nil {
		return typeName(fn.Signature().Recv().Type()) + "." + fn.Name()
	}
	if obj.Parent() != obj.Pkg().Scope() {
		return ""
	}
	return strings.Replace(obj.Pkg().Path(), module, "detent", 1) + "." + obj.Name()
}

// typeName is the fullName of a named type, or of the one that t points to.
func typeName(t types.Type) string {
	if ptr, ok := types.Unalias(t).(*types.Pointer); ok {
		t = ptr.Elem()
	}
	if named, ok := types.Unalias(t).(*types.Named); ok {
		return fullName(named.Obj())
	}
	return ""
}

func pkgPath(obj types.Object) string {
	if obj == nil || obj.Pkg() == nil {
		return ""
	}
	return obj.Pkg().Path()
}

func isPackageVar(obj types.Object) bool {
	v, ok := obj.(*types.Var)
	return ok && v.Kind() == types.PackageVar
}

func (s *survey) calleeName(call *ast.CallExpr) string { return fullName(s.callee(call)) }

// callTo returns e, or the value that it holds, if that is a call to one of the named functions.
func (s *survey) callTo(e ast.Expr, names ...string) *ast.CallExpr {
	if call, ok := s.resolve(e).(*ast.CallExpr); ok && slices.Contains(names, s.calleeName(call)) {
		return call
	}
	return nil
}

// calls reports whether one of the named functions is called at or under n.
func (s *survey) calls(n ast.Node, names ...string) bool {
	return contains(n, func(call *ast.CallExpr) bool { return slices.Contains(names, s.calleeName(call)) })
}

func (s *survey) mentions(n ast.Node, obj types.Object) bool {
	return contains(n, func(id *ast.Ident) bool { return s.info.Uses[id] == obj })
}

// receiver returns the x of x.Method(), or nil.
func (s *survey) receiver(call *ast.CallExpr) ast.Expr {
	if sel, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && s.info.Selections[sel] != nil {
		return sel.X
	}
	return nil
}

// body returns the function of this package that e names or is.
func (s *survey) body(e ast.Expr) (cursor, bool) {
	e = s.resolve(e)
	if lit, ok := e.(*ast.FuncLit); ok {
		return s.root.FindNode(lit)
	}
	if fn, ok := s.object(e).(*types.Func); ok {
		c, ok := s.decls[fn.Origin()]
		return c, ok
	}
	return cursor{}, false
}

// reach returns from, and the package's functions that it refers to, however indirectly.
func (s *survey) reach(from cursor) []cursor {
	found, seen := []cursor{from}, map[cursor]bool{from: true}
	for i := 0; i < len(found); i++ {
		for _, id := range each[*ast.Ident](found[i]) {
			if fn, ok := s.body(id); ok && !seen[fn] {
				seen[fn] = true
				found = append(found, fn)
			}
		}
	}
	return found
}

func (s *survey) constant(e ast.Expr) constant.Value { return s.info.Types[s.resolve(e)].Value }

func (s *survey) constString(e ast.Expr) (string, bool) {
	if v := s.constant(e); v != nil && v.Kind() == constant.String {
		return constant.StringVal(v), true
	}
	return "", false
}

func (s *survey) constInt(e ast.Expr) (int64, bool) {
	if v := s.constant(e); v != nil && constant.ToInt(v).Kind() == constant.Int {
		return constant.Int64Val(constant.ToInt(v))
	}
	return 0, false
}

// field returns the value that a struct literal, or a pointer to one, gives to a named field.
func (s *survey) field(e ast.Expr, name string) ast.Expr {
	for {
		address, ok := s.resolve(e).(*ast.UnaryExpr)
		if !ok {
			break
		}
		e = address.X
	}
	if lit, ok := s.resolve(e).(*ast.CompositeLit); ok {
		for _, element := range lit.Elts {
			if pair, ok := element.(*ast.KeyValueExpr); ok && types.ExprString(pair.Key) == name {
				return pair.Value
			}
		}
	}
	return nil
}

func (s *survey) inTestFile(pos token.Pos) bool {
	return strings.HasSuffix(s.fset.Position(pos).Filename, "_test.go")
}

func (s *survey) fileAt(pos token.Pos) *ast.File {
	return s.files[slices.IndexFunc(s.files, func(f *ast.File) bool { return f.FileStart <= pos && pos <= f.FileEnd })]
}

// generated leaves out cgo's output, which carries the marker but stands for the user's file.
func (s *survey) generated(pos token.Pos) bool {
	return ast.IsGenerated(s.fileAt(pos)) && s.fset.Position(pos).Filename == s.fset.File(pos).Name()
}
