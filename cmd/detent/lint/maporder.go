package lint

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// returnsMapOrder is the fact that a function's first result lists a map's entries in the order that it met them.
type returnsMapOrder struct{}

func (*returnsMapOrder) AFact() {}

func (s *survey) findUnordered(ap *analysis.Pass) {
	for _, call := range each[*ast.CallExpr](s.root) {
		if fn, ok := s.callee(call).(*types.Func); ok && fn.Pkg() != s.pkg && ap.ImportObjectFact(fn, new(returnsMapOrder)) {
			s.unordered[fn] = true
		}
	}
	for known := -1; known < len(s.unordered); {
		known = len(s.unordered)
		for obj, fn := range s.decls {
			if s.unordered[obj] || signature(fn).Results == nil {
				continue
			}
			flow := s.followMapOrder(fn)
			for c, ret := range each[*ast.ReturnStmt](fn) {
				if owner, _ := innermost(c); owner == fn && flow.returnsOrder(fn, ret) {
					s.unordered[obj] = true
					ap.ExportObjectFact(obj, new(returnsMapOrder))
				}
			}
		}
	}
}

// An orderFlow knows which of one function's slices, strings and buffers are in map order.
type orderFlow struct {
	*survey
	sources map[types.Object]ast.Expr // the map that was ranged over, or the call that did so
}

func (s *survey) followMapOrder(fn cursor) orderFlow {
	f := orderFlow{s, map[types.Object]ast.Expr{}}
	for c, loop := range each[*ast.RangeStmt](fn) {
		source := f.mapOf(loop.X)
		if source == nil {
			continue
		}
		for step := range c.Preorder((*ast.AssignStmt)(nil), (*ast.CallExpr)(nil)) {
			// What a condition lets through may well be a single entry.
			unconditional := step.Parent().Node() == loop.Body || step.Parent().Parent().Node() == loop.Body && is[*ast.ExprStmt](step.Parent().Node())
			if v := f.extended(step.Node()); v != nil && unconditional && !within(v.Pos(), loop) && f.varies(step.Node(), loop) {
				f.sources[v] = source
			}
		}
	}
	for _, a := range s.assignments(fn) {
		if v := s.object(a.target); v != nil && s.values[v] != nil && f.hasOrder(v.Type()) {
			if source := f.source(a.value); source != nil {
				f.sources[v] = source
			}
		}
	}
	if len(f.sources) > 0 {
		f.forgetSorted(fn)
	}
	return f
}

// returnsOrder reports whether the first result of fn is in map order at ret.
func (f orderFlow) returnsOrder(fn cursor, ret *ast.ReturnStmt) bool {
	if len(ret.Results) > 0 {
		return f.source(ret.Results[0]) != nil
	}
	results := signature(fn).Results.List
	return len(results) > 0 && len(results[0].Names) > 0 && f.sources[f.info.Defs[results[0].Names[0]]] != nil
}

func (f orderFlow) hasOrder(t types.Type) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&types.IsString != 0 || is[*types.Slice](t.Underlying())
}

// mapOf returns the map whose order ranging over e follows, unless it is seen to have one entry at most.
func (f orderFlow) mapOf(e ast.Expr) ast.Expr {
	if call := f.callTo(e, "maps.Keys", "maps.Values", "maps.All"); call != nil {
		e = call.Args[0]
	}
	if t := f.info.TypeOf(e); t == nil || !is[*types.Map](t.Underlying()) {
		return nil
	}
	if lit, ok := f.resolve(e).(*ast.CompositeLit); ok && len(lit.Elts) == 1 {
		return nil
	}
	return e
}

// varies reports whether what a step adds depends on the turn of the loop.
func (f orderFlow) varies(step ast.Node, loop *ast.RangeStmt) bool {
	return contains(step, func(id *ast.Ident) bool {
		obj := f.info.Uses[id]
		return obj != nil && within(obj.Pos(), loop)
	})
}

// extended returns the local variable that a step appends to, or nil.
func (f orderFlow) extended(step ast.Node) types.Object {
	var target ast.Expr
	switch n := step.(type) {
	case *ast.AssignStmt:
		if n.Tok == token.ADD_ASSIGN && f.isString(n.Lhs[0]) || f.callTo(n.Rhs[0], "append") != nil {
			target = n.Lhs[0]
		}
	case *ast.CallExpr:
		switch name := f.calleeName(n); {
		case strings.HasPrefix(name, "strings.Builder.Write"), strings.HasPrefix(name, "bytes.Buffer.Write"):
			target = f.receiver(n)
		case strings.HasPrefix(name, "fmt.Fprint"):
			target = withoutAddress(n.Args[0])
		}
	}
	if id, ok := target.(*ast.Ident); ok && !isPackageVar(f.info.Uses[id]) {
		return f.info.Uses[id]
	}
	return nil
}

func withoutAddress(e ast.Expr) ast.Expr {
	if address, ok := e.(*ast.UnaryExpr); ok && address.Op == token.AND {
		return address.X
	}
	return e
}

// forgetSorted drops the slices that are handed to a sort, and what was made of them.
func (f orderFlow) forgetSorted(fn cursor) {
	for _, call := range each[*ast.CallExpr](fn) {
		if !f.maySort(call) {
			continue
		}
		for v, source := range f.sources {
			if f.mentions(call, v) {
				maps.DeleteFunc(f.sources, func(_ types.Object, other ast.Expr) bool { return other == source })
			}
		}
	}
}

func (f orderFlow) maySort(call *ast.CallExpr) bool {
	sorts := func(call *ast.CallExpr) bool {
		return strings.Contains(strings.ToLower(f.calleeName(call)), "sort")
	}
	if body, ok := f.body(call.Fun); ok && contains(body.Node(), sorts) {
		return true
	}
	return sorts(call)
}

// source returns where e got its map order from, or nil if it has none.
func (f orderFlow) source(e ast.Expr) ast.Expr {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return f.sources[f.info.Uses[e]]
	case *ast.SliceExpr:
		return f.source(e.X)
	case *ast.IndexExpr:
		if f.constant(e.Index) != nil {
			return f.source(e.X)
		}
	case *ast.BinaryExpr:
		if e.Op == token.ADD {
			return cmp.Or(f.source(e.X), f.source(e.Y))
		}
	case *ast.CallExpr:
		if f.unordered[f.callee(e)] {
			return e
		}
		switch name := f.calleeName(e); {
		case name == "slices.Collect":
			return f.mapOf(e.Args[0])
		case name == "golang.org/x/exp/maps.Keys", name == "golang.org/x/exp/maps.Values":
			return f.mapOf(e.Args[0])
		case name == "strings.Builder.String", name == "bytes.Buffer.String", name == "bytes.Buffer.Bytes":
			return f.source(f.receiver(e))
		case name == "strings.Join", name == "fmt.Sprint" && len(e.Args) == 1, strings.HasPrefix(name, "strings.Trim"), f.info.Types[e.Fun].IsType():
			return f.source(e.Args[0])
		}
	}
	return nil
}

func checkMapOrder(p *pass) {
	for fn := range inTests[*ast.FuncDecl](p.survey) {
		flow := p.followMapOrder(fn)
		for c := range fn.Preorder((*ast.BinaryExpr)(nil), (*ast.CallExpr)(nil)) {
			x, y := p.compared(c.Node())
			if x == nil {
				continue
			}
			source := flow.source(x)
			if source == nil {
				source, y = flow.source(y), x
			}
			if source != nil && p.holdsSeveral(source, y) {
				p.reportf(c.Node(), "this compares in the order of %s, which changes from run to run; "+
					"sort first, or compare as sets", describeSource(source))
			}
		}
	}
}

func describeSource(source ast.Expr) string {
	if call, ok := source.(*ast.CallExpr); ok {
		return "a map inside " + types.ExprString(call.Fun)
	}
	if is[*ast.CompositeLit](source) {
		return "a map"
	}
	return "the map " + types.ExprString(source)
}

// compared returns the two sides of a comparison that minds order, or nils.
func (s *survey) compared(n ast.Node) (x, y ast.Expr) {
	switch n := n.(type) {
	case *ast.BinaryExpr:
		if (n.Op == token.EQL || n.Op == token.NEQ) && s.isString(n.X) {
			return n.X, n.Y
		}
	case *ast.CallExpr:
		switch s.calleeName(n) {
		case "reflect.DeepEqual", "slices.Equal", "bytes.Equal", "github.com/google/go-cmp/cmp.Diff", "github.com/google/go-cmp/cmp.Equal":
			if len(n.Args) == 2 {
				return n.Args[0], n.Args[1]
			}
		}
		if verb, operands := s.assertion(n); len(operands) >= 2 && slices.Contains([]string{"Equal", "EqualValues", "Exactly"}, verb) {
			return operands[0], operands[1]
		}
	}
	return nil, nil
}

// holdsSeveral reports whether there is a sign of two entries or more, as one entry has only one order.
func (s *survey) holdsSeveral(source, want ast.Expr) bool {
	if lit, ok := s.resolve(want).(*ast.CompositeLit); ok && !is[*types.Struct](s.info.TypeOf(lit).Underlying()) {
		return len(lit.Elts) > 1
	}
	if text, ok := s.constString(want); ok && text == "" || s.info.Types[want].IsNil() {
		return false
	}
	inputs := []ast.Expr{source}
	if call, ok := source.(*ast.CallExpr); ok {
		inputs = append([]ast.Expr{s.receiver(call)}, call.Args...)
	}
	return slices.ContainsFunc(inputs, func(input ast.Expr) bool {
		lit, ok := s.resolve(input).(*ast.CompositeLit)
		return ok && len(lit.Elts) > 1 && is[*types.Map](s.info.TypeOf(lit).Underlying())
	})
}
