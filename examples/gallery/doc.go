// Package gallery holds classic concurrency bugs, each beside its fix. Most
// pass nearly every run of go test, and none is a data race, so -race is silent
// too.
//
// One test checks both versions of each. The buggy ones are left out unless the
// build tag "bugs" is set:
//
//	detent explore -tags bugs ./examples/gallery
package gallery
