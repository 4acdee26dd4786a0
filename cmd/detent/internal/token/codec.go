package token

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/engine/choose"
	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

// Prefix starts every token, and holds the format's version.
const Prefix = "dt1_"

var (
	anyPrefix = lazyregexp.MustCompile(`^dt\d+_`)

	errMalformed = errors.New("invalid token: its fields are malformed")
	errNewer     = errors.New("the token was made by a newer detent; upgrade to use it")
)

// String returns the token as one shell-safe word.
func (t Token) String() string {
	var c codec
	t.code(&c)
	return Prefix + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(c.data, crc32.ChecksumIEEE(c.data)))
}

// Parse undoes [Token.String]. White space, as from a wrapped line, is ignored.
func Parse(text string) (Token, error) {
	if len(text) > MaxLength {
		return Token{}, fmt.Errorf("invalid token: it has %d characters, the limit is %d", len(text), MaxLength)
	}
	text = strings.Join(strings.Fields(text), "")
	body, ok := strings.CutPrefix(text, Prefix)
	switch {
	case !ok && anyPrefix.MatchString(text):
		return Token{}, errNewer
	case !ok:
		return Token{}, fmt.Errorf("not a token: one starts with %s, and explore and diagnose print it", Prefix)
	}
	data, err := base64.RawURLEncoding.Strict().DecodeString(body)
	end := len(data) - crc32.Size
	if err != nil || end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return Token{}, errors.New("the token is damaged or cut short; copy the whole of it")
	}
	return decode(data[:end])
}

func decode(data []byte) (Token, error) {
	var t Token
	c := codec{data: data, reading: true}
	t.code(&c)
	if c.err != nil {
		return Token{}, c.err
	}
	if t.Conditions.Strategy >= choose.StrategyCount {
		return Token{}, errNewer
	}
	if err := t.Validate(); err != nil {
		return Token{}, fmt.Errorf("invalid token: %w", err)
	}
	return t, nil
}

// code lists the positional fields, for both writing and reading. Their order is
// released: a new field goes in [Token.listExtensions].
func (t *Token) code(c *codec) {
	s, run := &t.Setup, &t.Conditions
	c.flags(&s.Race, &s.Short, &run.Load, &run.Scripted, &run.Leaks, &t.Nondeterministic, &t.DependsOnStartTime, &run.StallBubbles, &run.FreeDraws)
	c.text(&t.Package)
	c.text(&t.Test)
	c.text(&s.GoVersion)
	c.texts(&t.Subtests)
	c.texts(&s.Tags)
	c.texts(&run.Before)
	c.list(&t.AlsoBefore, c.texts)
	c.list(&run.Settings, c.setting)
	c.list(&s.Local, c.setting)
	c.list(&run.Script, func(d *choose.Decision) { c.number(&d.Kind); c.number(&d.At); c.number(&d.Choice) })
	c.number(&run.Mode)
	c.number(&run.Count)
	c.number(&run.Seed)
	c.number(&run.Vary)
	c.number(&run.Sparse)
	c.number(&run.Steps)
	c.number(&run.Stall)
	c.number(&run.Instant)
	c.number(&t.Timeout)
	c.number(&t.Hash)
	c.number(&t.Elapsed)
	c.number(&t.Signature.Kind)
	c.number(&t.Signature.Sites)
	c.number(&t.Signature.Message)

	// A token may end before any of the remaining parts.
	extensions := writeExtensions(t.listExtensions())
	if c.hasMore(t.Sleeps != 0 || run.Salt != 0 || extensions != nil) {
		c.number(&t.Sleeps)
	}
	if c.hasMore(run.Salt != 0 || extensions != nil) {
		c.number(&run.Salt)
	}
	if c.reading {
		c.readExtensions(t.listExtensions())
	} else {
		c.data = append(c.data, extensions...)
	}
}

// An extension is a field that is stored as a tag, a length and a value, and
// omitted if it is zero. A reader ignores an unknown odd tag, and refuses an
// unknown even one, so a field that changes the run must have an even tag.
type extension struct {
	tag  int
	code func(*codec)
}

func (t *Token) listExtensions() []extension {
	s, run := &t.Setup, &t.Conditions
	return []extension{
		{1, func(c *codec) { c.number(&s.EngineVersion) }},
		{2, func(c *codec) { c.flags(&s.Stock, &s.Isolated, &s.PrivateNetwork, &run.SeedAllTests, &run.Unplanned) }},
		{3, func(c *codec) { c.text(&t.FailedTest) }},
		{4, func(c *codec) { c.number(&run.Parallel) }},
		{6, func(c *codec) { c.texts(&run.After) }},
		{8, func(c *codec) { c.text(&run.CPU) }},
		{10, func(c *codec) { c.text(&t.Skip) }},
		{12, func(c *codec) { c.text(&s.Environment) }},
		{14, func(c *codec) { c.texts(&s.RequiredFlags) }},
		{40, func(c *codec) { c.number(&run.Strategy) }},
		{42, func(c *codec) { c.number(&run.IOCallCount) }},
	}
}

func writeExtensions(extensions []extension) []byte {
	var section codec
	for _, e := range extensions {
		var value codec
		e.code(&value)
		if !bytes.Equal(value.data, []byte{0}) { // every type's zero value
			section.number(&e.tag)
			section.text(new(string(value.data)))
		}
	}
	return section.data
}

func (c *codec) readExtensions(known []extension) {
	for c.err == nil && len(c.data) > 0 {
		var tag int
		var text string
		c.number(&tag)
		c.text(&text)
		index := slices.IndexFunc(known, func(e extension) bool { return e.tag == tag })
		switch {
		case c.err != nil:
		case index >= 0:
			value := codec{data: []byte(text), reading: true}
			known[index].code(&value)
			c.err = value.err
		case tag%2 == 0:
			c.err = errNewer
		}
	}
}

// A codec appends values to data or, if reading, takes them from its front.
type codec struct {
	data    []byte
	reading bool
	err     error
}

// hasMore reports whether to code a field that may be omitted from the end.
func (c *codec) hasMore(needed bool) bool { return needed || c.reading && len(c.data) > 0 }

// number codes a value that is not negative.
func (c *codec) number[T ~uint8 | ~uint32 | ~uint64 | ~int | ~int64](v *T) {
	if !c.reading {
		c.data = binary.AppendUvarint(c.data, uint64(*v))
		return
	}
	n, size := binary.Uvarint(c.data)
	*v = T(n)
	if size <= 0 || *v < 0 || uint64(*v) != n {
		*v, c.err = 0, errMalformed
		return
	}
	c.data = c.data[size:]
}

// length codes the length of something that takes at least a byte an element.
func (c *codec) length(n int) int {
	c.number(&n)
	if c.reading && n > len(c.data) {
		c.err = errMalformed
		return 0
	}
	return n
}

func (c *codec) text(s *string) {
	if n := c.length(len(*s)); c.reading {
		*s, c.data = string(c.data[:n]), c.data[n:]
	} else {
		c.data = append(c.data, *s...)
	}
}

func (c *codec) texts(items *[]string) { c.list(items, c.text) }

func (c *codec) setting(s *Setting) { c.text(&s.Name); c.text(&s.Value) }

func (c *codec) flags(flags ...*bool) {
	var bits uint64
	for i, flag := range flags {
		if *flag {
			bits |= 1 << i
		}
	}
	c.number(&bits)
	if bits>>len(flags) != 0 {
		c.err = errNewer
	}
	for i, flag := range flags {
		*flag = bits&(1<<i) != 0
	}
}

func (c *codec) list[T any](items *[]T, code func(*T)) {
	if n := c.length(len(*items)); c.reading && n > 0 {
		*items = make([]T, n)
	}
	for i := range *items {
		code(&(*items)[i])
	}
}
