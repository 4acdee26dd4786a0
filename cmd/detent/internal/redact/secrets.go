package redact

import (
	"cmp"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A shorter value is a switch or a count far more often than a secret.
const minGuessedLength = 6

var (
	secretName = regexp.MustCompile(`(?i)TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|AUTHORIZATION|_WEBHOOK|_PWD$` +
		`|(API|ACCESS|PRIVATE)KEY|(^|_)(KEYS?|CREDS?|DSN|PRIVATE)(_|$)|(^|_)(PASS|PAT|AUTH|JWT|COOKIE)$`)
	// settingName matches variables that describe a secret and do not hold one.
	settingName = regexp.MustCompile(`(?i)_(FILE|PATH|DIR|SOCK|NAME|TYPE|TTL|TIMEOUT|LENGTH|SIZE|LIMIT|COUNT|ENABLED|ALGORITHM)$` +
		`|(^|_)(MAX|MIN)_|TOKENIZER|^GIT_CONFIG_KEY_`)
	// publicValue matches switches and well-known default passwords, which are
	// also words in import paths, test names and ordinary output.
	publicValue = regexp.MustCompile(`(?i)^(enabled?|disabled?|required|optional|default|always|:memory:|localhost|` +
		`password|secret|example|testing|postgres|postgresql|mariadb|rabbitmq)$`)
	// The group of each pattern is a credential inside a longer value.
	embeddedCredentials = []*regexp.Regexp{
		regexp.MustCompile(`//[^/:@\s]*:([^/\s]+)@`),       // scheme://user:password@host
		regexp.MustCompile(`//([^/:@\s]{20,})@`),           // scheme://token@host
		regexp.MustCompile(`^[^/:@\s]*:(\S+)@(?:\w+\(|/)`), // user:password@tcp(host)/database
		regexp.MustCompile(`(?i)(?:password|passwd|\bpwd|token|secret|api_?key|accountkey)=('[^']+'|"[^"]+"|[^\s&;]+)`),
		regexp.MustCompile(`(?i)\b(?:bearer|basic) ([\w.~+/=-]{12,})$`),
	}
)

// checkedNames memoizes suggestsSecret: a command creates several redactors for one environment.
var checkedNames sync.Map

func suggestsSecret(name string) bool {
	isSecret, ok := checkedNames.Load(name)
	if !ok {
		isSecret = secretName.MatchString(name) && !settingName.MatchString(name)
		checkedNames.Store(name, isSecret)
	}
	return isSecret.(bool)
}

func matchesAny(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(strings.ToUpper(pattern), strings.ToUpper(name))
		return ok
	})
}

// findSecrets returns the non-empty secrets in one variable. If the user has
// declared it secret, its value is one however short or common it is.
func findSecrets(name, value string, declared bool) (secrets []string) {
	addIfPlausible := func(text string) {
		if text = strings.TrimSpace(text); len(text) >= minGuessedLength && !publicValue.MatchString(text) {
			secrets = append(secrets, text)
		}
	}
	value = strings.TrimSpace(value)
	if declared && value != "" {
		secrets = append(secrets, value)
	}
	if declared || suggestsSecret(name) && !isExistingPath(value) {
		addIfPlausible(value)
		for line := range strings.Lines(value) { // t.Log indents each line
			addIfPlausible(line)
		}
	}
	for _, pattern := range embeddedCredentials {
		for _, match := range pattern.FindAllStringSubmatch(value, -1) {
			credential := strings.Trim(match[1], `'"`)
			decoded, _ := url.PathUnescape(credential)
			secrets = append(secrets, match[0]) // in its context, even a short password is unambiguous
			addIfPlausible(credential)
			addIfPlausible(cmp.Or(decoded, credential))
		}
	}
	return secrets
}

func isExistingPath(value string) bool {
	if !filepath.IsAbs(value) {
		return false
	}
	_, err := os.Stat(value)
	return err == nil
}
