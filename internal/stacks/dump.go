package stacks

import (
	"bytes"
	"regexp"
	"runtime"
	"strconv"
	"strings"
)

// A Goroutine is one entry of a goroutine dump.
type Goroutine struct {
	ID      string
	Bubble  string  // the synctest bubble's number, or empty
	State   string  // such as "chan receive", without "(durable)"
	Durable bool    // blocked in a way that lets the bubble's clock move
	Frames  []Frame // innermost first
	Creator Frame
}

// Busy reports whether the goroutine wants a processor.
func (g Goroutine) Busy() bool {
	return g.State == "running" || g.State == "runnable" || g.State == "preempted"
}

const bubbleLabel = "synctest bubble "

// A Header is the start of what runtime.Stack writes for one goroutine.
type Header [96]byte

// Bubble returns the number of the goroutine's bubble, or "" if it is in none.
func (h *Header) Bubble() string {
	line, _, _ := bytes.Cut(h[:], []byte("]"))
	_, id, _ := bytes.Cut(line, []byte(bubbleLabel))
	return string(id)
}

// InBubble returns the goroutines of one bubble. It stops the world.
func InBubble(id string) []Goroutine {
	for size := 1 << 18; ; size *= 4 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, true); n < size {
			var in []Goroutine
			for _, g := range parse(string(buf[:n])) {
				if g.Bubble == id {
					in = append(in, g)
				}
			}
			return in
		}
	}
}

// Compiled on first use: most test processes never fail.
const (
	headerPattern = `^goroutine (\d+) [^\[]*\[([^\]]*)\]`
	placePattern  = `^\t(.*):(\d+)(?: \+0x.*| fp=.*)?$`
)

func parse(dump string) []Goroutine {
	header, place := regexp.MustCompile(headerPattern), regexp.MustCompile(placePattern)
	var all []Goroutine
	for entry := range strings.SplitSeq(dump, "\n\n") {
		lines := strings.Split(entry, "\n")
		m := header.FindStringSubmatch(lines[0])
		if m == nil {
			continue
		}
		g := Goroutine{ID: m[1]}
		_, g.Bubble, _ = strings.Cut(m[2], bubbleLabel)
		state, _, _ := strings.Cut(m[2], ",")
		g.State, g.Durable = strings.CutSuffix(state, " (durable)")
		for i := 2; i < len(lines); i++ {
			m := place.FindStringSubmatch(lines[i])
			if m == nil {
				continue
			}
			f := Frame{Function: lines[i-1], File: m[1]}
			f.Line, _ = strconv.Atoi(m[2]) // all digits
			if creator, ok := strings.CutPrefix(f.Function, "created by "); ok {
				f.Function, _, _ = strings.Cut(creator, " in goroutine ")
				g.Creator = f
				break // what follows is the stack of an ancestor
			}
			if open := strings.LastIndex(f.Function, "("); open >= 0 {
				f.Function, f.Args = f.Function[:open], strings.Trim(f.Function[open:], "()")
			}
			g.Frames = append(g.Frames, f)
		}
		all = append(all, g)
	}
	return all
}
