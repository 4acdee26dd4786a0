package tomlfile

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// Limits of a document. The decoder's time is quadratic in the number of distinct keys.
const (
	maxKeys       = 10_000 // the entries of a [[table]] share their keys
	maxEntries    = 50_000 // of all [[table]]s
	maxDepth      = 16     // of tables and arrays
	maxKeyBytes   = 1024   // with the names of the enclosing tables
	maxErrorCount = 20
)

// A scanner checks the limits and finds unknown keys, in linear time.
type scanner struct {
	text     []byte
	newError func(line int, key, message string) error

	offset     uint32 // of the last key
	keys       map[string]bool
	inlineSize int // keys and containers inside values
	entryCount int
	errs       []error
	aborted    bool
}

// scan stops at a syntax error, which it leaves to the decoder.
func (s *scanner) scan(root reflect.Type) {
	var parser unstable.Parser
	var table []string
	tableKnown := true
	for parser.Reset(s.text); !s.aborted && parser.NextExpression(); {
		expr := parser.Expression()
		if expr.Kind == unstable.KeyValue {
			key, known := s.visitKey(root, table, expr, tableKnown)
			s.visitValue(root, key, expr.Value(), known, len(key))
			continue
		}
		table, tableKnown = s.visitKey(root, nil, expr, true)
		if expr.Kind == unstable.ArrayTable {
			s.entryCount++
			s.checkLimit(s.entryCount, maxEntries, "[[table]] entries in one file")
		}
	}
}

// visitKey returns node's full key. It reports an unknown one unless its table already was.
func (s *scanner) visitKey(root reflect.Type, table []string, node *unstable.Node, tableKnown bool) (key []string, known bool) {
	key = slices.Clone(table)
	for parts := node.Key(); !s.aborted && parts.Next(); {
		s.offset = parts.Node().Raw.Offset
		key = append(key, string(parts.Node().Data))
		name := strings.Join(key, ".")
		s.keys[name] = true
		s.checkLimit(len(key), maxDepth, "levels of nesting")
		s.checkLimit(len(name), maxKeyBytes, "bytes in one key")
		s.checkLimit(len(s.keys)+s.inlineSize, maxKeys, "distinct keys in one file")
	}
	if s.aborted || !tableKnown {
		return key, false
	}
	if !isUnknown(root, key) {
		return key, true
	}
	s.addError(strings.Join(key, "."), describeUnknownKey(root, key))
	s.checkLimit(len(s.errs), maxErrorCount, "unknown keys; the rest are not listed")
	return key, false
}

func (s *scanner) visitValue(root reflect.Type, key []string, value *unstable.Node, known bool, depth int) {
	if value.Kind != unstable.Array && value.Kind != unstable.InlineTable {
		return
	}
	s.checkLimit(depth, maxDepth, "levels of nesting")
	for children := value.Children(); !s.aborted && children.Next(); {
		switch child := children.Node(); child.Kind {
		case unstable.KeyValue:
			s.inlineSize++
			childKey, childKnown := s.visitKey(root, key, child, known)
			s.visitValue(root, childKey, child.Value(), childKnown, depth+1)
		case unstable.Array, unstable.InlineTable:
			s.inlineSize++
			s.checkLimit(len(s.keys)+s.inlineSize, maxKeys, "distinct keys in one file")
			s.visitValue(root, key, child, known, depth+1)
		default:
		}
	}
}

// isUnknown reports whether some part of key is missing from the struct that should have it.
func isUnknown(t reflect.Type, key []string) bool {
	for i := range key {
		_, fields := keysOf(t)
		if t = typeAt(t, key[i:i+1]); t == nil {
			return fields != nil // else t is no table, which the decoder reports
		}
	}
	return false
}

func (s *scanner) checkLimit(count, limit int, unit string) {
	if count > limit && !s.aborted {
		s.addError("", fmt.Sprintf("more than %d %s", limit, unit))
		s.aborted = true
	}
}

func (s *scanner) addError(key, message string) {
	line := 1 + bytes.Count(s.text[:s.offset], []byte("\n"))
	s.errs = append(s.errs, s.newError(line, key, message))
}
