// Package uuid has the shape of the usual ones.
package uuid

func NewString() string        { return "" }
func NewV5(name string) string { return name }
