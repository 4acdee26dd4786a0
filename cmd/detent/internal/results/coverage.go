package results

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Coverage is the sum of coverage profiles.
type Coverage struct {
	Mode string `json:"mode"`
	// Blocks holds each block's count under its position and its number of
	// statements, as a profile writes them: "a/b.go:3.14,5.2 1".
	Blocks map[string]int64 `json:"blocks"`
}

// AddProfile adds a profile in go's text format.
func (c *Coverage) AddProfile(profile string) error {
	for line := range strings.Lines(profile) {
		line = strings.TrimSpace(line)
		if mode, ok := strings.CutPrefix(line, "mode: "); ok {
			c.Mode = mode
			continue
		}
		space := strings.LastIndexByte(line, ' ')
		count, err := strconv.ParseInt(line[space+1:], 10, 64)
		if space < 0 || err != nil {
			return fmt.Errorf("bad line in a coverage profile: %.80q", line)
		}
		c.add(line[:space], count)
	}
	return nil
}

// Add adds other, which may be nil.
func (c *Coverage) Add(other *Coverage) error {
	if other == nil {
		return nil
	}
	if c.Mode == "" {
		c.Mode = other.Mode
	}
	if other.Mode != "" && other.Mode != c.Mode {
		return fmt.Errorf("cannot merge coverage of modes %s and %s", c.Mode, other.Mode)
	}
	for block, count := range other.Blocks {
		c.add(block, count)
	}
	return nil
}

func (c *Coverage) add(block string, count int64) {
	if c.Blocks == nil {
		c.Blocks = make(map[string]int64)
	}
	sum, known := c.Blocks[block]
	if !known {
		block = strings.Clone(block) // or it would keep its whole profile alive
	}
	if sum += count; c.Mode == "set" {
		sum = min(sum, 1)
	}
	c.Blocks[block] = sum
}

// FormatSummary says, as go does, how many of the statements ran.
func (c *Coverage) FormatSummary() string {
	var covered, all int
	for block, count := range c.Blocks {
		statements, _ := strconv.Atoi(block[strings.LastIndexByte(block, ' ')+1:])
		all += statements
		if count > 0 {
			covered += statements
		}
	}
	if all == 0 {
		return "coverage: [no statements]"
	}
	return fmt.Sprintf("coverage: %.1f%% of statements", 100*float64(covered)/float64(all))
}

// Profile returns the coverage in go's text format.
func (c *Coverage) Profile() []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "mode: %s\n", c.Mode)
	for _, block := range slices.Sorted(maps.Keys(c.Blocks)) {
		fmt.Fprintln(&b, block, c.Blocks[block])
	}
	return b.Bytes()
}
