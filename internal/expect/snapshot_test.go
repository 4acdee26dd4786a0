package expect_test

import (
	"errors"
	"io"
	"math"
	"math/big"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/detent/detent/internal/expect"
)

type node struct {
	value int
	next  *node
}

type problems struct{ list []string }

func (p *problems) Error() string { return strings.Join(p.list, "; ") }

type state struct {
	counts map[string][]int
	nested []map[int]*node
	array  [1]*node
	ring   *node
	boxed  any
	amount *big.Int
	when   *time.Time
	many   error

	err      error
	address  netip.Addr
	file     *os.File
	callback func(string) string
	mu       *sync.Mutex
}

func newState() state {
	ring := &node{}
	ring.next = &node{next: ring}
	return state{
		counts: map[string][]int{"a": {1}}, nested: []map[int]*node{{1: {}}}, array: [1]*node{{}},
		ring: ring, boxed: struct{ inner []int }{[]int{1}}, amount: big.NewInt(1), when: new(time.Unix(0, 0)),
		many: &problems{}, err: io.EOF, address: netip.MustParseAddr("192.0.2.1"), file: os.Stdin,
		callback: strings.ToUpper, mu: new(sync.Mutex),
	}
}

func TestSnapshotSeesEveryChangeInPlace(t *testing.T) {
	for name, change := range map[string]func(state){
		"map":       func(s state) { s.counts["b"] = nil },
		"slice":     func(s state) { s.counts["a"][0]++ },
		"pointer":   func(s state) { s.nested[0][1].value++ },
		"array":     func(s state) { s.array[0].value++ },
		"cycle":     func(s state) { s.ring.next.value++ },
		"interface": func(s state) { s.boxed.(struct{ inner []int }).inner[0]++ },
		"big":       func(s state) { s.amount.SetInt64(2) },
		"time":      func(s state) { *s.when = s.when.Add(1) },
		"errors":    func(s state) { s.many.(*problems).list = []string{"new"} }, //nolint:errorlint // it is not wrapped
	} {
		live := newState()
		snapshot := expect.Copy(camera(t), live)
		if diff := expect.Diff(snapshot, live, nil); diff != "" {
			t.Fatalf("a fresh snapshot differs %s", diff)
		}
		if change(live); expect.Equal(snapshot, live, nil) {
			t.Errorf("%s: the change reached the snapshot", name)
		}
	}
}

func TestSnapshotKeepsIdentities(t *testing.T) {
	live := newState()
	s := expect.Copy(camera(t), live)
	if !errors.Is(s.err, io.EOF) || s.address != live.address || s.file != os.Stdin || *s.when != *live.when || s.ring.next.next != s.ring {
		t.Errorf("got %+v", s)
	}
	if s.callback = strings.ToLower; expect.Equal(s, live, nil) {
		t.Error("two functions compare as equal")
	}
}

func TestSnapshotRefusesWhatItCannotSee(t *testing.T) {
	var hidden struct {
		m sync.Map
		p atomic.Pointer[int]
	}
	hidden.p.Store(new(int))
	if _, _, err := expect.Snapshot(&hidden); err == nil || !strings.Contains(err.Error(), "atomic.Pointer[int]") {
		t.Errorf("got %v", err)
	}
	hidden.p.Store(nil)
	hidden.m.Store(1, 1)
	if _, _, err := expect.Snapshot(&hidden); err == nil || !strings.Contains(err.Error(), "sync.Map") {
		t.Errorf("got %v", err)
	}
}

type caseless string

func (c caseless) Equal(o caseless) bool { return strings.EqualFold(string(c), string(o)) }

// agrees checks a value by itself, where the quick comparison may apply, and boxed, where it cannot.
func agrees[V any](t *testing.T, a, b V, want bool) {
	t.Helper()
	if typed, boxed := expect.Equal(a, b, nil), expect.Equal[any](a, b, nil); typed != want || boxed != want {
		t.Errorf("%v and %v: Equal is %v, and boxed %v; want %v", a, b, typed, boxed, want)
	}
}

func TestEqualIsTheSameByEitherWay(t *testing.T) {
	agrees(t, newState().ring, newState().ring, true)
	agrees(t, map[string][]int{"a": {1}}, map[string][]int{"a": {2}}, false)
	agrees(t, []int{}, nil, false)
	agrees(t, []float64{math.NaN()}, []float64{math.NaN()}, false)
	agrees(t, []caseless{"a"}, []caseless{"A"}, true)
	agrees(t, [1]time.Time{time.Unix(0, 0)}, [1]time.Time{time.Unix(0, 0).UTC()}, true)
	agrees(t, []*os.File{{}}, []*os.File{{}}, false)
	agrees(t, []func(string) string{strings.ToUpper}, []func(string) string{strings.ToUpper}, true)
}

func TestFormat(t *testing.T) {
	type query string
	for want, v := range map[string]any{
		"<nil>": nil, "7": 7, `"a\nb"`: "a\nb", `query("go")`: query("go"), "EOF": io.EOF,
		"1s": time.Second, "node{value:1 next:<nil>}": &node{value: 1}, "[1 2]": []int{1, 2},
		"node{value:1 next:&{value:2 next:<nil>}}": node{1, &node{value: 2}},
		"map[a:&{value:1 next:<nil>} b:<nil>]":     map[string]*node{"b": nil, "a": {value: 1}},
		"[1s EOF <nil> (func()) (*os.File)]":       []any{time.Second, io.EOF, nil, func() {}, os.Stdin},
	} {
		if got := expect.Format(v); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFormatEndsOnACycle(t *testing.T) {
	if got := expect.Format(newState().ring); !strings.HasSuffix(got, "…") || len([]rune(got)) != 201 {
		t.Errorf("got %s", got)
	}
}

func TestSnapshotOfAnErrorInAnAny(t *testing.T) {
	if got := expect.Copy[any](camera(t), io.EOF); got != any(io.EOF) {
		t.Errorf("got a copy of %v", got)
	}
	if changeable := any(&os.PathError{Err: io.EOF}); expect.Copy(camera(t), changeable) == changeable {
		t.Errorf("a change to %v would reach the snapshot", changeable)
	}
}

func camera(t *testing.T) *expect.Camera { return &expect.Camera{Errorf: t.Errorf} }
