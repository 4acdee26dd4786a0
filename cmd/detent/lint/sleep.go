package lint

import (
	"go/ast"
	"go/token"
	"go/types"
)

// checkSleep flags a sleep between a test's action and its assertion. It leaves the sleeps that
// decide no verdict: in a polling loop, in a fake that plays slow work, and on virtual time.
func checkSleep(p *pass) {
	for c, stmt := range inTests[*ast.ExprStmt](p.survey) {
		if !p.sleeps(stmt.X) && !p.callsSleeper(stmt.X) {
			continue
		}
		if fn, _ := innermost(c); !p.inBubble(c) && p.waitsForSomething(c, fn) {
			p.reportf(stmt, "a real sleep is too short on a loaded machine and wasted on any other; "+
				"wait for the event itself (a channel, detent.Eventually), or use virtual time with detent.Run")
		}
	}
}

func (s *survey) sleeps(e ast.Expr) bool {
	if receive, ok := ast.Unparen(e).(*ast.UnaryExpr); ok && receive.Op == token.ARROW {
		call, direct := ast.Unparen(receive.X).(*ast.CallExpr)
		return direct && s.calleeName(call) == "time.After"
	}
	call := s.callTo(e, "time.Sleep")
	if call == nil {
		return false
	}
	d, known := s.constInt(call.Args[0])
	return !known || d > 0
}

// callsSleeper reports whether e calls a test helper that does nothing but sleep.
func (s *survey) callsSleeper(e ast.Expr) bool {
	call, ok := e.(*ast.CallExpr)
	if !ok {
		return false
	}
	fn, ok := s.body(call.Fun)
	if !ok || !s.inTestFile(fn.Node().Pos()) {
		return false
	}
	for _, block := range each[*ast.BlockStmt](fn) {
		if len(block.List) != 1 {
			return false
		}
		stmt, ok := block.List[0].(*ast.ExprStmt)
		return ok && s.sleeps(stmt.X)
	}
	return false
}

func (s *survey) waitsForSomething(sleep, fn cursor) bool {
	if is[*ast.CommClause](sleep.Parent().Node()) && sleep.Parent().Node().(*ast.CommClause).Comm == sleep.Node() {
		return false // one case of a select: a timeout
	}
	span := fn
	for loop := range sleep.Enclosing((*ast.ForStmt)(nil), (*ast.RangeStmt)(nil)) {
		if !fn.Contains(loop) {
			break
		}
		if s.polls(loop) {
			return false
		}
		span = loop
		break
	}
	pos := sleep.Node().Pos()
	if s.isTestBody(fn) {
		for c, call := range each[*ast.CallExpr](span) {
			if owner, _ := innermost(c); call.Pos() > pos && s.asserts(call) && (owner == fn || s.isTestBody(owner)) {
				return true
			}
		}
	}
	// A helper that starts a goroutine, then gives it time to get going.
	return span == fn && declName(fn) != "" && fn.Node().(*ast.FuncDecl).Recv == nil && !s.takes(fn, "testing.B") &&
		!isEntryPoint(declName(fn)) &&
		(contains(fn.Node(), func(g *ast.GoStmt) bool { return g.End() < pos }) ||
			contains(fn.Node(), func(call *ast.CallExpr) bool { return call.End() < pos && startsGoroutine(s.callee(call)) }))
}

// polls reports whether a loop ends on a condition, rather than after a set number of turns.
func (s *survey) polls(loop cursor) bool {
	if n, ok := loop.Node().(*ast.ForStmt); ok {
		cond, compares := n.Cond.(*ast.BinaryExpr)
		if n.Post == nil || !compares || cond.Op == token.LAND || cond.Op == token.LOR {
			return true
		}
	}
	if n, ok := loop.Node().(*ast.RangeStmt); ok && is[*types.Chan](s.info.TypeOf(n.X).Underlying()) {
		return true
	}
	owner, _ := innermost(loop)
	for exit := range loop.Preorder((*ast.BranchStmt)(nil), (*ast.ReturnStmt)(nil)) {
		branch, _ := exit.Node().(*ast.BranchStmt)
		if fn, _ := innermost(exit); fn == owner && (branch == nil || branch.Tok == token.BREAK || branch.Tok == token.GOTO) {
			return true
		}
	}
	return false
}
