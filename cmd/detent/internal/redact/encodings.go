package redact

import (
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/detent/detent/cmd/detent/internal/lazyregexp"
)

// tempDirUnsafe matches what t.TempDir drops from a test's name.
var tempDirUnsafe = lazyregexp.MustCompile(`[^\pL\pN!#$%&()+,.=@^_{}~-]`)

// listEncodings returns the single-line forms that secret takes in test output,
// test names and commands.
func listEncodings(secret string) []string {
	subtest := rewriteAsSubtest(secret)
	pattern := regexp.QuoteMeta(subtest)
	forms := []string{
		url.QueryEscape(secret), url.PathEscape(secret), url.User(secret).String(),
		html.EscapeString(secret), escapeXML(secret),
	}
	if len(secret) >= minGuessedLength {
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(secret)))
	}
	if name := tempDirUnsafe.ReplaceAllString(subtest, ""); len(name) >= minGuessedLength {
		forms = append(forms, name)
	}
	// A -run pattern anchors each level of a name.
	for _, form := range []string{secret, subtest, regexp.QuoteMeta(secret), pattern, strings.ReplaceAll(pattern, "/", "$/^")} {
		jsonForm, _ := json.Marshal(form)
		forms = append(forms, form,
			trimQuotes(strconv.Quote(form)), trimQuotes(strconv.QuoteToASCII(form)), trimQuotes(string(jsonForm)),
			strings.ReplaceAll(form, "'", `'"'"'`), strings.ReplaceAll(form, "'", `'\''`), strings.ReplaceAll(form, `"`, `""`))
	}
	return slices.DeleteFunc(forms, func(form string) bool { return strings.Contains(form, "\n") })
}

// rewriteAsSubtest returns the name that t.Run gives to a subtest called text.
func rewriteAsSubtest(text string) string {
	var name strings.Builder
	for _, r := range text {
		switch {
		case unicode.IsSpace(r):
			name.WriteByte('_')
		case strconv.IsPrint(r):
			name.WriteRune(r)
		default:
			name.WriteString(trimQuotes(strconv.QuoteRune(r)))
		}
	}
	return name.String()
}

func escapeXML(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // a Builder does not fail
	return escaped.String()
}

func trimQuotes(quoted string) string { return quoted[1 : len(quoted)-1] }
