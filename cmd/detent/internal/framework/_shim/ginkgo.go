//go:build go1.27

// This file is added to the external test package of a Ginkgo 2 suite. It makes
// each spec look like a subtest: it obeys -test.run and -test.skip, and has frames.
//
// Ginkgo's focus cannot tell specs with one text apart or be combined with the
// user's, and its reporting nodes would appear in the user's reports. So this file
// edits the tree of specs and wraps the reporter, through reflection. If Ginkgo's
// fields are not as expected, the suite runs as one test, as under go test.
//
// The build constraint sets the language version whatever the user's go.mod says.
// Package-level names start with detent, and imports get a prefix when the file
// is added, so that none collides with the user's.
package shim

import (
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unsafe"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/formatter"
	"github.com/onsi/ginkgo/v2/reporters"
	"github.com/onsi/ginkgo/v2/types"
)

//go:linkname detentSuite github.com/onsi/ginkgo/v2/internal/global.Suite
var detentSuite unsafe.Pointer

//go:linkname detentSuiteConfig github.com/onsi/ginkgo/v2.suiteConfig
var detentSuiteConfig types.SuiteConfig

//go:linkname detentFindTypes reflect.typesByString
func detentFindTypes(name string) []unsafe.Pointer

// A detentAdapter is Ginkgo's reporter, and the writer of the reporter that it wraps.
type detentAdapter struct {
	reporters.Reporter
	stdout    io.Writer
	clockSeed int64
	isVirtual bool

	shardIndex, shardCount uint32          // from -detent.shard; both 0 without it
	hasStarted             map[string]bool // the specs in -detent.started

	test string // the top-level test that called RunSpecs
	// specNames holds the selected specs, by the address of their location's file name.
	// That is the only part of a report that can identify a spec without being visible.
	specNames map[*byte]string
	// needsReporter is set from when the tree is built until the reporter is wrapped.
	needsReporter bool
	droppedLast   bool // the last call of Write printed nothing
}

func init() {
	a := &detentAdapter{
		stdout: formatter.ColorableStdOut, clockSeed: ginkgo.GinkgoRandomSeed(), isVirtual: os.Getenv("DETENT_VIRTUAL") == "1",
		hasStarted: make(map[string]bool),
	}
	flag.Func("detent.shard", "run only the specs of shard `I/N`", func(value string) error {
		_, err := fmt.Sscanf(value, "%d/%d", &a.shardIndex, &a.shardCount)
		return err
	})
	flag.Func("detent.started", "leave out this `spec`, which an earlier process started", func(name string) error {
		a.hasStarted[name] = true
		return nil
	})
	if !detentHasExpectedFields() {
		return
	}
	formatter.ColorableStdOut = a
	if noColor := flag.Lookup("ginkgo.no-color"); noColor != nil {
		noColor.Value.Set("true")
	}
	// Container bodies run inside RunSpecs, after it has taken the suite's own configuration.
	ginkgo.Describe("", a.beginTree)
	containers := detentGetField(detentGetSuite(), "topLevelContainers")
	for i := containers.Len() - 1; i > 0; i-- {
		reflect.Swapper(containers.Interface())(i, i-1)
	}
}

// detentGetSuite returns Ginkgo's internal.Suite, or the zero Value.
func detentGetSuite() reflect.Value {
	for _, address := range detentFindTypes("*internal.Suite") {
		pointerType := reflect.TypeFor[int]()
		(*[2]unsafe.Pointer)(unsafe.Pointer(&pointerType))[1] = address
		if pointerType.Elem().PkgPath() == "github.com/onsi/ginkgo/v2/internal" {
			return reflect.NewAt(pointerType.Elem(), detentSuite).Elem()
		}
	}
	return reflect.Value{}
}

// detentGetField returns a settable field, exported or not, of a struct or of a pointer to one.
func detentGetField(v reflect.Value, name string) reflect.Value {
	field := reflect.Indirect(v).FieldByName(name)
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()
}

func detentHasExpectedFields() (ok bool) {
	defer func() { recover() }()
	suite := detentGetSuite()
	tree := detentGetField(suite, "tree")
	node := detentGetField(tree, "Node")
	_ = detentGetField(suite, "reporter").Addr().Interface().(*reporters.Reporter)
	_, _ = detentGetField(suite, "topLevelContainers").Len(), detentGetField(tree, "Children").Len()
	_, _ = detentGetField(tree, "Parent"), detentGetField(node, "Body")
	detentParseNode(node)
	return detentSuiteConfig.ParallelTotal > 0
}

// beginTree is the body of the first container. It has selectSpecs called after the last one's.
func (a *detentAdapter) beginTree() {
	if a.test = detentFindTest(); a.test == "" {
		return
	}
	a.setSeed()
	suite := detentGetSuite()
	root := detentGetField(detentGetField(suite, "tree"), "Parent")
	containers := detentGetField(suite, "topLevelContainers")
	if containers.Len() == 1 {
		a.selectSpecs(root)
		return
	}
	body := detentGetField(containers.Index(containers.Len()-1), "Body")
	original := reflect.ValueOf(body.Interface())
	body.Set(reflect.MakeFunc(body.Type(), func(args []reflect.Value) []reflect.Value {
		defer a.selectSpecs(root)
		return original.Call(args)
	}))
}

// setSeed replaces a seed that came from the clock with one that the engine records,
// varies and replays, and reports it for the rerun command.
func (a *detentAdapter) setSeed() {
	seed := a.clockSeed
	if a.isVirtual {
		seed = 1 + rand.Int64N(1<<31) // also if it is not used, so that -ginkgo.seed changes no later draw
	}
	if detentSuiteConfig.RandomSeed != a.clockSeed {
		return
	}
	detentSuiteConfig.RandomSeed = seed
	if detentHasFrames() {
		fmt.Fprintf(a.stdout, "\x16=== ATTR  %s detent.rerun -ginkgo.seed=%d\n", a.test, seed)
	}
}

func detentHasFrames() bool { return detentGetFlag("test.v") == "test2json" }

// detentFindTest returns the top-level test that the caller runs in, or "" in a subtest or TestMain.
func detentFindTest() string {
	callers := make([]uintptr, 256)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for callee := ""; ; {
		frame, more := frames.Next()
		if frame.Function == "testing.tRunner" {
			if _, name, _ := strings.Cut(path.Base(callee), "."); strings.HasPrefix(name, "Test") && !strings.Contains(name, ".") {
				return name
			}
		}
		if callee = frame.Function; !more {
			return ""
		}
	}
}

// A detentNode points to the fields of one of Ginkgo's nodes.
type detentNode struct {
	text              *string
	location          *types.CodeLocation
	isSpec, isOrdered bool
}

func detentParseNode(node reflect.Value) detentNode {
	return detentNode{
		text:      detentGetField(node, "Text").Addr().Interface().(*string),
		location:  detentGetField(node, "CodeLocation").Addr().Interface().(*types.CodeLocation),
		isSpec:    detentGetField(node, "NodeType").Interface().(types.NodeType) == types.NodeTypeIt,
		isOrdered: detentGetField(node, "MarkedOrdered").Bool(),
	}
}

// A detentSpec is a spec's node and its name.
type detentSpec struct {
	detentNode
	name string
}

// detentListGroups returns the specs in tree, in the order of declaration. Those of an
// Ordered container form one group, and every other spec is a group of its own.
func detentListGroups(tree reflect.Value, texts []string, newName func(text string) string) (groups [][]detentSpec) {
	node := detentParseNode(detentGetField(tree, "Node"))
	if *node.text != "" {
		texts = append(slices.Clip(texts), *node.text)
	}
	if node.isSpec {
		return [][]detentSpec{{{node, newName(strings.Join(texts, " "))}}}
	}
	for _, child := range detentGetField(tree, "Children").Seq2() {
		groups = append(groups, detentListGroups(child, texts, newName)...)
	}
	if node.isOrdered && groups != nil {
		return [][]detentSpec{slices.Concat(groups...)}
	}
	return groups
}

// selectSpecs names the specs under root, and has Ginkgo skip those that the flags leave out.
// They stay in the tree, so that a seed orders the others as it does in the whole suite.
func (a *detentAdapter) selectSpecs(root reflect.Value) {
	isUsed := make(map[string]bool)
	newName := func(text string) string {
		base := a.test + "/" + detentRewrite(text)
		name := base
		for n := 1; isUsed[name]; n++ {
			name = fmt.Sprintf("%s#%02d", base, n)
		}
		isUsed[name] = true
		return name
	}
	run, skip := detentParsePattern("test.run"), detentParsePattern("test.skip")
	a.specNames = make(map[*byte]string)
	for _, group := range detentListGroups(root, nil, newName) {
		// A spec needs those before it in its group, and cannot continue after them in a new process.
		isSelected := false
		isInterrupted := slices.ContainsFunc(group, func(spec detentSpec) bool { return a.hasStarted[spec.name] })
		for _, spec := range slices.Backward(group) {
			isExcluded := skip.matches(spec.name) || a.hasStarted[spec.name] || !a.isInShard(group[0].name)
			isSelected = isSelected || !isExcluded && (run == nil || run.matches(spec.name))
			if isSelected && !isExcluded {
				a.register(spec)
			}
			if !isSelected || isExcluded || isInterrupted {
				detentDeselect(spec)
			}
		}
	}
	a.needsReporter = detentHasFrames()
}

func (a *detentAdapter) isInShard(name string) bool {
	return a.shardCount == 0 || 1+crc32.ChecksumIEEE([]byte(name))%a.shardCount == a.shardIndex
}

// register has frames printed for spec.
func (a *detentAdapter) register(spec detentSpec) {
	file := &spec.location.FileName
	*file = strings.Clone(*file + " ")[:len(*file)] // an address of its own, even if it is empty
	a.specNames[unsafe.StringData(*file)] = spec.name
}

// detentDeselect has Ginkgo skip spec.
func detentDeselect(spec detentSpec) {
	const mark = " - deselected by detent"
	*spec.text += mark
	if !slices.Contains(detentSuiteConfig.SkipStrings, mark) {
		detentSuiteConfig.SkipStrings = append(slices.Clip(detentSuiteConfig.SkipStrings), mark)
	}
}

func detentGetFlag(name string) string { return flag.Lookup(name).Value.String() }

// detentRewrite turns text into a name by the rules of t.Run.
func detentRewrite(text string) string {
	var name strings.Builder
	for _, r := range text {
		switch {
		case unicode.IsSpace(r):
			name.WriteByte('_')
		case strconv.IsPrint(r):
			name.WriteRune(r)
		default:
			name.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return name.String()
}

// A detentPattern is a -test.run or -test.skip pattern: alternatives, each a list of levels.
type detentPattern [][]*regexp.Regexp

func detentParsePattern(flagName string) (pattern detentPattern) {
	text := detentGetFlag(flagName)
	if text == "" {
		return nil
	}
	for _, alternative := range detentSplit(text, "|") {
		var levels []*regexp.Regexp
		for _, level := range detentSplit(alternative, "/") {
			levels = append(levels, regexp.MustCompile(detentRewrite(level))) // package testing has checked it
		}
		pattern = append(pattern, levels)
	}
	return pattern
}

// detentSplit divides text at each separator that is not escaped or inside brackets.
func detentSplit(text, separator string) (parts []string) {
	depth, start := 0, 0
	for _, span := range regexp.MustCompile(`\\.|\[(?:\\.|[^]])*\]|[()|/]`).FindAllStringIndex(text, -1) {
		switch token := text[span[0]:span[1]]; {
		case token == "(":
			depth++
		case token == ")":
			depth--
		case token == separator && depth == 0:
			parts, start = append(parts, text[start:span[0]]), span[1]
		}
	}
	return append(parts, text[start:])
}

// matches reports whether an alternative matches name at all of its levels.
func (p detentPattern) matches(name string) bool {
	parts := strings.Split(name, "/")
	return slices.ContainsFunc(p, func(levels []*regexp.Regexp) bool {
		for len(levels) > len(parts) && levels[len(levels)-1].String() == "" {
			levels = levels[:len(levels)-1]
		}
		return len(levels) <= len(parts) && slices.EqualFunc(levels, parts[:len(levels)], (*regexp.Regexp).MatchString)
	})
}

// Write takes the output of Ginkgo's reporter. Its banner is the first call after Ginkgo has stored that reporter.
func (a *detentAdapter) Write(data []byte) (int, error) {
	if a.needsReporter {
		reporter := detentGetField(detentGetSuite(), "reporter").Addr().Interface().(*reporters.Reporter)
		a.Reporter, *reporter, a.needsReporter = *reporter, a, false
	}
	// Frames replace the marks and the delimiters that Ginkgo prints between specs.
	text := string(data)
	a.droppedLast = a.Reporter != nil && (text == "•" || text == "S" || text == "P" || text == strings.Repeat("-", 30) || text == "\n" && a.droppedLast)
	if a.droppedLast {
		return len(data), nil
	}
	return a.stdout.Write(data)
}

// findName returns the name of a selected spec. isVisible is also true for a suite's own nodes.
func (a *detentAdapter) findName(report types.SpecReport) (name string, isVisible bool) {
	if report.LeafNodeType != types.NodeTypeIt {
		return "", true
	}
	name = a.specNames[unsafe.StringData(report.LeafNodeLocation.FileName)]
	return name, name != "" || report.Failed() // the teardown of a container can fail in a skipped spec
}

func (a *detentAdapter) WillRun(report types.SpecReport) {
	name, isVisible := a.findName(report)
	if name != "" {
		fmt.Fprintf(a.stdout, "\x16=== RUN   %s\n", name)
	}
	if isVisible {
		a.Reporter.WillRun(report)
	}
}

func (a *detentAdapter) DidRun(report types.SpecReport) {
	name, isVisible := a.findName(report)
	verdict := "PASS"
	switch {
	case report.Failed():
		verdict = "FAIL"
	case report.State.Is(types.SpecStateSkipped | types.SpecStatePending):
		verdict = "SKIP"
	}
	if name != "" && verdict == "SKIP" {
		location, reason := report.LeafNodeLocation, report.State.String()
		if report.Failure.Message != "" {
			location, reason = report.Failure.Location, report.Failure.Message
		}
		fmt.Fprintf(a.stdout, "    %s:%d: %s\n", path.Base(location.FileName), location.LineNumber, reason)
	} else if isVisible {
		a.Reporter.DidRun(report)
	}
	if name != "" {
		fmt.Fprintf(a.stdout, "\x16--- %s: %s (%.2fs)\n\x16=== NAME  %s\n", verdict, name, report.RunTime.Seconds(), a.test)
	}
}
