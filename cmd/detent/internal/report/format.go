package report

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"path/filepath"

	"github.com/detent/detent/cmd/detent/internal/outfile"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/shard"
)

// A format is a kind of report file.
type format struct {
	// flag names the file on detent test and detent report. usage is its help.
	flag, usage string
	// usesHistory is set if write shows more of the page than its Run. It is then
	// also available under -history, where Run is nil.
	usesHistory bool
	// write is given a page that is already redacted.
	write func(io.Writer, *page) error
}

// To add a format, define it in a file of its own and list it here.
var formats = []format{
	junitFormat,
	htmlFormat,
	markdownFormat,
}

// Outputs are the files to write from a run's results.
type Outputs struct {
	// Files holds the path of each report by its format's flag, such as "junitfile".
	Files map[string]string
	// Coverage and Results are the paths of a coverage profile and a results file, or empty.
	Coverage, Results string
	UpdateTimings     bool
}

// AddFlags declares the flag of each format, and -update-timings.
func (o *Outputs) AddFlags(flags *flag.FlagSet) {
	o.Files = make(map[string]string)
	for _, f := range formats {
		flags.Func(f.flag, f.usage, func(path string) error {
			o.Files[f.flag] = path
			if path == "" {
				delete(o.Files, f.flag)
			}
			return nil
		})
	}
	flags.BoolVar(&o.UpdateTimings, "update-timings", false, "record how long the tests took in "+shard.TimingsFile+", which balances shards")
}

// ListFormatFlags returns the flag of each format.
func ListFormatFlags() (names []string) {
	for _, f := range formats {
		names = append(names, f.flag)
	}
	return names
}

// needsRun reports whether some output cannot be written from the history alone.
func (o Outputs) needsRun() bool {
	return o.Coverage != "" || o.Results != "" || o.UpdateTimings || o.hasFormat(false)
}

func (o Outputs) hasFormat(usesHistory bool) bool {
	for _, f := range formats {
		if o.Files[f.flag] != "" && f.usesHistory == usesHistory {
			return true
		}
	}
	return false
}

// WriteOutputs writes the files that o names. One that fails does not stop the others.
func (p Project) WriteOutputs(o Outputs, run *results.Run) error {
	page := p.newPage()
	if o.hasFormat(true) {
		_ = p.loadHistory(page, DefaultWindow) // RecordRun reports a history that cannot be read
	}
	page.Run = run
	return p.writePage(o, page)
}

func (p Project) writePage(o Outputs, page *page) error {
	p.Redactor.RedactFields(page)
	var errs []error
	addError := func(flag string, err error) {
		if err != nil {
			errs = append(errs, fmt.Errorf("-%s: %w", flag, err))
		}
	}
	if o.Results != "" {
		addError("results", page.Run.Write(o.Results, p.Redactor))
	}
	for _, f := range formats {
		if path := o.Files[f.flag]; path != "" {
			addError(f.flag, outfile.Stream(path, func(w io.Writer) error { return f.write(w, page) }))
		}
	}
	if o.Coverage != "" {
		addError("coverprofile", writeCoverage(page.Run, o.Coverage))
	}
	if o.UpdateTimings {
		addError("update-timings", updateTimings(page.Run, filepath.Join(p.Config.Dir, shard.TimingsFile)))
	}
	return errors.Join(errs...)
}

func writeCoverage(run *results.Run, path string) error {
	if run.Coverage == nil {
		return errors.New("these results have no coverage; give -cover to each shard")
	}
	return outfile.Write(path, run.Coverage.Profile())
}

func updateTimings(run *results.Run, path string) error {
	timings, err := shard.ReadTimings(path)
	if err != nil {
		return err
	}
	run.UpdateTimings(timings)
	return outfile.Write(path, timings.Encode())
}
