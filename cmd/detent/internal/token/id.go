package token

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

var idPattern = lazyregexp.MustCompile(`^[0-9a-f]{8}$`)

// ComputeID returns the short ID of the token whose text is given. Only a checkout
// that has stored the token can resolve it.
func ComputeID(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:4])
}

// IsID reports whether word has the form of a short ID.
func IsID(word string) bool { return idPattern.MatchString(word) }
