package framework

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"
)

// findSuiteType returns T if expr is T{}, &T{} or new(T) and T has test methods, as
// the runners of testify and grpctest take. Otherwise it returns "".
func (x *SubtestIndex) findSuiteType(expr ast.Expr) (name string) {
	switch expr := expr.(type) {
	case *ast.UnaryExpr:
		return x.findSuiteType(expr.X)
	case *ast.CompositeLit:
		name = getName(expr.Type)
	case *ast.CallExpr:
		if getName(expr.Fun) == "new" && len(expr.Args) == 1 {
			name = getName(expr.Args[0])
		}
	}
	if !slices.ContainsFunc(x.methods[name], isTestMethod) {
		return ""
	}
	return name
}

func isTestMethod(f *ast.FuncDecl) bool { return strings.HasPrefix(f.Name.Name, "Test") }

// analyzeSuite returns the names of the subtests that runner makes of a type's methods.
// They are independent if each gets all of the type's fields anew, and no variable of the
// package can carry state between them.
func (x *SubtestIndex) analyzeSuite(runner, suiteType string) (names []string, independent bool) {
	isGRPCTest := strings.HasSuffix(runner, ".RunSubTests")
	trimsPrefix, independent := isGRPCTest, isGRPCTest || strings.HasSuffix(runner, ".Run") || x.functions[runner] != nil
	for _, f := range x.functions[runner] {
		trimsPrefix = slices.ContainsFunc(listIdentifiers(f), func(name string) bool { return name == "TrimPrefix" || name == "CutPrefix" })
	}
	resetFields := map[string]bool{"suite.Suite": true, "grpctest.Tester": true}
	for _, method := range x.methods[suiteType] {
		// A runner could pass state in any parameter beside the testing.T.
		independent = independent && (!isTestMethod(method) || method.Type.Params.NumFields() < 2)
		switch name := method.Name.Name; {
		case isTestMethod(method) && trimsPrefix:
			names = append(names, strings.TrimPrefix(name, "Test"))
		case isTestMethod(method):
			names = append(names, name)
		case name == "SetupTest" || name == "BeforeTest" || name == "Setup":
			addAssignedFields(resetFields, method)
		}
	}
	for _, spec := range x.types[suiteType] {
		fields, ok := spec.Type.(*ast.StructType)
		independent = independent && ok && !slices.ContainsFunc(fields.Fields.List, func(field *ast.Field) bool {
			return len(field.Names) == 0 && !resetFields[getName(field.Type)] ||
				slices.ContainsFunc(field.Names, func(name *ast.Ident) bool { return !resetFields[name.Name] })
		})
	}
	// grpctest's methods are top-level tests in all but name: it adds only a leak check to each.
	if independent && !isGRPCTest {
		for node := range x.iterateReachable(ast.NewIdent(suiteType)) {
			if ident, ok := node.(*ast.Ident); ok && x.isMutableVariable(ident.Name) {
				return names, false
			}
		}
	}
	return names, independent
}

// addAssignedFields adds the fields that method always sets, to a value that does not derive from their last.
func addAssignedFields(fields map[string]bool, method *ast.FuncDecl) {
	if method.Body == nil || len(method.Recv.List[0].Names) == 0 {
		return
	}
	prefix := method.Recv.List[0].Names[0].Name + "."
	for _, statement := range method.Body.List {
		assignment, ok := statement.(*ast.AssignStmt)
		if !ok || assignment.Tok != token.ASSIGN {
			continue
		}
		for _, target := range assignment.Lhs {
			mentionCount := 0
			for node := range ast.Preorder(assignment) {
				if selector, ok := node.(*ast.SelectorExpr); ok && getName(selector) == getName(target) {
					mentionCount++
				}
			}
			if field, ok := strings.CutPrefix(getName(target), prefix); ok && mentionCount == 1 {
				fields[field] = true
			}
		}
	}
}
