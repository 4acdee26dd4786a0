package engine

import (
	"fmt"
	"go/ast"
	"regexp"
	"strings"
)

// AtomicFunctions matches Go source that may call atomic.AddInt32 or its kin. The
// compiler turns those calls into instructions, which have no switch point, unless
// it is given [NoIntrinsics] for the package that they are compiled into.
var AtomicFunctions = regexp.MustCompile(`\b(Add|And|Or|Load|Store|Swap|CompareAndSwap)(Int32|Int64|Uint32|Uint64|Uintptr|Pointer)\b`)

// NoIntrinsics is the compiler flag for such a package.
const NoIntrinsics = "-d=ssa/intrinsics/off"

// wrapAtomics gives each function of sync/atomic a body with a switch point. The
// assembly behind it, which differs under -race, keeps its symbol: the linker
// knows the new function by another.
func (l *library) wrapAtomics() error {
	var wrappers strings.Builder
	wrappers.WriteString("package atomic\n\nimport (\n\t\"internal/detent/sim\"\n\t\"unsafe\"\n)\n")
	for _, name := range []string{"sync/atomic/doc.go", "sync/atomic/doc_64.go"} {
		s, err := l.source(name)
		if err != nil {
			return err
		}
		for _, decl := range s.file.Decls {
			if decl, ok := decl.(*ast.FuncDecl); ok && decl.Body == nil {
				s.insert(decl.Name.Pos(), "raw")
				wrappers.WriteString(atomicWrapper(decl, s.textOf(decl)))
			}
		}
		for _, group := range s.file.Comments {
			for _, comment := range group.List {
				if strings.HasPrefix(comment.Text, "//go:linkname") { // the wrappers' own take its place
					s.insert(comment.Pos(), "// ")
				}
			}
		}
		if len(s.edits) == 0 {
			return fmt.Errorf("%s declares no functions", name)
		}
	}
	l.added["sync/atomic/detent_functions.go"] = []byte(wrappers.String())
	return nil
}

func atomicWrapper(decl *ast.FuncDecl, signature string) string {
	var args []string
	for _, group := range decl.Type.Params.List {
		for _, name := range group.Names {
			args = append(args, name.Name)
		}
	}
	result := ""
	if decl.Type.Results != nil {
		result = "return "
	}
	return fmt.Sprintf(`
//go:linkname raw%[1]s sync/atomic.%[1]s

//go:linkname %[1]s sync/atomic.detent%[1]s
%[2]s {
	if sim.Active {
		sim.SwitchPointAs("atomic.%[1]s", unsafe.Pointer(%[3]s))
	}
	%[4]sraw%[1]s(%[5]s)
}
`, decl.Name.Name, signature, args[0], result, strings.Join(args, ", "))
}
