package framework

import (
	"go/ast"
	"go/token"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

// A parentTest is the analysis of one top-level test function.
type parentTest struct {
	index  *SubtestIndex
	usage  usage
	values map[string]ast.Expr // of its variables; of a loop's, in one iteration
	names  []string            // of the subtests

	// isNaming is set for a second pass, which visits a loop once for each element.
	isNaming              bool
	hasSerialSubtest      bool
	subtestCounts         map[*ast.CompositeLit]int // of each table, the subtests that get each element
	iterationCount, depth int                       // these bound the search for names
}

// analyze collects p.names, and reports whether the subtests are independent. They are if f
// does nothing but start them, and they have no way to pass state to each other.
func (p *parentTest) analyze(f *ast.FuncDecl) bool {
	p.usage.add(f.Body)
	ok := p.checkBlock(f.Body)
	p.isNaming = true
	p.checkBlock(f.Body)
	// Parallel subtests have no order to depend on.
	return ok && (!p.hasSerialSubtest || !p.index.mayShareState(f))
}

// checkBlock reports whether block only declares constant data and starts subtests.
func (p *parentTest) checkBlock(block *ast.BlockStmt) (ok bool) {
	ok = true
	for _, statement := range block.List {
		ok = p.checkStatement(statement) && ok
	}
	return ok
}

func (p *parentTest) checkStatement(statement ast.Stmt) bool {
	switch s := statement.(type) {
	case *ast.DeclStmt:
		ok := true
		for name, value := range iterateVariables(s.Decl.(*ast.GenDecl)) {
			ok = p.declare(name, value) && ok
		}
		return ok
	case *ast.AssignStmt:
		if s.Tok != token.DEFINE || len(s.Lhs) != len(s.Rhs) {
			return false
		}
		ok := true
		for i, target := range s.Lhs {
			ok = p.declare(getName(target), s.Rhs[i]) && ok
		}
		return ok
	case *ast.IfStmt: // a guard, such as one on testing.Short
		return s.Init == nil && s.Else == nil && countSubtestCalls(s) == 0 && p.checkBlock(s.Body)
	case *ast.BranchStmt:
		return s.Tok == token.CONTINUE
	case *ast.RangeStmt:
		return p.checkLoop(s)
	case *ast.ExprStmt:
		call, ok := s.X.(*ast.CallExpr)
		return ok && p.checkCall(call)
	}
	return false
}

func (p *parentTest) declare(name string, value ast.Expr) bool {
	if getName(value) != name { // not a copy of the loop's variable
		p.values[name] = value
	}
	return p.usage.isConstant(name, value)
}

var harmlessMethods = lazyregexp.MustCompile(`^\w+\.(Parallel|Helper|Skip(f|Now)?|Logf?)$`)

func (p *parentTest) checkCall(call *ast.CallExpr) bool {
	if len(call.Args) == 2 {
		if suiteType := p.index.findSuiteType(call.Args[1]); suiteType != "" {
			names, independent := p.index.analyzeSuite(getName(call.Fun), suiteType)
			p.names = append(p.names, names...)
			return independent
		}
	}
	if !isSubtestCall(call) {
		return harmlessMethods.MatchString(getName(call.Fun))
	}
	if name, ok := p.evaluate(call.Args[0]); ok && p.isNaming {
		p.names = append(p.names, name)
	}
	body, isLiteral := call.Args[1].(*ast.FuncLit)
	p.hasSerialSubtest = p.hasSerialSubtest || !isLiteral || !startsWithParallel(body.Body)
	return isImmutable(call.Args[1])
}

func isSubtestCall(node ast.Node) bool {
	call, ok := node.(*ast.CallExpr)
	return ok && len(call.Args) == 2 && strings.HasSuffix(getName(call.Fun), ".Run")
}

// countSubtestCalls counts those in a loop twice, and not those of the subtests themselves.
func countSubtestCalls(root ast.Node) (count int) {
	ast.Inspect(root, func(node ast.Node) bool {
		if loop, ok := node.(*ast.RangeStmt); ok {
			count += countSubtestCalls(loop.Body)
		} else if isSubtestCall(node) {
			count++
			return false
		}
		return true
	})
	return count
}

func startsWithParallel(body *ast.BlockStmt) bool {
	if len(body.List) == 0 {
		return false
	}
	first, ok := body.List[0].(*ast.ExprStmt)
	return ok && getCalledMethod(first.X) == "Parallel"
}

// maxSubtestNames bounds the loop iterations that are followed for the names of subtests.
const maxSubtestNames = 2000

func (p *parentTest) checkLoop(loop *ast.RangeStmt) bool {
	// A subtest that changes a loop's variable changes it for its siblings in that iteration.
	if countSubtestCalls(loop.Body) > 1 && !p.isNaming && slices.ContainsFunc([]ast.Expr{loop.Key, loop.Value}, func(v ast.Expr) bool {
		return v != nil && getName(v) != "_" && p.usage.written[getName(v)]
	}) {
		return false
	}
	ok := p.isNaming || p.checkBlock(loop.Body)
	table, isTable := p.resolve(loop.X).(*ast.CompositeLit)
	var elements []ast.Expr
	if isTable {
		elements = table.Elts
		p.subtestCounts[table] += countSubtestCalls(loop.Body)
		// Several subtests that get one element could pass state through it.
		ok = ok && (p.subtestCounts[table] < 2 || areImmutable(elements))
	} else {
		ok = ok && isImmutable(p.resolve(loop.X))
		text, _ := p.evaluate(loop.X)
		count, _ := strconv.Atoi(text)
		elements = make([]ast.Expr, max(0, min(count, maxSubtestNames)))
	}
	for i, element := range elements {
		if !p.isNaming || p.iterationCount >= maxSubtestNames {
			break
		}
		p.iterationCount++
		var key ast.Expr = &ast.BasicLit{Kind: token.INT, Value: strconv.Itoa(i)}
		if pair, isPair := element.(*ast.KeyValueExpr); isPair {
			key, element = pair.Key, pair.Value
		}
		p.values[getName(loop.Key)], p.values[getName(loop.Value)] = key, element
		p.checkBlock(loop.Body)
	}
	return ok
}

// resolve follows variables to their initial values. It returns nil for a zero value.
func (p *parentTest) resolve(expr ast.Expr) ast.Expr {
	for range 10 { // declarations in different scopes may form a cycle
		ident, ok := expr.(*ast.Ident)
		if !ok {
			break
		}
		if value, ok := p.values[ident.Name]; ok {
			expr = value
		} else if values := p.index.variables[ident.Name]; len(values) > 0 {
			expr = values[0]
		}
	}
	return expr
}

var formatVerb = regexp.MustCompile(`%[dsv]`)

// evaluate guesses the text of a subtest's name. A wrong guess only unbalances the shards.
func (p *parentTest) evaluate(expr ast.Expr) (text string, ok bool) {
	if p.depth++; p.depth > 10 {
		expr = nil
	}
	defer func() { p.depth-- }()
	var operands []ast.Expr
	isFormat := false
	switch expr := p.resolve(expr).(type) {
	case *ast.BasicLit:
		if unquoted, err := strconv.Unquote(expr.Value); err == nil {
			return unquoted, true
		}
		return expr.Value, true
	case *ast.SelectorExpr:
		return p.evaluate(findField(p.resolve(expr.X), expr.Sel.Name))
	case *ast.BinaryExpr:
		operands = []ast.Expr{expr.X, expr.Y}
	case *ast.CallExpr:
		operands, isFormat = expr.Args, getName(expr.Fun) == "fmt.Sprintf"
	}
	for i, operand := range operands {
		part, ok := p.evaluate(operand)
		if !ok {
			return "", false
		}
		if at := formatVerb.FindStringIndex(text); isFormat && i > 0 && at != nil {
			text = text[:at[0]] + part + text[at[1]:]
		} else {
			text += part
		}
	}
	return text, len(operands) > 0
}

// findField returns a field of a struct literal. Without keys, it takes the first string.
func findField(value ast.Expr, name string) ast.Expr {
	literal, ok := value.(*ast.CompositeLit)
	if !ok {
		return nil
	}
	for _, element := range literal.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok && getName(pair.Key) == name {
			return pair.Value
		} else if text, ok := element.(*ast.BasicLit); ok && text.Kind == token.STRING {
			return text
		}
	}
	return nil
}
