package lint

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const goroutineMessage = "a test cannot order or wait for this goroutine; take a dispatch.Dispatcher and call its Go"

func checkInject(p *pass) {
	if !p.mustInject() {
		return
	}
	for file := range p.root.Children() {
		if p.inTestFile(file.Node().Pos()) {
			continue
		}
		for _, stmt := range each[*ast.GoStmt](file) {
			p.reportf(stmt, goroutineMessage)
		}
		for c, id := range each[*ast.Ident](file) {
			obj := p.info.Uses[id]
			if startsGoroutine(obj) {
				p.reportf(id, goroutineMessage)
			} else if advice := ambient(obj); advice != "" && !p.isDefault(c) && !p.feedsCryptography(c) {
				p.reportf(id, "a test cannot replace %s.%s; %s", obj.Pkg().Name(), obj.Name(), advice)
			}
		}
	}
}

// startsGoroutine reports whether obj is a library function that runs its argument as a go statement would.
func startsGoroutine(obj types.Object) bool {
	switch fullName(obj) {
	case "sync.WaitGroup.Go", "context.AfterFunc", "golang.org/x/sync/errgroup.Group.Go", "golang.org/x/sync/errgroup.Group.TryGo":
		return true
	}
	return false
}

// feedsCryptography reports whether c is crypto/rand.Reader as an argument of a
// cryptographic operation, which must not be given a predictable source.
func (s *survey) feedsCryptography(c cursor) bool {
	call, ok := c.Parent().Parent().Node().(*ast.CallExpr)
	if !ok || fullName(s.used(c)) != "crypto/rand.Reader" {
		return false
	}
	from := pkgPath(s.callee(call))
	return strings.Contains(from, "crypto") && from != "crypto/rand"
}

// ambient says what to write in the place of a source of non-determinism, and is empty for anything else.
func ambient(obj types.Object) string {
	if obj == nil || obj.Pkg() == nil || obj.Parent() != obj.Pkg().Scope() {
		return ""
	}
	from, name, isFunc := obj.Pkg().Path(), obj.Name(), is[*types.Func](obj)
	switch {
	case from == "time" && slices.Contains([]string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker"}, name),
		from == "context" && (strings.HasPrefix(name, "WithTimeout") || strings.HasPrefix(name, "WithDeadline")),
		production(obj) == "clock":
		return "take a clock.Clock"
	case production(obj) == "dispatcher":
		return "take a dispatch.Dispatcher"
	case (from == "math/rand" || from == "math/rand/v2") && isFunc && !strings.HasPrefix(name, "New"), fullName(obj) == "detent/entropy.Real":
		return "take a *rand.Rand"
	case from == "crypto/rand" && name == "Text":
		return "take an entropy.IDs, or a func() string that defaults to rand.Text"
	case from == "crypto/rand" && (name == "Read" || name == "Reader"):
		return "take an io.Reader that defaults to rand.Reader"
	case isFunc && slices.Contains([]string{"uuid", "ulid", "xid", "ksuid"}, obj.Pkg().Name()) &&
		slices.Contains([]string{"New", "NewString", "NewRandom", "NewUUID", "NewV1", "NewV4", "NewV6", "NewV7", "Make"}, name) &&
		obj.Type().(*types.Signature).Params().Len() == 0:
		return "take an entropy.IDs"
	}
	return ""
}

// production returns "clock" or "dispatcher" if obj is how detent's own packages hand out a real one.
// dispatch.Main is not, as a test can replace what is behind it.
func production(obj types.Object) string {
	switch fullName(obj) {
	case "detent/clock.Real":
		return "clock"
	case "detent/dispatch.Goroutines", "detent/dispatch.NewPool", "detent/dispatch.NewLoop", "detent/dispatch.NewSet":
		return "dispatcher"
	}
	return ""
}

// isDefault reports whether c is part of the default for something that the caller can supply:
// a function, an interface or a generator that a constructor stores, or that stands in for nil.
func (s *survey) isDefault(c cursor) bool {
	outer, ok := outermost(c)
	if !ok {
		return false
	}
	name := strings.ToLower(declName(outer))
	constructs := strings.HasPrefix(name, "new") || strings.Contains(name, "default")
	for guard := range c.Enclosing((*ast.IfStmt)(nil)) {
		cond, ok := guard.Node().(*ast.IfStmt).Cond.(*ast.BinaryExpr)
		constructs = constructs || ok && cond.Op == token.EQL && s.info.Types[cond.Y].IsNil() && !s.isError(cond.X)
	}
	if !constructs {
		return false
	}
	for part := range c.Enclosing() {
		e, ok := part.Node().(ast.Expr)
		if !ok {
			continue
		}
		switch part.Parent().Node().(type) {
		case *ast.AssignStmt, *ast.KeyValueExpr, *ast.CompositeLit, *ast.ValueSpec, *ast.ReturnStmt:
			if t := s.info.TypeOf(e); t != nil && !s.isError(e) && isSeam(t) {
				return true
			}
		}
	}
	return false
}

func (s *survey) isError(e ast.Expr) bool { return typeName(s.info.TypeOf(e)) == "error" }

func isSeam(t types.Type) bool {
	name := typeName(t)
	return is[*types.Signature](t.Underlying()) || types.IsInterface(t) ||
		strings.HasPrefix(name, "math/rand") || strings.HasPrefix(name, "detent/dispatch.")
}

func (p *pass) mustInject() bool {
	if len(p.files) == 0 || p.pkg.Name() == "main" {
		return false
	}
	dir := filepath.Dir(p.fset.Position(p.files[0].Package).Filename)
	return p.settings.Injects(p.pkg.Path(), dir)
}

// Injects reports whether the inject check applies to the package with this import path and directory.
func (s Settings) Injects(importPath, dir string) bool {
	matches := func(pattern string) bool {
		name := importPath
		prefix, tree := strings.CutSuffix(pattern, "/...")
		if strings.HasPrefix(pattern, ".") {
			name, prefix = filepath.ToSlash(dir), path.Join(filepath.ToSlash(s.Dir), prefix)
		}
		return name == prefix || tree && strings.HasPrefix(name, strings.TrimSuffix(prefix, "/")+"/")
	}
	return slices.ContainsFunc(s.Inject, matches) && !slices.ContainsFunc(s.Composition, matches)
}

func validatePattern(pattern string) error {
	if prefix := strings.TrimSuffix(pattern, "/..."); prefix == "" || strings.Contains(prefix, "...") || strings.ContainsAny(prefix, `*\`) {
		return fmt.Errorf(`%q is not a package pattern; write one such as "./internal/..." or "example.com/app/core"`, pattern)
	}
	return nil
}
