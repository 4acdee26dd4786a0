package lintrun

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"slices"

	"golang.org/x/tools/go/ast/astutil"
)

// An edit replaces the bytes from Start up to End.
type edit struct {
	Filename   string
	Start, End int
	New        string
}

// Fix applies the findings' fixes and returns how many there were. The rest of each file, its line
// ends included, stays as it is, but for an import of os that is no longer used.
func Fix(findings []Finding) (fixed int, err error) {
	byFile := map[string][]edit{}
	for _, f := range findings {
		if f.Fixable {
			byFile[f.File] = append(byFile[f.File], f.edits...)
			fixed++
		}
	}
	for name, edits := range byFile {
		source, err := os.ReadFile(name)
		if err != nil {
			return 0, err
		}
		if source, err = dropUnusedOS(name, apply(source, edits)); err != nil {
			return 0, fmt.Errorf("%s is left as it was, as the fixes would break it: %w", name, err)
		}
		if err := os.WriteFile(name, source, 0o666); err != nil {
			return 0, err
		}
	}
	return fixed, nil
}

func apply(source []byte, edits []edit) []byte {
	slices.SortFunc(edits, func(a, b edit) int { return b.Start - a.Start })
	for _, e := range edits {
		source = slices.Replace(source, e.Start, e.End, []byte(e.New)...)
	}
	return source
}

// dropUnusedOS edits the text, where printing the tree again would reformat the file.
func dropUnusedOS(name string, source []byte) ([]byte, error) {
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, name, source, 0)
	if err != nil || astutil.UsesImport(file, "os") {
		return source, err
	}
	for _, decl := range file.Decls {
		decl, ok := decl.(*ast.GenDecl)
		if !ok || decl.Tok != token.IMPORT {
			continue
		}
		for _, spec := range decl.Specs {
			if spec.(*ast.ImportSpec).Path.Value != `"os"` {
				continue
			}
			var unused ast.Node = spec
			if !decl.Lparen.IsValid() {
				unused = decl
			}
			start, end := fset.Position(unused.Pos()).Offset, fset.Position(unused.End()).Offset
			rest := bytes.TrimLeft(source[end:], ";\r")
			return slices.Concat(bytes.TrimRight(source[:start], " \t"), bytes.TrimPrefix(rest, []byte("\n"))), nil
		}
	}
	return source, nil
}
