package testrun

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/detent/detent/cmd/detent/internal/artifacts"
	"github.com/detent/detent/cmd/detent/internal/environment"
	"github.com/detent/detent/cmd/detent/internal/results"
)

func (p *processRecorder) Failed(failures []*results.Test, rawOutput io.WriterTo) {
	log := p.saveRawLog(rawOutput)
	for _, t := range failures {
		t.Log = log
		p.saveArtifacts(t)
	}
}

// saveRawLog returns the log's path for the results, or "" if it was not saved.
func (p *processRecorder) saveRawLog(rawOutput io.WriterTo) string {
	dir, err := p.logs.reserveEntry(p.run)
	if err != nil {
		return ""
	}
	name := fmt.Sprintf("%d-%s.log", p.logs.entryCount, path.Base(p.process.Spec.Binary.ImportPath))
	file, err := os.Create(filepath.Join(dir, name))
	if err != nil {
		return ""
	}
	redacted := p.launcher.Redactor().NewWriter(file)
	_, err = rawOutput.WriteTo(redacted)
	if errors.Join(err, redacted.Flush(), file.Close()) != nil {
		_ = os.Remove(file.Name())
		return ""
	}
	return p.logs.formatRelative(file.Name())
}

func (r *recorder) createArtifactDir(run *results.Run, names ...string) (*artifacts.Dir, error) {
	parent, err := r.artifacts.reserveEntry(run)
	if err != nil {
		return nil, err
	}
	return artifacts.Create(parent, names, r.launcher.Redactor())
}

func (p *processRecorder) saveArtifacts(t *results.Test) {
	during, services := p.popInterval(t.Name), p.launcher.Services().Instances
	dir, err := p.createArtifactDir(p.run, p.process.Spec.Binary.ImportPath, cmp.Or(t.Name, "package"))
	if err != nil {
		return
	}
	output := joinFailureOutput(t)
	dir.AddText("output.txt", output)
	dir.AddText("settings.json", p.formatSettings())
	for i, service := range services {
		dir.Add(service.Name+".log", service.Log(during.logStart[i], during.logEnd[i]))
	}
	for test, source := range during.artifactDirs {
		dir.AddTree(append([]string{"files"}, strings.Split(test, "/")[1:]...), source)
	}
	if t.Log != "" && (t.Cause != "" || strings.Contains(output, "[detent cut ")) {
		p.addProcessLog(dir, filepath.Join(p.launcher.Config.Dir, t.Log))
	}
	dir.AddText("report.txt", formatReport(observedFailure{
		plan: p.plan, launcher: p.launcher, opts: p.opts, process: p.process,
		test: t, output: output,
		startedTests: p.startedTests[:during.startedCount],
	}, dir.Err()))

	t.Artifacts = p.artifacts.formatRelative(dir.Path)
	t.MoreInArtifacts = len(during.artifactDirs)+len(services) > 0
}

func joinFailureOutput(t *results.Test) string {
	var output strings.Builder
	for sub := range t.All() {
		if sub.Status == results.Failed {
			fmt.Fprintf(&output, "--- FAIL: %s\n%s", cmp.Or(sub.Name, "the package"), sub.Details().Output)
		}
	}
	return output.String()
}

func (p *processRecorder) addProcessLog(dir *artifacts.Dir, path string) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	dir.Add("process.log", file)
	if p.timedOut {
		dir.AddDump("goroutines.txt", file)
	}
}

// formatReport returns report.txt. saveErr says which other artifacts are missing.
func formatReport(f observedFailure, saveErr error) string {
	var text strings.Builder
	addLine := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&text, "%-12s %s\n", name+":", value)
		}
	}
	t := f.test
	addLine("test", t.Name)
	addLine("package", f.process.Spec.Binary.ImportPath)
	addLine("environment", f.launcher.EnvironmentName)
	addLine("started", t.Started.UTC().Format("2006-01-02 15:04:05.000 MST"))
	addLine("took", t.Wall.Duration().String())
	for sub := range t.All() {
		if sub != t && sub.Status == results.Failed {
			addLine("failed", sub.Name)
		}
		addLine("cause", sub.Details().Cause)
	}
	addLine("rerun", t.Rerun)
	if t.Name != "" {
		addLine("replay", f.formatReplayCommand())
		addLine("diagnose", f.formatDiagnoseCommand())
	}
	if saveErr != nil {
		addLine("not saved", saveErr.Error())
	}
	return text.String()
}

// reportedVariables are the inherited variables that are known to change what a test does.
var reportedVariables = []string{"TZ", "LANG", "LC_ALL", "GOMAXPROCS", "GODEBUG", "GOFLAGS", "GOGC"}

// formatSettings returns settings.json. It has the variables that detent set, and of
// those inherited only the names, but for reportedVariables.
func (p *processRecorder) formatSettings() string {
	spec, redactor := &p.process.Spec, p.launcher.Redactor()
	vars, inherited, versions := map[string]string{}, []string{}, map[string]string{}
	for _, setting := range spec.BaseEnv {
		name, value, _ := strings.Cut(setting, "=")
		inherited = append(inherited, name)
		if slices.Contains(reportedVariables, name) {
			vars[name] = redactor.Redact(value) // before JSON escapes it
		}
	}
	for _, setting := range slices.Concat(spec.Binary.Env, spec.Env) {
		name, value, _ := strings.Cut(setting, "=")
		vars[name] = redactor.Redact(value)
	}
	for _, service := range p.launcher.Services().Instances {
		versions[service.Name] = service.Version
	}
	slices.Sort(inherited)
	declared := p.launcher.Environment
	declared.Vars = nil // they are in vars
	text, _ := json.MarshalIndent(struct {
		Version     int                     `json:"detentSettings"`
		Go          string                  `json:"go"`
		Platform    string                  `json:"platform"`
		Cores       int                     `json:"machineCores"`
		Seed        uint64                  `json:"seed"`
		Virtual     bool                    `json:"virtual"`
		Isolated    bool                    `json:"isolated"`
		Environment string                  `json:"environment,omitempty"`
		Declared    environment.Environment `json:"declared,omitzero"`
		Services    map[string]string       `json:"services,omitempty"`
		Args        []string                `json:"args"`
		Vars        map[string]string       `json:"vars"`
		Inherited   []string                `json:"inherited"`
	}{
		1, p.run.GoVersion, p.run.Platform, runtime.NumCPU(), p.seed, p.run.Virtual, p.process.Isolated,
		p.launcher.EnvironmentName, declared, versions, redactor.RedactAll(spec.Args), vars, inherited,
	}, "", "  ")
	return string(text) + "\n"
}

// saveServiceLogs saves the whole log of every service, for a run that one of them stopped.
func (r *recorder) saveServiceLogs(run *results.Run) {
	if dir, err := r.createArtifactDir(run, "services"); err == nil {
		for _, service := range r.launcher.Services().Instances {
			dir.Add(service.Name+".log", service.Log(0, service.LogSize()))
		}
	}
}
