package lint

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// listenAddress returns the address that a call listens on, or nil.
func (s *survey) listenAddress(call *ast.CallExpr) ast.Expr {
	index := -1
	switch s.calleeName(call) {
	case "net/http.ListenAndServe", "net/http.ListenAndServeTLS":
		index = 0
	case "net.Listen", "net.ListenPacket", "crypto/tls.Listen", "net.ListenTCP", "net.ListenUDP":
		index = 1
	case "net.ListenConfig.Listen", "net.ListenConfig.ListenPacket":
		index = 2
	case "net/http.Server.ListenAndServe", "net/http.Server.ListenAndServeTLS":
		if receiver := s.receiver(call); receiver != nil {
			return s.field(receiver, "Addr")
		}
	}
	if index < 0 || index >= len(call.Args) {
		return nil
	}
	return call.Args[index]
}

func checkPort(p *pass) {
	for c, call := range inTests[*ast.CallExpr](p.survey) {
		address := p.listenAddress(call)
		if address == nil || p.neverRuns(c) {
			continue
		}
		if port := p.fixedPort(address); port > 0 && port <= 65535 {
			p.reportf(call, "port %d may be taken by another package's tests or another run; "+
				"listen on port 0 and ask the listener for its address", port)
		}
	}
}

// fixedPort returns the port that an address always has, or 0.
func (s *survey) fixedPort(address ast.Expr) int64 {
	if port := s.field(address, "Port"); port != nil {
		n, _ := s.constInt(port)
		return n
	}
	if call := s.callTo(address, "net.ResolveTCPAddr", "net.ResolveUDPAddr"); call != nil {
		address = call.Args[len(call.Args)-1]
	}
	_, port, _ := net.SplitHostPort(s.spell(address))
	n, _ := strconv.ParseInt(port, 10, 32)
	return n
}

// unknown stands, in what spell returns, for a part that varies.
const unknown = "\x00"

// spell returns the string that e always holds, as far as that is known. os.TempDir is "/tmp".
func (s *survey) spell(e ast.Expr) string {
	if text, ok := s.constString(e); ok {
		return text
	}
	if n, ok := s.constInt(e); ok {
		return strconv.FormatInt(n, 10)
	}
	switch e := s.resolve(e).(type) {
	case *ast.BinaryExpr:
		if e.Op == token.ADD && s.isString(e) {
			return s.spell(e.X) + s.spell(e.Y)
		}
	case *ast.CallExpr:
		parts := func() (parts []string) {
			for _, arg := range e.Args {
				parts = append(parts, s.spell(arg))
			}
			return parts
		}
		switch s.calleeName(e) {
		case "os.TempDir":
			return "/tmp"
		case "path/filepath.Join", "path.Join":
			return path.Join(parts()...)
		case "net.JoinHostPort":
			return "host:" + parts()[len(e.Args)-1]
		case "strconv.Itoa":
			return parts()[0]
		case "fmt.Sprintf":
			var operands []any
			for _, part := range parts()[1:] {
				operands = append(operands, part)
			}
			if text := fmt.Sprintf(strings.ReplaceAll(s.spell(e.Args[0]), "%d", "%s"), operands...); !strings.Contains(text, "%!") {
				return text
			}
		}
	}
	return unknown
}

func (s *survey) isString(e ast.Expr) bool {
	basic, ok := s.info.TypeOf(e).Underlying().(*types.Basic)
	return ok && basic.Info()&types.IsString != 0
}

// neverRuns reports whether c is in an example that go test only compiles.
func (s *survey) neverRuns(c cursor) bool {
	fn, ok := outermost(c)
	if !ok || !strings.HasPrefix(declName(fn), "Example") {
		return false
	}
	return !slices.ContainsFunc(s.fileAt(fn.Node().Pos()).Comments, func(group *ast.CommentGroup) bool {
		return within(group.Pos(), fn.Node()) && strings.Contains(strings.ToLower(group.Text()), "output:")
	})
}

func checkTempPath(p *pass) {
	reported := map[ast.Expr]bool{}
	for c, call := range inTests[*ast.CallExpr](p.survey) {
		name := p.createdPath(call)
		if name == nil || p.neverRuns(c) || reported[p.resolve(name)] {
			continue
		}
		text := p.spell(name)
		if strings.Contains(text, unknown) || !strings.HasPrefix(text, "/tmp/") && !strings.HasPrefix(text, "/var/tmp/") {
			continue
		}
		reported[p.resolve(name)] = true
		p.report(call, p.useTempDir(c, name, text),
			fmt.Sprintf("%s is shared with other runs and outlasts this one; put it under t.TempDir", text))
	}
}

// createdPath returns the name of the file, directory or socket that a call makes, or nil.
func (s *survey) createdPath(call *ast.CallExpr) ast.Expr {
	switch s.calleeName(call) {
	case "os.Create", "os.WriteFile", "io/ioutil.WriteFile", "os.Mkdir", "os.MkdirAll":
		return call.Args[0]
	case "os.OpenFile":
		if len(call.Args) == 3 && contains(s.resolve(call.Args[1]), func(id *ast.Ident) bool { return fullName(s.info.Uses[id]) == "os.O_CREATE" }) {
			return call.Args[0]
		}
	}
	return s.listenAddress(call)
}

// useTempDir moves a path under t.TempDir. Each call of that makes a new directory, so the fix is
// safe only where a variable holds the path and nothing else in the package spells it. A socket is
// left, as its path has a length limit.
func (s *survey) useTempDir(c cursor, name ast.Expr, text string) []analysis.TextEdit {
	value, base := s.resolve(name), path.Base(text)
	definition, _ := s.root.FindNode(value)
	t, ok := s.tAt(definition)
	outer, _ := outermost(definition)
	if !ok || !strings.HasPrefix(declName(outer), "Test") || path.Dir(text) != "/tmp" ||
		!is[*ast.AssignStmt](definition.Parent().Node()) || s.listenAddress(c.Node().(*ast.CallExpr)) != nil {
		return nil
	}
	for _, lit := range each[*ast.BasicLit](s.root) {
		if !within(lit.Pos(), value) && strings.Contains(lit.Value, base) {
			return nil
		}
	}
	if is[*ast.BasicLit](value) {
		return replace(value, fmt.Sprintf("%s.TempDir() + %q", t, "/"+base))
	}
	for _, call := range each[*ast.CallExpr](definition) {
		if s.calleeName(call) == "os.TempDir" && contains(value, func(lit *ast.BasicLit) bool { return strings.Contains(lit.Value, base) }) {
			return replace(call, t+".TempDir()")
		}
	}
	return nil
}
