package spool

import (
	"bytes"
	"strings"
)

// clipEnd is how much a Clip keeps at each end.
const clipEnd = 128 << 10

// A Clip keeps the start and the end of a text. The zero value is empty.
type Clip struct {
	head, tail []byte
	size       int64
}

// Add appends s.
func (c *Clip) Add(s string) {
	c.size += int64(len(s))
	n := min(len(s), clipEnd-len(c.head))
	c.head = append(c.head, s[:n]...)
	if c.tail = append(c.tail, s[n:]...); len(c.tail) > 2*clipEnd {
		c.tail = c.tail[:copy(c.tail, c.tail[len(c.tail)-clipEnd:])]
	}
}

// Reset empties the clip.
func (c *Clip) Reset() { *c = Clip{head: c.head[:0], tail: c.tail[:0]} }

// Len returns how many bytes the clip holds.
func (c *Clip) Len() int { return len(c.head) + len(c.tail) }

// Shrink replaces the text with [Clip.Shorten]'s, and frees the rest.
func (c *Clip) Shrink(limit int) {
	text := c.Shorten(limit)
	*c = Clip{}
	c.Add(text)
}

// String returns the text, with a mark where the middle was cut.
func (c *Clip) String() string { return c.Shorten(2 * clipEnd) }

// Shorten is like String, but keeps at most limit bytes.
func (c *Clip) Shorten(limit int) string {
	if c.size <= int64(limit) {
		return string(c.head) + string(c.tail)
	}
	kept := append(c.head[:len(c.head):len(c.head)], c.tail...)
	end := min(limit/2, clipEnd)
	head, tail := kept[:end], kept[len(kept)-end:]
	// Cut between lines, unless they are very long.
	if i := bytes.LastIndexByte(head, '\n'); i >= end/2 {
		head = head[:i+1]
	}
	if i := bytes.IndexByte(tail, '\n'); i >= 0 && i < end/2 {
		tail = tail[i+1:]
	}
	cut := c.size - int64(len(head)+len(tail))
	return strings.TrimSuffix(string(head), "\n") + "\n" + cutMark(cut) + string(tail)
}
