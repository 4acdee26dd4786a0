package expect_test

import (
	"container/list"
	"fmt"
	"io"
	"log/slog"
	"math/big"
	"net/netip"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
	"unique"
	"unsafe"
	"weak"

	"github.com/detent/detent/internal/expect"
)

type packedString struct {
	data *byte
	size uint32
	kind string
}

func (p packedString) String() string { return unsafe.String(p.data, p.size) }

type packedSlice struct {
	first *string
	n     int
}

func (p packedSlice) String() string { return fmt.Sprint(unsafe.Slice(p.first, p.n)) }

func TestSnapshotKeepsValuesBehindUntypedMemory(t *testing.T) {
	text := strings.Repeat("a long value ", 3)
	words := strings.Fields(text)
	target := new(7)
	var builder strings.Builder
	builder.WriteString(text)
	for name, value := range map[string]any{
		"slog.String":     slog.String("key", text),
		"slog.Group":      slog.Group("group", "a", text, "b", 2, "c", io.EOF),
		"slog.Time":       slog.Time("key", time.Unix(1, 0)),
		"reflect.Value":   reflect.ValueOf(text),
		"strings.Builder": &builder,
		"unique.Handle":   unique.Make(text),
		"weak.Pointer":    weak.Make(target),
		"netip.Addr":      netip.MustParseAddr("fe80::1%eth0"),
		"time.Time":       time.Unix(1, 0).In(time.FixedZone("zone", 3600)),
		"big.Int":         new(big.Int).Lsh(big.NewInt(3), 200),
		"packedString":    packedString{data: unsafe.StringData(text), size: uint32(len(text)), kind: "text"},
		"packedSlice":     packedSlice{&words[0], len(words)},
	} {
		snapshot := expect.Copy(camera(t), value)
		if actual, expected := fmt.Sprint(snapshot), fmt.Sprint(value); actual != expected {
			t.Errorf("%s: the snapshot is %q, expected %q", name, actual, expected)
		}
		if diff := expect.Diff(value, snapshot, nil); diff != "" {
			t.Errorf("%s: the snapshot differs %s", name, diff)
		}
	}
	runtime.KeepAlive(target)
}

func TestSnapshotKeepsInteriorPointers(t *testing.T) {
	type views struct {
		first, last *node
		value       *int
		tail, all   []node
		list        *list.List
	}
	all := []node{{value: 1}, {value: 2}, {value: 3}}
	live := views{&all[0], &all[2], &all[1].value, all[1:], all, list.New()}
	live.list.PushBack("only")

	s := expect.Copy(camera(t), live)
	if s.first != &s.all[0] || s.last != &s.all[2] || s.value != &s.all[1].value || &s.tail[0] != &s.all[1] {
		t.Errorf("a pointer of %+v is outside its slice", s)
	}
	if s.first == live.first || s.list.Front() == live.list.Front() {
		t.Error("the snapshot shares memory with the value")
	}
	if next := s.list.Front().Next(); next != nil {
		t.Errorf("the copy of a list of one has the second element %v", next.Value)
	}
}

func TestSnapshotCopiesALinkedListWithALength(t *testing.T) {
	type linkedList struct {
		head *node
		len  int
	}
	live := linkedList{&node{next: &node{}}, 2}
	if snapshot := expect.Copy(camera(t), live); snapshot.head == live.head {
		t.Error("the snapshot shares its nodes with the list")
	}
}

func TestSnapshotOfABuilderIsWritable(t *testing.T) {
	type form struct{ text strings.Builder }
	live := new(form)
	live.text.WriteString("a")
	edited := expect.Edited(camera(t), *live, []func(*form){func(f *form) { f.text.WriteString("b") }})
	if edited.text.String() != "ab" || live.text.String() != "a" {
		t.Errorf("the copy is %q and the original %q, expected ab and a", edited.text.String(), live.text.String())
	}
}

func TestCameraReportsAChangeBehindASharedPointer(t *testing.T) {
	var message string
	c := &expect.Camera{Errorf: func(format string, args ...any) { message = fmt.Sprintf(format, args...) }}
	live := packedSlice{&[]string{"old", "second"}[0], 2}
	expect.Copy(c, live)
	*live.first = "new"
	expect.Copy(c, live)
	if expected := `its *string was changed in place, from {"old"} to {"new"}`; !strings.Contains(message, expected) {
		t.Errorf("the message is %q, expected it to contain %q", message, expected)
	}
}
