package lint

import (
	"cmp"
	"go/ast"
	"go/types"
	"iter"
	"slices"
	"strings"
)

// runBody returns the innermost function around c that is handed a *detent.T.
func (s *survey) runBody(c cursor) (cursor, bool) {
	for fn := range functions(c) {
		if s.takes(fn, "detent.T") {
			return fn, true
		}
	}
	return cursor{}, false
}

// usesInRun yields the identifiers inside detent.Run that refer to something, each with the body around it.
func (s *survey) usesInRun() iter.Seq2[cursor, cursor] {
	return func(yield func(use, body cursor) bool) {
		if len(s.bubbles) == 0 {
			return
		}
		for c, id := range each[*ast.Ident](s.root) {
			if body, ok := s.runBody(c); ok && s.info.Uses[id] != nil && !yield(c, body) {
				return
			}
		}
	}
}

func (s *survey) used(c cursor) types.Object { return s.info.Uses[c.Node().(*ast.Ident)] }

func checkWait(p *pass) {
	for use := range p.usesInRun() {
		switch fullName(p.used(use)) {
		case "testing/synctest.Sleep":
			p.reportf(use.Node(), "synctest.Sleep calls synctest.Wait, which can panic because detent.Run makes its own call; use t.Advance")
		case "testing/synctest.Wait":
			p.reportf(use.Node(), "a bubble allows one synctest.Wait at a time and detent.Run makes its own, so this can panic; use t.Settle")
		}
	}
}

func checkOuterT(p *pass) {
	for use, body := range p.usesInRun() {
		v, ok := p.used(use).(*types.Var)
		if !ok || v.Kind() != types.ParamVar || within(v.Pos(), body.Node()) ||
			!slices.Contains([]string{"testing.T", "testing.TB"}, typeName(v.Type())) {
			continue
		}
		if sel, ok := use.Parent().Node().(*ast.SelectorExpr); ok && slices.Contains([]string{"Log", "Logf", "Name", "Helper", "TempDir"}, sel.Sel.Name) {
			continue
		}
		p.reportf(use.Node(), "%s is the test outside the bubble, so its context, cleanups and Fatal bypass detent.Run; use the *detent.T", v.Name())
	}
}

func checkRealTime(p *pass) {
	type place struct {
		body     cursor
		variable types.Object
	}
	reported := map[place]bool{}
	for use, body := range p.usesInRun() {
		obj := p.used(use)
		if v, ok := obj.(*types.Var); ok && !within(v.Pos(), body.Node()) && !reported[place{body, v}] {
			reported[place{body, v}] = true
			obj = cmp.Or(p.productionIn(p.resolve(use.Node().(*ast.Ident))), obj)
		}
		switch production(obj) {
		case "clock":
			p.reportf(use.Node(), "Drain does not see the timers of clock.%s, and those that tie fire in any order; use t.Clock", obj.Name())
		case "dispatcher":
			p.reportf(use.Node(), "the test neither orders nor waits for the tasks of dispatch.%s; use t.Dispatcher", obj.Name())
		}
	}
}

// productionIn returns the real clock or dispatcher that e is, or is made with, or nil.
func (s *survey) productionIn(e ast.Expr) (found types.Object) {
	if s.isMereValue(e) {
		return nil
	}
	contains(e, func(id *ast.Ident) bool {
		if obj := s.info.Uses[id]; obj != nil && production(obj) != "" {
			found = obj
		}
		return found != nil
	})
	return found
}

// checkMixed flags what belongs to one Run's scheduler where another Run uses it.
func checkMixed(p *pass) {
	owners := map[types.Object][]cursor{}
	for c, a := range p.assignments(p.root) {
		if body, ok := p.runBody(c); ok && a.value != nil && p.object(a.target) != nil && p.holdsScheduler(a.value) {
			owners[p.object(a.target)] = append(owners[p.object(a.target)], body)
		}
	}
	for use, body := range p.usesInRun() {
		v, ok := p.used(use).(*types.Var)
		if !ok || v.IsField() || !p.isRunArgument(body) {
			continue
		}
		if bodies := owners[v]; len(bodies) > 0 && !slices.Contains(bodies, body) && slices.ContainsFunc(bodies, p.isRunArgument) {
			p.reportf(use.Node(), "%s belongs to the detent.Run at line %d, whose scheduler does not run this test; make it from this test's t",
				v.Name(), p.fset.Position(bodies[0].Node().Pos()).Line)
		}
	}
}

func (s *survey) isRunArgument(fn cursor) bool {
	call, ok := fn.Parent().Node().(*ast.CallExpr)
	return ok && s.calleeName(call) == "detent.Run"
}

// isMereValue reports whether e can hold no clock or dispatcher, whatever it was worked out from.
func (s *survey) isMereValue(e ast.Expr) bool {
	t := s.info.TypeOf(e)
	return t == nil || is[*types.Basic](t.Underlying()) || typeName(t) == "time.Time"
}

// holdsScheduler reports whether e is a *detent.T, or is made with its clock or a dispatcher of it.
func (s *survey) holdsScheduler(e ast.Expr) bool {
	if s.isMereValue(e) {
		return false
	}
	return typeName(s.info.TypeOf(e)) == "detent.T" ||
		s.calls(s.resolve(e), "detent.T.Clock", "detent.T.Dispatcher", "detent.T.EagerDispatcher", "detent.T.BackgroundDispatcher", "detent.T.Dispatchers")
}

// checkDrain flags a Drain that has only a bare timer to wait for.
func checkDrain(p *pass) {
	pending := map[cursor]ast.Node{} // by body: the latest bare timer, unless time has moved since
	for c := range p.root.Preorder((*ast.CallExpr)(nil), (*ast.GoStmt)(nil)) {
		body, ok := innermost(c)
		if !ok || !p.takes(body, "detent.T") {
			continue
		}
		call, isCall := c.Node().(*ast.CallExpr)
		if !isCall {
			if p.reachesCall(c, "time.Sleep", "time.After") {
				pending[body] = c.Node()
			}
			continue
		}
		switch name := p.calleeName(call); {
		case name == "detent.T.Drain" && pending[body] != nil:
			p.reportf(call, "Drain does not wait for the bare timer started at line %d; use t.Advance, or take the timer from t.Clock",
				p.fset.Position(pending[body].Pos()).Line)
			delete(pending, body)
		case strings.HasPrefix(name, "detent.T.Advance"), name == "detent.T.Threshold", name == "time.Sleep" && !is[*ast.GoStmt](c.Parent().Node()),
			name == "detent.T.Go", name == "time.Timer.Stop":
			delete(pending, body)
		case name == "time.AfterFunc" || p.callee(call) != nil && p.callee(call).Pkg() == p.pkg && p.reachesCall(c.Child(call.Fun), "time.AfterFunc"):
			pending[body] = call
		}
	}
}

func (s *survey) reachesCall(from cursor, names ...string) bool {
	return slices.ContainsFunc(s.reach(from), func(c cursor) bool { return s.calls(c.Node(), names...) })
}
