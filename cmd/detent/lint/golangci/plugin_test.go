package golangci_test

import (
	"strings"
	"testing"

	"github.com/golangci/plugin-module-register/register"
	"golang.org/x/tools/go/analysis"

	_ "github.com/detent/detent/cmd/detent/lint/golangci"
)

func TestThePluginTakesGolangciLintsSettings(t *testing.T) {
	newPlugin, err := register.GetPlugin("detent")
	if err != nil {
		t.Fatal(err)
	}
	plugin, err := newPlugin(map[string]any{"inject": []any{"./internal/..."}, "disable": []any{"sleep"}})
	if err != nil {
		t.Fatal(err)
	}
	analyzers, err := plugin.BuildAnalyzers()
	if err != nil || len(analyzers) != 1 || analysis.Validate(analyzers) != nil || plugin.GetLoadMode() != register.LoadModeTypesInfo {
		t.Errorf("got %v, %v in mode %q; want one valid analyzer, with types", analyzers, err, plugin.GetLoadMode())
	}
	for want, settings := range map[string]map[string]any{
		`there is no check "sleeps"`: {"disable": []any{"sleeps"}},
		`unknown field "injected"`:   {"injected": []any{"."}},
	} {
		if _, err := newPlugin(settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want an error with %s", settings, err, want)
		}
	}
}
