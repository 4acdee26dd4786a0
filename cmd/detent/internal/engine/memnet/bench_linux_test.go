package memnet

import (
	"fmt"
	"testing"
)

func BenchmarkWriteAndRead(b *testing.B) {
	for _, size := range []int{100, 32 << 10, 1 << 20} {
		for name, network := range map[string]*Network{"memory": shared, "kernel": nil} {
			b.Run(fmt.Sprint(size, "/", name), func(b *testing.B) {
				client, server := world{b, network}.pair()
				p := make([]byte, size)
				b.SetBytes(int64(size))
				for b.Loop() {
					for sent, received := 0, 0; received < size; {
						n, _ := client.send(p[sent:], nil)
						m, _ := server.receive(p[received:])
						sent, received = sent+max(n, 0), received+max(m.N, 0)
					}
				}
			})
		}
	}
}
