// Package failure parses the text in which Go, its test libraries and detent's
// engine report a failure.
//
// Each kind of text has one file. To support another, write a function like
// recognizeRace and list it in [Parse].
package failure

import (
	"hash/crc32"
	"path"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

// A Kind is a way for a test to fail.
type Kind uint8

// The kinds. Tokens store their numbers.
const (
	Assertion Kind = iota
	Panic
	Deadlock
	Leak
	Hang
	DataRace
	Exit        // the process exited during the test without reporting a failure
	EngineFault // the engine crashed, which says nothing about the test
)

// A Failure distinguishes one way in which a test fails from another.
type Failure struct {
	Kind Kind
	// Sites holds the file:line of an assertion or a panic, or of both accesses
	// of a data race. An assertion's file has no directory.
	Sites []string
	// Message is one line. Tokens store a checksum of it, so the messages that
	// this package supplies must not be reworded.
	Message string
	// Detail is what an assertion library printed below Message, on one line.
	Detail string
}

// Same reports whether f and other are the same failure of the same code.
func (f Failure) Same(other Failure) bool {
	return f.Kind == other.Kind && f.Signature().Sites == other.Signature().Sites
}

func (f Failure) String() string {
	if f.Kind == Assertion && len(f.Sites) > 0 {
		return strings.TrimSpace(f.Sites[0] + ": " + f.Message + " " + f.Detail)
	}
	return f.Message
}

// A Signature is a failure as a token stores it: Sites and Message are checksums.
type Signature struct {
	Kind           Kind
	Sites, Message uint32
}

// variableValue matches what differs between two reports of one failure.
var variableValue = lazyregexp.MustCompile(`"[^"]*"|0x[0-9a-f]+|-?[0-9][0-9.]*([nµm]?s\b)?`)

// Signature returns f's signature, which ignores directories and the values in the message.
func (f Failure) Signature() Signature {
	var sites []string
	for _, site := range f.Sites {
		sites = append(sites, path.Base(site))
	}
	slices.Sort(sites)
	return Signature{
		Kind:    f.Kind,
		Sites:   crc32.ChecksumIEEE([]byte(strings.Join(sites, " "))),
		Message: crc32.ChecksumIEEE([]byte(variableValue.ReplaceAllString(f.Message, "#"))),
	}
}

// Matches is [Failure.Same] across an edit, which may have moved the line or
// changed the message. The zero Signature matches every assertion.
func (s Signature) Matches(f Failure) bool {
	other := f.Signature()
	return s.Kind == other.Kind && (s.Sites == other.Sites || s.Message == other.Message || s == Signature{})
}
