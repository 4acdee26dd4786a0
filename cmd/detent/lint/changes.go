package lint

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

type stateKind int

const (
	envState stateKind = iota
	dirState
	varState
)

// A state is something that outlives a test: an environment variable, the working directory or a package variable.
type state struct {
	kind     stateKind
	name     string // of the environment variable; empty if it is not a constant
	variable types.Object
}

func (a state) overlaps(b state) bool {
	return a.kind == b.kind && a.variable == b.variable && (a.name == b.name || a.name == "" || b.name == "")
}

// A change is a call or an assignment that alters a state.
type change struct {
	state
	at     cursor
	target ast.Expr // the variable, or the part of it, that changes
	value  ast.Expr // nil if the result depends on what was there, as with x++ and delete
	undoes bool     // it is taken to put things back, as os.Unsetenv and t.Setenv are
	unsets bool     // it removes environment variables
}

type changes struct {
	all     []change
	byFunc  map[cursor][]change       // by outermost function
	users   map[types.Object][]cursor // the outermost functions that refer to a function or package variable
	initial map[types.Object]ast.Expr // of this package's variables; nil for the zero value
}

func (s *survey) allChanges() *changes {
	if s.changes != nil {
		return s.changes
	}
	all := &changes{byFunc: map[cursor][]change{}, users: map[types.Object][]cursor{}, initial: map[types.Object]ast.Expr{}}
	s.changes = all
	add := func(ch change) {
		if fn, ok := outermost(ch.at); ok {
			all.all = append(all.all, ch)
			all.byFunc[fn] = append(all.byFunc[fn], ch)
		}
	}
	for c, call := range each[*ast.CallExpr](s.root) {
		if ch, ok := s.changeByCall(call); ok {
			ch.at = c
			add(ch)
		}
	}
	for c, a := range s.assignments(s.root) {
		switch v := s.packageVarUnder(a.target); {
		case v == nil:
		case is[*ast.ValueSpec](c.Node()):
			all.initial[v] = a.value
		default:
			add(change{state: state{kind: varState, variable: v}, at: c, target: a.target, value: a.value})
		}
	}
	for c, id := range each[*ast.Ident](s.root) {
		if obj := s.info.Uses[id]; isPackageVar(obj) || is[*types.Func](obj) && obj.Pkg() == s.pkg {
			if fn, ok := outermost(c); ok {
				all.users[obj] = append(all.users[obj], fn)
			}
		}
	}
	for obj, users := range all.users {
		all.users[obj] = slices.Compact(users)
	}
	return all
}

func (s *survey) changeByCall(call *ast.CallExpr) (ch change, ok bool) {
	name := s.calleeName(call)
	switch name {
	case "os.Setenv", "os.Unsetenv", "syscall.Setenv", "syscall.Unsetenv", "testing.T.Setenv", "testing.TB.Setenv":
		ch.name, _ = s.constString(call.Args[0])
		ch.value, ch.unsets = call.Args[len(call.Args)-1], strings.HasSuffix(name, ".Unsetenv")
	case "os.Clearenv":
		ch.unsets = true
	case "os.Chdir", "testing.T.Chdir", "testing.TB.Chdir":
		ch.kind, ch.value = dirState, call.Args[0]
	case "delete", "clear":
		ch.kind, ch.variable, ch.target = varState, s.packageVarUnder(call.Args[0]), call.Args[0]
		ch.undoes = name == "clear"
		return ch, ch.variable != nil
	default:
		return ch, false
	}
	ch.undoes = name != "os.Setenv" && name != "os.Chdir"
	return ch, true
}

// packageVarUnder returns the package variable that e is, or is a part of.
func (s *survey) packageVarUnder(e ast.Expr) types.Object {
	if obj := s.object(e); isPackageVar(obj) && obj.Name() != "_" {
		return obj
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.SelectorExpr:
		return s.packageVarUnder(e.X)
	case *ast.IndexExpr:
		return s.packageVarUnder(e.X)
	case *ast.StarExpr:
		return s.packageVarUnder(e.X)
	}
	return nil
}

// lasting returns the changes of a kind that tests make and nothing puts back.
func (s *survey) lasting(kind stateKind) (found []change) {
	for _, ch := range s.allChanges().all {
		if ch.kind != kind || !s.inTestFile(ch.at.Node().Pos()) || ch.undoes && !s.unsetsAlone(ch) ||
			s.runsAtEnd(ch.at) || s.resets(ch) || s.offsets(ch) {
			continue
		}
		inner, _ := innermost(ch.at)
		outer, _ := outermost(ch.at)
		if (inner == outer || s.isTestBody(inner)) && s.outlivesTest(ch, outer, map[cursor]bool{}) {
			found = append(found, ch)
		}
	}
	return found
}

// unsetsAlone reports whether a test removes what it was given, by the environment or at
// start-up, rather than what it or another test has left behind.
func (s *survey) unsetsAlone(ch change) bool {
	test, _ := outermost(ch.at)
	if !ch.unsets || !strings.HasPrefix(declName(test), "Test") {
		return false
	}
	if slices.ContainsFunc(s.changes.all, func(other change) bool {
		fn, _ := outermost(other.at)
		return other.overlaps(ch.state) && !other.undoes && declName(fn) != "init" && !s.takes(fn, "testing.M")
	}) {
		return false
	}
	// As a test's last step, it may tidy up after the code of another package.
	var before, after bool
	for _, call := range each[*ast.CallExpr](test) {
		if _, isChange := s.changeByCall(call); !isChange {
			before, after = before || call.End() < ch.at.Node().Pos(), after || call.Pos() > ch.at.Node().End()
		}
	}
	return after || !before
}

// offsets reports whether ch is a step, such as x-- or delete, that may cancel another change that its function makes or calls for.
func (s *survey) offsets(ch change) bool {
	outer, _ := outermost(ch.at)
	return ch.value == nil && slices.ContainsFunc(s.reach(outer), func(fn cursor) bool {
		return slices.ContainsFunc(s.changes.byFunc[fn], func(other change) bool { return other.at != ch.at && other.overlaps(ch.state) })
	})
}

// outlivesTest reports whether fn is a test, or is used by one, and nothing on the way restores the state.
func (s *survey) outlivesTest(ch change, fn cursor, seen map[cursor]bool) bool {
	decl, ok := fn.Node().(*ast.FuncDecl)
	if !ok || seen[fn] || s.takes(fn, "testing.M") || s.restores(fn, ch) {
		return false
	}
	seen[fn] = true
	if decl.Recv != nil {
		return s.isTestBody(fn) && !s.suiteRestores(decl, ch)
	}
	if strings.HasPrefix(decl.Name.Name, "Test") {
		// A test that runs only as a child process has that process to itself.
		return !s.calls(decl, "os.Exit")
	}
	return slices.ContainsFunc(s.changes.users[s.info.Defs[decl.Name]], func(user cursor) bool {
		return s.outlivesTest(ch, user, seen)
	})
}

// suiteRestores reports whether a set-up or tear-down method beside this one looks after the state.
func (s *survey) suiteRestores(method *ast.FuncDecl, ch change) bool {
	suite := typeName(s.info.TypeOf(method.Recv.List[0].Type))
	for fn, others := range s.changes.byFunc {
		decl, ok := fn.Node().(*ast.FuncDecl)
		if ok && decl.Recv != nil && !isEntryPoint(decl.Name.Name) && typeName(s.info.TypeOf(decl.Recv.List[0].Type)) == suite &&
			slices.ContainsFunc(others, func(other change) bool { return other.overlaps(ch.state) }) {
			return true
		}
	}
	return false
}

// restores reports whether fn puts back what ch altered, or may.
func (s *survey) restores(fn cursor, ch change) bool {
	own := s.changes.byFunc[fn]
	for i, other := range own {
		if !other.overlaps(ch.state) {
			continue
		}
		again := slices.ContainsFunc(own[:i], func(earlier change) bool { return earlier.overlaps(ch.state) })
		if s.runsAtEnd(other.at) || s.restoresItself(other) || again && (other.undoes || other.value == nil || s.resets(other) || s.holdsOldValue(other)) {
			return true
		}
	}
	for c, id := range each[*ast.Ident](fn) {
		obj := s.info.Uses[id]
		if obj == nil || !is[*types.Signature](obj.Type().Underlying()) {
			continue
		}
		body, known := s.body(id)
		if !known {
			// A function that was handed to the test, or one from the variable's own package, may be its reset.
			opaque := is[*types.Var](obj) && typeName(obj.Type()) != "context.CancelFunc" ||
				ch.variable != nil && obj.Pkg() == ch.variable.Pkg() && obj.Pkg() != s.pkg && strings.Contains(obj.Name(), "Reset")
			if opaque && s.runsAtEnd(c) {
				return true
			}
			continue
		}
		later := s.runsAtEnd(c) || id.Pos() > ch.at.Node().Pos() && fn.Contains(ch.at)
		for _, helper := range s.reach(body) {
			for _, other := range s.changes.byFunc[helper] {
				if other.at != ch.at && other.overlaps(ch.state) && (later || s.runsAtEnd(other.at) || s.restoresItself(other)) {
					return true
				}
			}
		}
	}
	return false
}

func (s *survey) restoresItself(ch change) bool {
	call, ok := ch.at.Node().(*ast.CallExpr)
	return ok && pkgPath(s.callee(call)) == "testing"
}

// runsAtEnd reports whether c is deferred, given to Cleanup, or in a function that is kept for later.
func (s *survey) runsAtEnd(c cursor) bool {
	for c := range c.Enclosing() {
		switch n := c.Node().(type) {
		case *ast.DeferStmt:
			return true
		case *ast.CallExpr:
			if callee := s.callee(n); callee != nil && slices.Contains([]string{"Cleanup", "DeferCleanup", "AfterEach"}, callee.Name()) {
				return true
			}
		case *ast.FuncLit:
			if parent := c.Parent().Node(); n.Type.Params.NumFields() == 0 && (is[*ast.ReturnStmt](parent) || is[*ast.AssignStmt](parent)) {
				return true
			}
		}
	}
	return false
}

// holdsOldValue reports whether the change's value may have been saved beforehand.
func (s *survey) holdsOldValue(ch change) bool {
	if ch.value == nil || s.constant(ch.value) != nil {
		return false
	}
	if ch.kind == varState {
		return true
	}
	value := s.resolve(ch.value)
	return is[*ast.Ident](value) || s.calls(value, "os.Getenv", "os.LookupEnv", "os.Getwd")
}

// resets reports whether the change gives a state the value that it starts with, or had before.
func (s *survey) resets(ch change) bool {
	if ch.value == nil {
		return false
	}
	if fn, _ := outermost(ch.at); strings.HasPrefix(strings.ToLower(declName(fn)), "reset") {
		return true
	}
	if saved := s.resolve(ch.value); ch.target != nil && types.ExprString(saved) == types.ExprString(ch.target) {
		return true
	}
	initial, declared := s.changes.initial[ch.variable]
	if initial != nil && s.object(ch.target) == ch.variable {
		if a, b := s.constant(initial), s.constant(ch.value); a != nil && b != nil {
			return a.ExactString() == b.ExactString()
		}
		return types.ExprString(initial) == types.ExprString(ch.value)
	}
	value := s.info.Types[ch.value]
	if value.Value == nil {
		return value.IsNil()
	}
	switch value.Value.Kind() {
	case constant.String:
		return constant.StringVal(value.Value) == ""
	case constant.Bool:
		return declared && !constant.BoolVal(value.Value)
	default:
		return declared && constant.Compare(value.Value, token.EQL, constant.MakeInt64(0))
	}
}
