package stacks

import (
	"runtime/debug"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const dump = `goroutine 7 gp=0xc0 m=nil [chan receive (nil chan) (durable), 3 minutes, synctest bubble 12] {key: value}:
example.com/app.(*Cache[...]).wait(0xc01, {0x1?, 0x2})
	C:/My Code/cache.go:41 +0x1d
...9 frames elided...
example.com/app.run(...)
	/app/run.go:7
created by example.com/app.New in goroutine 6
	/app/cache.go:20 +0x4f

goroutine 1 [running]:
main.main()
	/app/main.go:3 +0x1
`

func TestParse(t *testing.T) {
	want := []Goroutine{{
		ID: "7", Bubble: "12", State: "chan receive (nil chan)", Durable: true,
		Frames: []Frame{
			{"example.com/app.(*Cache[...]).wait", "0xc01, {0x1?, 0x2}", "C:/My Code/cache.go", 41},
			{"example.com/app.run", "...", "/app/run.go", 7},
		},
		Creator: Frame{"example.com/app.New", "", "/app/cache.go", 20},
	}, {
		ID: "1", State: "running", Frames: []Frame{{"main.main", "", "/app/main.go", 3}},
	}}
	if diff := cmp.Diff(want, parse(dump)); diff != "" {
		t.Error(diff)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(dump)
	f.Add(string(debug.Stack()))
	f.Add("goroutine 2 [select, synctest bubble 1]:\n(\n\t:99999999999999999999\ncreated by \n\t.go:1")
	f.Fuzz(func(t *testing.T, dump string) {
		for _, g := range parse(dump) {
			if g.ID == "" {
				t.Errorf("a goroutine has no number: %+v", g)
			}
			for _, f := range User(g.Frames) {
				if !strings.Contains(dump, f.File) || strings.Contains(f.Name()+f.String(), "\n") {
					t.Errorf("the frame %+v is not a line of the dump", f)
				}
			}
		}
	})
}
