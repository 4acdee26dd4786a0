package diagnose

import (
	"go/ast"

	"github.com/detent/detent/cmd/detent/internal/trace"
)

// findStartupVariables returns the environment variables that the package's source says its
// initialization reads. That is over before the log of what a test reads begins.
func (s *source) findStartupVariables() (names []string) {
	var queue []ast.Node
	for _, decl := range s.functions["init"] {
		queue = append(queue, decl)
	}
	for _, spec := range s.variables {
		for _, value := range spec.Values {
			if _, later := value.(*ast.FuncLit); !later {
				queue = append(queue, value)
			}
		}
	}
	for called := make(map[string]bool); len(queue) > 0; queue = queue[1:] {
		for node := range ast.Preorder(queue[0]) {
			name := calleeName(node)
			if call, ok := node.(*ast.CallExpr); ok && (name == "Getenv" || name == "LookupEnv") && len(call.Args) == 1 {
				names = trace.AppendUnique(names, unquote(call.Args[0]))
			}
			if !called[name] {
				called[name] = true
				for _, decl := range s.functions[name] {
					queue = append(queue, decl)
				}
			}
		}
	}
	return names
}
