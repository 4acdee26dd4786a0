package spool

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var mark = regexp.MustCompile(`\[detent cut (\d+) bytes of output here\]\n`)

func TestClipKeepsBothEndsAndCountsTheRest(t *testing.T) {
	for seed := range uint64(30) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var c Clip
		var all strings.Builder
		for i := range rng.IntN(1 << rng.IntN(16)) {
			line := fmt.Sprintln(i, strings.Repeat("x", rng.IntN(100)))
			c.Add(line)
			all.WriteString(line)
		}
		for _, limit := range []int{512, 2 * clipEnd} {
			got, whole := c.Shorten(limit), all.String()
			at := mark.FindStringSubmatchIndex(got)
			if at == nil {
				if got != whole || len(got) > limit {
					t.Errorf("seed %d: %d of %d bytes came back, unmarked", seed, len(got), len(whole))
				}
				continue
			}
			head, tail := got[:at[0]], got[at[1]:]
			cut, _ := strconv.Atoi(got[at[2]:at[3]])
			if !strings.HasPrefix(whole, head) || !strings.HasSuffix(whole, tail) || len(head)+cut+len(tail) != len(whole) || len(head)+len(tail) > limit {
				t.Errorf("seed %d: head %d, cut %d and tail %d of %d bytes", seed, len(head), cut, len(tail), len(whole))
			}
		}
	}
}

func TestSpool(t *testing.T) {
	text := bytes.Repeat([]byte("0123456789"), memoryLimit)
	through := func(s *Spool) []byte {
		defer s.Close()
		for chunk := range bytes.SplitAfterSeq(text, []byte("9")) {
			_, _ = s.Write(chunk)
		}
		var out bytes.Buffer
		if _, err := s.WriteTo(&out); err != nil {
			t.Fatal(err)
		}
		return out.Bytes()
	}
	if got := through(new(Spool)); !bytes.Equal(got, text) {
		t.Errorf("%d of %d bytes came back", len(got), len(text))
	}
	if got := through(&Spool{Limit: memoryLimit}); len(got) > 2*memoryLimit || !mark.Match(got) {
		t.Errorf("past the limit: %d bytes, marked: %v", len(got), mark.Match(got))
	}
	for _, name := range []string{"TMPDIR", "TMP"} {
		t.Setenv(name, "/no/such/dir")
	}
	if got := through(new(Spool)); !bytes.HasPrefix(got, text[:memoryLimit]) || !mark.Match(got) {
		t.Errorf("with no disk: %d bytes, marked: %v", len(got), mark.Match(got))
	}
}
