package lint

import (
	"go/ast"
	"go/token"
	"slices"
	"time"
)

// A limit this long guards against a hang; load does not reach it.
const generousLimit = 10 * time.Second

// checkElapsed flags upper limits only: real time never runs short, so a lower limit cannot flake.
func checkElapsed(p *pass) {
	report := func(c cursor, at ast.Node) {
		fn, ok := innermost(c)
		if !ok || p.inBubble(c) || p.takes(fn, "testing.B") {
			return
		}
		if contains(fn.Node(), func(b *ast.BranchStmt) bool { return b.Tok == token.GOTO }) {
			return // a polling loop, written with labels
		}
		for loop := range c.Enclosing((*ast.ForStmt)(nil), (*ast.RangeStmt)(nil)) {
			if fn.Contains(loop) && p.polls(loop) {
				return // the deadline of a wait for a condition
			}
		}
		p.reportf(at, "a limit on real elapsed time fails when the machine stalls; "+
			"run the test in detent.Run and assert on t.Elapsed, which is exact")
	}
	for c, stmt := range inTests[*ast.IfStmt](p.survey) {
		failsDirectly := slices.ContainsFunc(stmt.Body.List, func(s ast.Stmt) bool {
			return is[*ast.ExprStmt](s) && contains(s, p.fails)
		})
		if failsDirectly && p.turnsWhenSlow(stmt.Cond, true) {
			report(c, stmt.Cond)
		}
	}
	for c, call := range inTests[*ast.CallExpr](p.survey) {
		if verb, operands := p.assertion(call); p.assertsPromptness(verb, operands) {
			report(c, call)
		}
	}
}

func (s *survey) assertsPromptness(verb string, operands []ast.Expr) bool {
	switch {
	case len(operands) >= 1 && (verb == "True" || verb == "False"):
		return s.turnsWhenSlow(operands[0], verb == "False")
	case len(operands) >= 2 && (verb == "Less" || verb == "LessOrEqual"):
		return s.outgrows(operands[0], operands[1])
	case len(operands) >= 2 && (verb == "Greater" || verb == "GreaterOrEqual"):
		return s.outgrows(operands[1], operands[0])
	case len(operands) >= 3 && (verb == "InDelta" || verb == "InEpsilon"):
		return s.outgrows(operands[0], operands[2]) || s.outgrows(operands[1], operands[2])
	case len(operands) >= 3 && verb == "WithinDuration":
		// A reading kept from earlier may be what a fake clock was set to.
		a, b := operands[0], operands[1]
		return s.constant(operands[2]) != nil && !s.generous(operands[2]) && (s.readsClock(a) && s.readsClock(b) || s.calls(a, "time.Now") || s.calls(b, "time.Now"))
	}
	return false
}

// turnsWhenSlow reports whether a slow machine can give cond the value to.
func (s *survey) turnsWhenSlow(cond ast.Expr, to bool) bool {
	switch cond := s.resolve(cond).(type) {
	case *ast.UnaryExpr:
		return cond.Op == token.NOT && s.turnsWhenSlow(cond.X, !to)
	case *ast.BinaryExpr:
		switch cond.Op {
		case token.LAND, token.LOR:
			return s.turnsWhenSlow(cond.X, to) || s.turnsWhenSlow(cond.Y, to)
		case token.GTR, token.GEQ:
			return to && s.outgrows(cond.X, cond.Y) || !to && s.outgrows(cond.Y, cond.X)
		case token.LSS, token.LEQ:
			return to && s.outgrows(cond.Y, cond.X) || !to && s.outgrows(cond.X, cond.Y)
		}
	case *ast.CallExpr:
		name := s.calleeName(cond)
		if name != "time.Time.After" && name != "time.Time.Before" || s.receiver(cond) == nil {
			return false
		}
		later, earlier := s.receiver(cond), cond.Args[0]
		if (name == "time.Time.After") != to {
			later, earlier = earlier, later
		}
		deadline := s.callTo(earlier, "time.Time.Add")
		if deadline == nil || s.receiver(deadline) == nil || s.callTo(later, "time.Now") == nil {
			return false
		}
		d, known := s.constInt(deadline.Args[0])
		return s.readsClock(s.receiver(deadline)) && !s.generous(deadline.Args[0]) && (!known || d > 0)
	}
	return false
}

// outgrows reports whether e is real elapsed time that a stall can push past limit.
func (s *survey) outgrows(e, limit ast.Expr) bool {
	return s.isElapsed(e) && !s.generous(limit)
}

func (s *survey) generous(limit ast.Expr) bool {
	d, known := s.constInt(limit)
	return known && time.Duration(d) >= generousLimit
}

func (s *survey) isElapsed(e ast.Expr) bool {
	switch e := s.resolve(e).(type) {
	case *ast.BinaryExpr:
		return s.isElapsed(e.X) || e.Op != token.SUB && e.Op != token.QUO && s.isElapsed(e.Y)
	case *ast.CallExpr:
		switch name, receiver := s.calleeName(e), s.receiver(e); {
		case name == "time.Since":
			return true
		case name == "time.Time.Sub":
			return receiver != nil && s.readsClock(receiver)
		case receiver != nil && typeName(s.info.TypeOf(receiver)) == "time.Duration":
			return s.isElapsed(receiver)
		case name == "math.Abs" || s.info.Types[e.Fun].IsType():
			return s.isElapsed(e.Args[0])
		}
	}
	return false
}

// readsClock reports whether e is time.Now, perhaps shifted or rounded.
func (s *survey) readsClock(e ast.Expr) bool {
	call, ok := s.resolve(e).(*ast.CallExpr)
	if !ok {
		return false
	}
	receiver := s.receiver(call)
	return s.calleeName(call) == "time.Now" ||
		receiver != nil && typeName(s.info.TypeOf(receiver)) == "time.Time" && s.readsClock(receiver)
}
