//go:build race && linux

package memnet

func init() { uninstrumented = true }
