package memnet

import (
	"sync"
	"sync/atomic"
)

// A chunk is a packet or a stretch of a stream, in a list that one goroutine
// appends to while another follows it. It grows until it has a next.
type chunk struct {
	space  []byte
	filled atomic.Int64
	next   atomic.Pointer[chunk]
}

// A stream takes space in two sizes, so that small writes rarely allocate and an
// idle connection holds little.
const smallSpace, largeSpace = 4 << 10, 32 << 10

// spares holds large spaces. It would order its users, so the race detector's
// builds put nothing in it.
var spares sync.Pool

func (c *chunk) data() []byte { return c.space[:c.filled.Load()] }

// follow starts the next chunk with as much of p as fits in space.
func (c *chunk) follow(space, p []byte) *chunk {
	next := &chunk{space: space}
	next.filled.Store(int64(copyBytes(space, p)))
	c.next.Store(next)
	return next
}

// extend appends p to the stream that ends at c, and returns the new end.
func (c *chunk) extend(p []byte) *chunk {
	filled := len(c.data())
	n := copyBytes(c.space[filled:], p)
	c.filled.Store(int64(filled + n))
	for p = p[n:]; len(p) > 0; p = p[len(c.data()):] {
		c = c.follow(spaceFor(len(p)), p)
	}
	return c
}

func spaceFor(size int) []byte {
	if size <= smallSpace {
		return make([]byte, smallSpace)
	}
	if !raceDetector {
		if spare, ok := spares.Get().(*[largeSpace]byte); ok {
			return spare[:]
		}
	}
	return make([]byte, largeSpace)
}

// leave returns the next of a stream's chunks, once c has been read.
func (c *chunk) leave() *chunk {
	if !raceDetector && len(c.space) == largeSpace {
		spares.Put((*[largeSpace]byte)(c.space))
	}
	return c.next.Load()
}
