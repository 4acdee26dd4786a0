package failure

import "strings"

// parseTestifyError parses the "Error:" field of testify's report, if it starts
// at line. detail is the field's other lines, joined.
func parseTestifyError(line string, following []string) (message, detail string, ok bool) {
	message, ok = strings.CutPrefix(strings.TrimSpace(line), "Error:")
	if !ok {
		return "", "", false
	}
	var words []string
	for _, line := range following {
		label, text, ok := strings.Cut(strings.TrimPrefix(strings.TrimLeft(line, " "), "\t"), "\t")
		if !ok || strings.TrimSpace(label) != "" || strings.TrimSpace(text) == "" {
			break
		}
		words = append(words, strings.Fields(text)...)
	}
	return strings.TrimSpace(message), truncate(strings.Join(words, " ")), true
}

func truncate(text string) string {
	const maxRunes = 200
	if runes := []rune(text); len(runes) > maxRunes {
		return string(runes[:maxRunes]) + "..."
	}
	return text
}
