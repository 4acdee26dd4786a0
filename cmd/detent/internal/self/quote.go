package self

import (
	"os"
	"regexp"
	"runtime"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// Quote returns words as a command line for the user's shell: cmd.exe on Windows,
// except under Git Bash or MSYS2, and a POSIX shell elsewhere.
func Quote(words ...string) string {
	if runtime.GOOS != "windows" || os.Getenv("MSYSTEM") != "" {
		return shellescape.QuoteCommand(words)
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quoteForWindows(word)
	}
	return strings.Join(quoted, " ")
}

var (
	// PowerShell splits an unquoted flag at a dot or a colon.
	windowsLiteral = regexp.MustCompile(`^(-[\w=/-]*|[\w./\\][\w./\\:@=+-]*)$`)
	// Backslashes are literal, except before a quotation mark.
	trailingBackslashes = regexp.MustCompile(`\\+("|$)`)
)

// quoteForWindows quotes word for cmd.exe and then for a Go program's argument parser.
func quoteForWindows(word string) string {
	if windowsLiteral.MatchString(word) {
		return word
	}
	// cmd.exe expands %NAME% even inside quotes, so each percent sign is escaped outside them.
	parts := strings.Split(word, "%")
	for i, part := range parts {
		part = trailingBackslashes.ReplaceAllStringFunc(part, func(match string) string {
			return strings.TrimSuffix(match, `"`) + match
		})
		// So is each quotation mark: with a backslash for the parser and a caret for cmd.exe.
		parts[i] = `"` + strings.ReplaceAll(part, `"`, `"\^""`) + `"`
	}
	return strings.Join(parts, "^%")
}
