// Package golangci registers detent's checks as a golangci-lint module plugin named "detent".
//
// Its settings are those of [lint.Settings], given in golangci-lint's own configuration,
// because that is what golangci-lint keys its cache by.
package golangci

import (
	"os"

	"github.com/golangci/plugin-module-register/register"
	"golang.org/x/tools/go/analysis"

	"github.com/detent/detent/cmd/detent/lint"
)

func init() { register.Plugin("detent", newPlugin) }

type plugin struct{ analyzer *analysis.Analyzer }

func newPlugin(raw any) (register.LinterPlugin, error) {
	settings, err := register.DecodeSettings[lint.Settings](raw)
	if err != nil {
		return nil, err
	}
	if settings.Dir, err = os.Getwd(); err != nil {
		return nil, err
	}
	analyzer, err := lint.New(settings)
	return plugin{analyzer}, err
}

func (p plugin) BuildAnalyzers() ([]*analysis.Analyzer, error) {
	return []*analysis.Analyzer{p.analyzer}, nil
}

func (plugin) GetLoadMode() string { return register.LoadModeTypesInfo }
