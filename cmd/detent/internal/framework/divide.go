package framework

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

// A SubtestIndex tells from one package's source which top-level tests have subtests that
// are independent of each other, so that any subset of them can run alone.
//
// It resolves references by name alone. What it does not understand counts as dependent.
type SubtestIndex struct {
	importPath string
	functions  map[string][]*ast.FuncDecl // without methods
	methods    map[string][]*ast.FuncDecl // by the name of the receiver's type
	types      map[string][]*ast.TypeSpec
	variables  map[string][]ast.Expr // the initial values; nil for the zero value
	// imports holds the paths that each name is imported from, in any file.
	imports map[string][]string
	usage   usage
}

// IndexSubtests indexes the Go files of a package and its tests. It skips files that cannot be parsed.
func IndexSubtests(importPath string, paths []string) *SubtestIndex {
	x := &SubtestIndex{
		importPath: importPath,
		functions:  map[string][]*ast.FuncDecl{}, methods: map[string][]*ast.FuncDecl{}, types: map[string][]*ast.TypeSpec{},
		variables: map[string][]ast.Expr{}, imports: map[string][]string{}, usage: newUsage(),
	}
	for _, path := range paths {
		source, _ := os.ReadFile(path)
		if file, err := parser.ParseFile(token.NewFileSet(), path, source, parser.SkipObjectResolution); err == nil {
			x.addFile(file)
		}
	}
	return x
}

var majorVersion = lazyregexp.MustCompile(`[/.]v\d+$`)

func (x *SubtestIndex) addFile(file *ast.File) {
	x.usage.add(file)
	for _, spec := range file.Imports {
		path := strings.Trim(spec.Path.Value, "\"`")
		unversioned := majorVersion.ReplaceAllString(path, "")
		name := unversioned[strings.LastIndexAny(unversioned, "/-")+1:]
		if spec.Name != nil {
			name = spec.Name.Name
		}
		x.imports[name] = append(x.imports[name], path)
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Recv == nil {
				x.functions[node.Name.Name] = append(x.functions[node.Name.Name], node)
			} else if names := listIdentifiers(node.Recv.List[0].Type); len(names) > 0 {
				x.methods[names[0]] = append(x.methods[names[0]], node)
			}
		case *ast.TypeSpec:
			x.types[node.Name.Name] = append(x.types[node.Name.Name], node)
		case *ast.GenDecl:
			for name, value := range iterateVariables(node) {
				x.variables[name] = append(x.variables[name], value)
			}
			return node.Tok == token.TYPE
		}
		return node == ast.Node(file)
	})
}

// ListSubtests returns the [SubtestKey]s of those subtests of a top-level test whose names the
// source shows, sorted. The test may have others, and need not have all of these.
// independent reports whether no subtest can depend on a sibling, nor the test on them.
func (x *SubtestIndex) ListSubtests(test string) (keys []string, independent bool) {
	declarations := x.functions[test] // a package and its external tests may each have one
	independent = len(declarations) > 0 && KindOf(test) == Test
	for _, f := range declarations {
		if f.Body == nil {
			return nil, false
		}
		parent := &parentTest{index: x, usage: newUsage(), values: map[string]ast.Expr{}, subtestCounts: map[*ast.CompositeLit]int{}}
		independent = parent.analyze(f) && independent
		for _, name := range parent.names {
			if key := SubtestKey(name); key != "" {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys), independent
}

// duplicateSuffix is what package testing appends to a name that a sibling already has.
const duplicateSuffix = `(#\d+)*$`

var duplicateSuffixPattern = lazyregexp.MustCompile(duplicateSuffix)

// SubtestKey returns the part of a subtest's name, below its top-level test, by which
// [SubtestsPattern] selects it: the first level, without the number of a duplicate. The order
// that gives those numbers may differ between processes. It returns "" if there is no key.
func SubtestKey(name string) string {
	key, _, _ := strings.Cut(strings.Map(replaceSpace, name), "/")
	if strings.ContainsFunc(key, func(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError }) {
		return ""
	}
	return duplicateSuffixPattern.ReplaceAllString(key, "")
}

// SubtestsPattern returns the -run or -skip pattern for the subtests of test that have these keys.
func SubtestsPattern(test string, keys []string) string {
	quoted := make([]string, len(keys))
	for i, key := range keys {
		quoted[i] = regexp.QuoteMeta(key)
	}
	return Pattern(test) + "/^(" + strings.Join(quoted, "|") + ")" + duplicateSuffix
}
