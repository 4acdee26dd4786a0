package lint

import (
	"go/ast"
	"go/types"
	"path"
	"slices"
	"strings"
)

var testTypes = []string{"testing.T", "testing.TB", "detent.T"}

// takes reports whether a function has a parameter of one of the named types.
func (s *survey) takes(fn cursor, names ...string) bool {
	return s.parameter(fn, names...) != nil
}

func (s *survey) parameter(fn cursor, names ...string) *ast.Field {
	for _, field := range signature(fn).Params.List {
		if slices.Contains(names, typeName(s.info.TypeOf(field.Type))) {
			return field
		}
	}
	return nil
}

// isTestBody reports whether a function runs as a step of a test. The others are goroutines,
// handlers and fakes, which play the part of the world.
func (s *survey) isTestBody(fn cursor) bool {
	if decl, ok := fn.Node().(*ast.FuncDecl); ok {
		return s.takes(fn, testTypes...) || decl.Recv != nil && strings.HasPrefix(decl.Name.Name, "Test")
	}
	call, isCall := fn.Parent().Node().(*ast.CallExpr)
	if isCall && is[*ast.GoStmt](fn.Parent().Parent().Node()) {
		return false
	}
	if s.takes(fn, testTypes...) {
		return true
	}
	if !isCall {
		return false
	}
	callee := s.callee(call)
	return isFramework(callee) && slices.Contains([]string{"Run", "It", "Specify", "Convey"}, callee.Name())
}

// isFramework reports whether obj belongs to a well-known library of assertions or suites.
func isFramework(obj types.Object) bool {
	for element := range strings.SplitSeq(pkgPath(obj), "/") {
		switch element {
		case "testify", "gomega", "ginkgo", "quicktest", "goconvey", "gotest.tools", "check.v1":
			return true
		}
	}
	return false
}

// fails reports whether the call marks a test as failed.
func (s *survey) fails(call *ast.CallExpr) bool {
	callee := s.callee(call)
	if pkgPath(callee) != "testing" && !isFramework(callee) {
		return false
	}
	return slices.Contains([]string{"Error", "Fatal", "Fail", "FailNow"}, strings.TrimSuffix(callee.Name(), "f")) &&
		(pkgPath(callee) == "testing" || strings.HasPrefix(callee.Name(), "Fail"))
}

// asserts reports whether the call can fail a test.
func (s *survey) asserts(call *ast.CallExpr) bool {
	return s.fails(call) || isFramework(s.callee(call)) || slices.ContainsFunc(call.Args, func(arg ast.Expr) bool {
		return slices.Contains(testTypes, typeName(s.info.TypeOf(arg)))
	})
}

// assertion takes apart a call in testify's style, as a function or as a method:
// assert.Lessf(t, a, b, "why") is "Less" with a and b first.
func (s *survey) assertion(call *ast.CallExpr) (verb string, operands []ast.Expr) {
	fn, ok := s.callee(call).(*types.Func)
	if !ok || !slices.Contains([]string{"assert", "require"}, path.Base(pkgPath(fn))) || len(call.Args) == 0 {
		return "", nil
	}
	if operands = call.Args; fn.Signature().Recv() == nil {
		operands = operands[1:]
	}
	return strings.TrimSuffix(fn.Name(), "f"), operands
}

// tAt returns the name of the running test's t, if the code at c runs as a step of that test and can use it.
func (s *survey) tAt(c cursor) (string, bool) {
	fn, ok := innermost(c)
	if !ok || !s.isTestBody(fn) {
		return "", false
	}
	field := s.parameter(fn, testTypes...)
	if field == nil || len(field.Names) != 1 {
		return "", false
	}
	name, pos := field.Names[0], c.Node().Pos()
	_, visible := s.pkg.Scope().Innermost(pos).LookupParent(name.Name, pos)
	return name.Name, visible != nil && visible == s.info.Defs[name]
}

// isEntryPoint reports whether go test itself calls a function of this name.
func isEntryPoint(name string) bool {
	return name == "init" || slices.ContainsFunc([]string{"Test", "Benchmark", "Example", "Fuzz"}, func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
}
