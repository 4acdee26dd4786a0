// Package ci knows what continuous integration systems are running for, and writes pipelines for them.
package ci

import (
	"os"
	"slices"
)

// The events that [DetectEvent] tells apart.
const (
	PullRequest = "pull-request"
	Main        = "main"
	Nightly     = "nightly"
)

// systems has, for each one that is recognised, the variable that says why a pipeline was started.
var systems = []struct {
	variable             string
	pullRequest, nightly []string
}{
	{"GITHUB_EVENT_NAME", []string{"pull_request", "pull_request_target"}, []string{"schedule"}},
	{"CI_PIPELINE_SOURCE", []string{"merge_request_event", "external_pull_request_event"}, []string{"schedule"}},
	{"BUILD_REASON", []string{"PullRequest"}, []string{"Schedule"}},
	{"BUILDKITE_SOURCE", nil, []string{"schedule"}},
}

// DetectEvent returns what the CI system is running for. Whatever is neither a pull request nor a
// schedule counts as Main. It is false outside the systems that it knows.
func DetectEvent() (event string, ok bool) {
	for _, system := range systems {
		switch why := os.Getenv(system.variable); {
		case why == "":
		case slices.Contains(system.nightly, why):
			return Nightly, true
		case slices.Contains(system.pullRequest, why), !slices.Contains([]string{"", "false"}, os.Getenv("BUILDKITE_PULL_REQUEST")):
			return PullRequest, true
		default:
			return Main, true
		}
	}
	return "", false
}
