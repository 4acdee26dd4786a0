package lint

import (
	"go/ast"
	"go/types"

	"golang.org/x/tools/go/analysis"
)

// opensBubble is the fact that a function runs one of its arguments in a bubble.
type opensBubble struct{}

func (*opensBubble) AFact() {}

// findBubbles marks the functions that run on virtual time: those handed to an opener, and
// whatever they refer to. A helper that serves both kinds of test gets the benefit of the doubt.
func (s *survey) findBubbles(ap *analysis.Pass) {
	for fn := range s.root.Preorder((*ast.FuncDecl)(nil), (*ast.FuncLit)(nil)) {
		if s.takes(fn, "detent.T") {
			s.markBubble(fn)
		}
	}
	for known := -1; known < len(s.openers); {
		known = len(s.openers)
		for c, call := range each[*ast.CallExpr](s.root) {
			callee := s.callee(call)
			if _, isFunc := callee.(*types.Func); !isFunc {
				continue
			}
			name := fullName(callee)
			if fn, ok := innermost(c); ok && (name == "testing/synctest.Wait" || name == "testing/synctest.Sleep") {
				s.markBubble(fn)
			}
			if name == "testing/synctest.Test" || name == "detent.Run" || s.openers[callee] ||
				ap.ImportObjectFact(callee, new(opensBubble)) {
				for _, arg := range call.Args {
					s.markRunInBubble(c.Child(arg))
				}
			}
		}
	}
	for opener := range s.openers {
		ap.ExportObjectFact(opener, new(opensBubble))
	}
}

func (s *survey) markBubble(fn cursor) {
	if s.bubbles[fn.Node()] {
		return
	}
	s.bubbles[fn.Node()] = true
	for c, id := range each[*ast.Ident](fn) {
		if obj := s.info.Uses[id]; obj != nil && !within(obj.Pos(), fn.Node()) {
			s.markRunInBubble(c)
		}
	}
}

// markRunInBubble follows a value that a bubble uses to the functions that it may hold.
func (s *survey) markRunInBubble(c cursor) {
	e := c.Node().(ast.Expr)
	if t := s.info.TypeOf(e); t == nil || !is[*types.Signature](t.Underlying()) {
		return
	}
	if fn, ok := s.body(e); ok {
		s.markBubble(fn)
		return
	}
	v, isVar := s.object(e).(*types.Var)
	outer, inFunc := outermost(c)
	if !isVar || !inFunc {
		return
	}
	if decl, ok := outer.Node().(*ast.FuncDecl); ok && within(v.Pos(), decl.Type) {
		s.openers[s.info.Defs[decl.Name]] = true
		return
	}
	// It is a row of a table of cases.
	for lit := range each[*ast.FuncLit](outer) {
		switch lit.Parent().Node().(type) {
		case *ast.KeyValueExpr, *ast.CompositeLit:
			s.markBubble(lit)
		}
	}
}

func (s *survey) inBubble(c cursor) bool {
	for fn := range functions(c) {
		if s.bubbles[fn.Node()] {
			return true
		}
	}
	return false
}

func is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}
