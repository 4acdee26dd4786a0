package lint

import (
	"go/ast"
	"go/types"
	"go/version"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

func checkSetenv(p *pass) {
	for _, ch := range p.lasting(envState) {
		call := ch.at.Node().(*ast.CallExpr)
		if len(call.Args) == 0 {
			p.reportf(call, "the environment stays empty for every later test; save os.Environ and put it back in t.Cleanup")
			continue
		}
		if name := types.ExprString(call.Args[0]); ch.unsets {
			p.reportf(call, `%s stays unset for every later test; call t.Setenv(%[1]s, "") first, which puts it back`, name)
		} else {
			p.report(call, p.useT(ch.at, "Setenv", "go1.17"), name+" stays set for every later test; use t.Setenv")
		}
	}
}

func checkChdir(p *pass) {
	for _, ch := range p.lasting(dirState) {
		p.report(ch.at.Node(), p.useT(ch.at, "Chdir", "go1.24"),
			"every later test starts in this directory; use t.Chdir")
	}
}

// useT rewrites a call into package os as the method of t with the same name, where that is safe.
// Those methods panic in a parallel test, so it must be plain that this is not one.
func (s *survey) useT(c cursor, method, since string) []analysis.TextEdit {
	t, ok := s.tAt(c)
	outer, _ := outermost(c)
	if !ok || !strings.HasPrefix(declName(outer), "Test") || !s.goAtLeast(c, since) || s.mayBeParallel(outer) {
		return nil
	}
	call := c.Node().(*ast.CallExpr)
	if !is[*types.Func](s.object(call.Fun)) {
		return nil // the variable that holds the function might be left unused
	}
	edit := analysis.TextEdit{Pos: call.Pos(), End: call.Lparen, NewText: []byte(t + "." + method)}
	switch stmt := c.Parent().Node().(type) {
	case *ast.ExprStmt:
		return []analysis.TextEdit{edit}
	case *ast.AssignStmt:
		if len(stmt.Lhs) != 1 {
			return nil
		}
		if types.ExprString(stmt.Lhs[0]) == "_" {
			edit.Pos = stmt.Pos()
			return []analysis.TextEdit{edit}
		}
		// if err := os.Chdir(dir); err != nil { t.Fatal(err) }
		guard, ok := c.Parent().Parent().Node().(*ast.IfStmt)
		if ok && guard.Else == nil && len(guard.Body.List) == 1 && s.onlyReports(guard.Body.List[0], stmt.Lhs[0]) &&
			types.ExprString(guard.Cond) == types.ExprString(stmt.Lhs[0])+" != nil" &&
			is[*ast.BlockStmt](c.Parent().Parent().Parent().Node()) {
			edit.Pos = guard.Pos()
			return []analysis.TextEdit{edit, {Pos: call.End(), End: guard.End()}}
		}
	}
	return nil
}

// onlyReports reports whether stmt fails the test, with no operands but err and literals.
func (s *survey) onlyReports(stmt ast.Stmt, err ast.Expr) bool {
	return is[*ast.ExprStmt](stmt) && contains(stmt, func(call *ast.CallExpr) bool {
		return pkgPath(s.callee(call)) == "testing" && s.fails(call) && !slices.ContainsFunc(call.Args, func(arg ast.Expr) bool {
			return !is[*ast.BasicLit](arg) && s.object(arg) != s.object(err)
		})
	})
}

func (s *survey) goAtLeast(c cursor, since string) bool {
	v := s.info.FileVersions[s.fileAt(c.Node().Pos())]
	return v == "" || version.Compare(v, since) >= 0
}

func (s *survey) mayBeParallel(test cursor) bool {
	if decl := test.Node().(*ast.FuncDecl); len(s.changes.users[s.info.Defs[decl.Name]]) > 0 {
		return true
	}
	return slices.ContainsFunc(s.reach(test), func(fn cursor) bool {
		return contains(fn.Node(), func(call *ast.CallExpr) bool {
			callee := s.callee(call)
			if callee == nil {
				return false
			}
			// Only a *testing.T can be made parallel, and what another package does with one is not seen.
			f, isFunc := callee.(*types.Func)
			return callee.Name() == "Parallel" || isFunc && f.Pkg() != s.pkg && fullName(f) != "detent.Run" &&
				slices.ContainsFunc(slices.Collect(f.Signature().Params().Variables()), func(v *types.Var) bool {
					return typeName(v.Type()) == "testing.T"
				})
		})
	})
}

func checkGlobal(p *pass) {
	type place struct {
		fn       cursor
		variable types.Object
	}
	reported := map[place]bool{}
	for _, ch := range p.lasting(varState) {
		fn, _ := outermost(ch.at)
		if reported[place{fn, ch.variable}] {
			continue
		}
		victim := "later tests"
		if ch.variable.Pkg() == p.pkg {
			if victim = p.testThatReads(ch.variable); victim == "" {
				continue
			}
		}
		reported[place{fn, ch.variable}] = true
		p.reportf(ch.at.Node(), "%s is never restored, so what %s will see depends on the order of tests; "+
			"save the old value and put it back in t.Cleanup", types.ExprString(ch.target), victim)
	}
}

// testThatReads names a test that reaches v but never sets it. A setting of the production
// code that just one test changes is a trap for the next test that is written.
func (s *survey) testThatReads(v types.Object) string {
	var writers []cursor
	for _, ch := range s.changes.all {
		if ch.variable == v && !ch.undoes && s.inTestFile(ch.at.Node().Pos()) {
			fn, _ := outermost(ch.at)
			writers = append(writers, fn)
		}
	}
	setters := s.withUsers(writers)
	for _, reader := range s.withUsers(s.changes.users[v]) {
		if name := declName(reader); strings.HasPrefix(name, "Test") && s.isTestBody(reader) && !slices.Contains(setters, reader) {
			return name
		}
	}
	if len(slices.Compact(writers)) == 1 && len(setters) == 1 && !s.inTestFile(v.Pos()) {
		return "later tests"
	}
	return ""
}

// withUsers adds the functions that refer to these, however indirectly.
func (s *survey) withUsers(fns []cursor) (found []cursor) {
	seen := map[cursor]bool{}
	for queue := slices.Clone(fns); len(queue) > 0; queue = queue[1:] {
		if decl, ok := queue[0].Node().(*ast.FuncDecl); ok && !seen[queue[0]] {
			seen[queue[0]] = true
			found = append(found, queue[0])
			queue = append(queue, s.changes.users[s.info.Defs[decl.Name]]...)
		}
	}
	return found
}
