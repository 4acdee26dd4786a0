package failure

import (
	"bufio"
	"io"
	"regexp"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

const quitHeader = "SIGQUIT: quit\n"

var (
	dumpStart     = regexp.MustCompile(quitHeader + "|" + timeoutPrefix)
	headerAddress = lazyregexp.MustCompile(` (gp|m|mp)=\w+`)
	registerLine  = lazyregexp.MustCompile(`^(\w{1,6} +0x[0-9a-f]+|PC=0x.*)$`)
)

// FindDump returns the offset in r of the goroutine dump that SIGQUIT or -timeout caused.
func FindDump(r io.Reader) (offset int64, ok bool) {
	match := dumpStart.FindReaderIndex(bufio.NewReader(r))
	if match == nil {
		return 0, false
	}
	return int64(match[0]), true
}

// A Dump is output that ends with the stacks that Go prints on SIGQUIT.
type Dump struct {
	// Before is the output that precedes the dump.
	Before string
	// Goroutines have no addresses in their headers.
	Goroutines []Stack
	// Other holds the dump's lines that are neither stacks nor registers.
	Other []string
}

// ParseDump splits output, which has no dump if Goroutines is empty.
func ParseDump(output string) Dump {
	before, text, _ := strings.Cut(output, quitHeader)
	dump := Dump{Before: before}
	for block := range strings.SplitSeq(text, "\n\n") {
		lines := strings.Split(strings.Trim(block, "\n"), "\n")
		if isGoroutineHeader(lines[0]) {
			stack := parseStack(lines)
			stack.Header = headerAddress.ReplaceAllString(stack.Header, "")
			dump.Goroutines = append(dump.Goroutines, stack)
			continue
		}
		for _, line := range lines {
			if line != "" && !registerLine.MatchString(line) {
				dump.Other = append(dump.Other, line)
			}
		}
	}
	return dump
}
