package framework

import (
	"go/ast"
	"go/token"
	"iter"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

// A usage records how some code uses each name.
type usage struct {
	written map[string]bool // assigned to, in whole or in part, or its address taken
	// mentions counts all uses. reads counts those that cannot change a table: a range clause, and len.
	mentions, reads map[string]int
}

func newUsage() usage { return usage{map[string]bool{}, map[string]int{}, map[string]int{}} }

func (u usage) add(root ast.Node) {
	for node := range ast.Preorder(root) {
		switch node := node.(type) {
		case *ast.Ident:
			u.mentions[node.Name]++
		case *ast.ValueSpec:
			for _, name := range node.Names {
				u.reads[name.Name]++
			}
		case *ast.AssignStmt:
			for _, target := range node.Lhs {
				if node.Tok == token.DEFINE {
					u.reads[getName(target)]++
				} else {
					u.written[findRootName(target)] = true
				}
			}
		case *ast.IncDecStmt:
			u.written[findRootName(node.X)] = true
		case *ast.UnaryExpr:
			if node.Op == token.AND {
				u.written[findRootName(node.X)] = true
			}
		case *ast.RangeStmt:
			u.reads[getName(node.X)]++
		case *ast.CallExpr:
			if getName(node.Fun) == "len" && len(node.Args) == 1 {
				u.reads[getName(node.Args[0])]++
			}
		}
	}
}

// isConstant reports whether the variable with this name and initial value never changes.
func (u usage) isConstant(name string, value ast.Expr) bool {
	_, isTable := value.(*ast.CompositeLit)
	return !u.written[name] && (isTable && u.mentions[name] == u.reads[name] || isImmutable(value))
}

// immutableCalls matches the functions whose results hold no state.
var immutableCalls = lazyregexp.MustCompile(`^(len|string|u?int\d*|float\d+|fmt\.(Sprint.*|Errorf)|errors\.New|strconv\.\w+|` +
	`strings\.(Fields|Split|Join|Repeat|To\w+)|regexp\.MustCompile|context\.(Background|TODO)|time\.Duration|flag\.[A-Z]\w+)$`)

// isImmutable reports whether value, which may be nil, refers to no new state.
// The variables that it mentions are checked where they are declared.
func isImmutable(value ast.Expr) bool {
	switch value := value.(type) {
	case *ast.BasicLit, *ast.Ident, *ast.FuncLit:
		return true
	case *ast.SelectorExpr:
		return isImmutable(value.X)
	case *ast.ParenExpr:
		return isImmutable(value.X)
	case *ast.UnaryExpr:
		return value.Op != token.AND && value.Op != token.ARROW && isImmutable(value.X)
	case *ast.BinaryExpr:
		return isImmutable(value.X) && isImmutable(value.Y)
	case *ast.CallExpr:
		return immutableCalls.MatchString(getName(value.Fun)) && areImmutable(value.Args)
	}
	return false
}

func areImmutable(values []ast.Expr) bool {
	return !slices.ContainsFunc(values, func(value ast.Expr) bool { return !isImmutable(value) })
}

// getName returns the text of an expression such as a or a.b, and "" for any other.
func getName(expr ast.Expr) string {
	switch expr := expr.(type) {
	case *ast.Ident:
		return expr.Name
	case *ast.SelectorExpr:
		if base := getName(expr.X); base != "" {
			return base + "." + expr.Sel.Name
		}
	}
	return ""
}

// findRootName returns the variable that an expression such as a.b[i] is part of.
func findRootName(expr ast.Expr) string {
	if _, isLiteral := expr.(*ast.CompositeLit); !isLiteral {
		for node := range ast.Preorder(expr) {
			if ident, ok := node.(*ast.Ident); ok {
				return ident.Name
			}
		}
	}
	return ""
}

// iterateVariables yields the variables that decl declares, with nil for an unknown or zero value.
func iterateVariables(decl *ast.GenDecl) iter.Seq2[string, ast.Expr] {
	return func(yield func(string, ast.Expr) bool) {
		for _, spec := range decl.Specs {
			spec, ok := spec.(*ast.ValueSpec)
			for i := 0; ok && decl.Tok == token.VAR && i < len(spec.Names); i++ {
				var value ast.Expr
				if len(spec.Values) == len(spec.Names) {
					value = spec.Values[i]
				}
				if spec.Names[i].Name != "_" && !yield(spec.Names[i].Name, value) {
					return
				}
			}
		}
	}
}

// iterateReachable yields the nodes of root and of the package's declarations that it refers to, directly or not.
func (x *SubtestIndex) iterateReachable(root ast.Node) iter.Seq[ast.Node] {
	return func(yield func(ast.Node) bool) {
		seen := make(map[string]bool)
		for queue := []ast.Node{root}; len(queue) > 0; queue = queue[1:] {
			for node := range ast.Preorder(queue[0]) {
				if !yield(node) {
					return
				}
				if ident, ok := node.(*ast.Ident); ok && !seen[ident.Name] {
					seen[ident.Name] = true
					queue = append(queue, x.listDeclarations(ident.Name)...)
				}
			}
		}
	}
}

func (x *SubtestIndex) listDeclarations(name string) (nodes []ast.Node) {
	for _, f := range slices.Concat(x.functions[name], x.methods[name]) {
		nodes = append(nodes, f)
	}
	for _, spec := range x.types[name] {
		nodes = append(nodes, spec)
	}
	for _, value := range x.variables[name] {
		if value != nil {
			nodes = append(nodes, value)
		}
	}
	return nodes
}

func (x *SubtestIndex) isMutableVariable(name string) bool {
	return slices.ContainsFunc(x.variables[name], func(value ast.Expr) bool { return !x.usage.isConstant(name, value) })
}

var (
	// statefulPackages matches the standard packages with which one subtest can leave something for the next.
	statefulPackages = lazyregexp.MustCompile(`^(os|io/ioutil|net|syscall|database|flag|expvar|log|mime|plugin|encoding/gob)(/|$)`)
	statelessNames   = lazyregexp.MustCompile(`^(os\.(Getenv|LookupEnv|Getpid|ReadFile|ReadDir|Open|Std(out|err)|Err\w+|File)|log\.(Print|Fatal).*|flag\.(Bool|Int|String|Duration)|(url|netip|httptest)\.\w+)$`)
	// testPackages matches the other packages that are known to keep no such state.
	testPackages = lazyregexp.MustCompile(`^(github\.com/(stretchr/testify|google/go-cmp)|gotest\.tools)/`)
)

// mayShareState reports whether the code that root reaches uses a mutable variable of the
// package, or may change files, the environment, a service or another package's variables.
func (x *SubtestIndex) mayShareState(root ast.Node) bool {
	isStateful := func(path string) bool {
		first, _, _ := strings.Cut(path, "/")
		isStandard := !strings.Contains(first, ".") && !strings.HasPrefix(x.importPath+"/", first+"/")
		return statefulPackages.MatchString(path) || !isStandard && !testPackages.MatchString(path) && path != x.importPath
	}
	for node := range x.iterateReachable(root) {
		switch node := node.(type) {
		case *ast.Ident:
			if x.isMutableVariable(node.Name) {
				return true
			}
		case *ast.SelectorExpr:
			if slices.ContainsFunc(x.imports[getName(node.X)], isStateful) && !statelessNames.MatchString(getName(node)) {
				return true
			}
		}
	}
	return slices.ContainsFunc(x.imports["."], isStateful)
}
