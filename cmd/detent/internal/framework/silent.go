package framework

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"strings"
)

// A SourceIndex tells which tests can fail without output. t.Fail and t.FailNow
// print nothing until the test ends, so after a crash only the source shows
// whether an unfinished test may have called them.
//
// It resolves references by name alone, and so errs towards "may fail". The
// zero value is an empty index.
type SourceIndex struct {
	declarations map[string][]declaration
}

// A declaration is a package-level function, method, variable or constant.
type declaration struct {
	references   []string
	callsFail    bool
	startsPaused bool // its first statement calls Parallel
}

// IndexSources indexes those of the Go files at paths that can use a testing.T.
// It skips files that cannot be read.
func IndexSources(paths []string) SourceIndex {
	index := SourceIndex{make(map[string][]declaration)}
	for _, path := range paths {
		source, _ := os.ReadFile(path)
		isTestFile := strings.HasSuffix(path, "_test.go")
		if !isTestFile && !bytes.Contains(source, []byte(`"testing"`)) && !bytes.Contains(source, []byte(".Fail()")) {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, source, parser.SkipObjectResolution)
		if err != nil {
			continue
		}
		ast.Inspect(file, func(node ast.Node) bool {
			names := listDeclaredNames(node)
			for _, name := range names {
				index.declarations[name] = append(index.declarations[name], parseDeclaration(node, isTestFile))
			}
			return names == nil
		})
	}
	return index
}

// listDeclaredNames returns the names through which node is reached. For a
// method that includes its receiver's type, as suites are run by reflection.
func listDeclaredNames(node ast.Node) (names []string) {
	switch node := node.(type) {
	case *ast.FuncDecl:
		names = []string{node.Name.Name}
		if node.Recv != nil && len(node.Recv.List) > 0 {
			names = append(names, listIdentifiers(node.Recv.List[0].Type)...)
		}
	case *ast.ValueSpec:
		for _, name := range node.Names {
			names = append(names, name.Name)
		}
	}
	return names
}

func listIdentifiers(root ast.Node) (names []string) {
	for node := range ast.Preorder(root) {
		if ident, ok := node.(*ast.Ident); ok && ident.Name != "_" {
			names = append(names, ident.Name)
		}
	}
	return names
}

func parseDeclaration(root ast.Node, isTestFile bool) declaration {
	d := declaration{references: listIdentifiers(root)}
	for node := range ast.Preorder(root) {
		// Assertion libraries call FailNow only after Errorf, which does print.
		method := getCalledMethod(node)
		d.callsFail = d.callsFail || method == "Fail" || method == "FailNow" && isTestFile
	}
	if f, ok := root.(*ast.FuncDecl); ok && f.Body != nil {
		d.startsPaused = startsWithParallel(f.Body)
	}
	return d
}

// getCalledMethod returns M if node is a call x.M() without arguments, else "".
func getCalledMethod(node ast.Node) string {
	if call, ok := node.(*ast.CallExpr); ok && len(call.Args) == 0 {
		if selector, ok := call.Fun.(*ast.SelectorExpr); ok {
			return selector.Sel.Name
		}
	}
	return ""
}

// MayFailSilently reports whether a top-level test may have called t.Fail or
// t.FailNow. paused says that it has run only as far as t.Parallel.
func (x SourceIndex) MayFailSilently(test string, paused bool) bool {
	seen := map[string]bool{test: true}
	for queue := []string{test}; len(queue) > 0; queue = queue[1:] {
		for _, d := range x.declarations[queue[0]] {
			if paused && d.startsPaused && queue[0] == test {
				continue
			}
			if d.callsFail {
				return true
			}
			for _, name := range d.references {
				if !seen[name] {
					seen[name] = true
					queue = append(queue, name)
				}
			}
		}
	}
	return false
}

// refersTo reports whether a declaration mentions a name that matches, itself or through other declarations.
func (x SourceIndex) refersTo(declared string, matches func(name string) bool) bool {
	seen := map[string]bool{declared: true}
	for queue := []string{declared}; len(queue) > 0; queue = queue[1:] {
		for _, d := range x.declarations[queue[0]] {
			for _, name := range d.references {
				if matches(name) {
					return true
				}
				if !seen[name] {
					seen[name] = true
					queue = append(queue, name)
				}
			}
		}
	}
	return false
}
