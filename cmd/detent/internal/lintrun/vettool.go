package lintrun

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/tools/go/analysis/unitchecker"

	"github.com/detent/detent/cmd/detent/internal/build"
	"github.com/detent/detent/cmd/detent/lint"
)

// settingsVariable carries the settings from `detent lint` to the vet tool.
const settingsVariable = "DETENT_LINT_SETTINGS"

// wireSettings keeps Dir, which lint.Settings leaves out of its encodings.
type wireSettings struct {
	Settings lint.Settings
	Dir      string
}

func encodeSettings(settings lint.Settings) string {
	wire := wireSettings{Settings: settings}
	if len(settings.Inject) > 0 { // or projects could not share the work on the standard library
		wire.Dir = settings.Dir
	}
	text, _ := json.Marshal(wire)
	return string(text)
}

// IsVetCall reports whether these are arguments that go vet gives to its tool.
func IsVetCall(args []string) bool {
	if len(args) == 1 && (args[0] == "-V=full" || args[0] == "-flags") {
		return true
	}
	return len(args) > 0 && strings.HasSuffix(args[len(args)-1], "vet.cfg") && (len(args) == 1 || strings.HasPrefix(args[0], "-"))
}

// ServeVet answers a call from go vet. Unless `detent lint` is behind the call, load supplies the
// settings for the current directory. It may end the process rather than return.
func ServeVet(args []string, load func() (lint.Settings, error)) error {
	debug.SetGCPercent(400) // the process is short, and all that it allocates stays in use
	var unit unitchecker.Config
	unitFile := args[len(args)-1]
	if strings.HasSuffix(unitFile, ".cfg") {
		text, err := os.ReadFile(unitFile)
		if err == nil {
			err = json.Unmarshal(text, &unit)
		}
		if err = cmp.Or(err, checkRelease(unit.GoVersion)); err != nil {
			return err
		}
		if unit.Module == nil && unit.ModulePath != "" { // only an older go sets one without the other
			return build.OldToolchainError("an older release")
		}
	}

	var wire wireSettings
	var err error
	if text := os.Getenv(settingsVariable); text != "" {
		err = json.Unmarshal([]byte(text), &wire)
		wire.Settings.Dir = wire.Dir
	} else if needsSettings(args, unit) {
		wire.Settings, err = load()
	}
	if err != nil {
		return err
	}
	analyzer, err := lint.New(wire.Settings)
	if err != nil {
		return fmt.Errorf("detent.toml: lint: %w", err)
	}
	if args[0] == "-V=full" {
		return printCacheKey(wire.Settings)
	}
	unitchecker.Main(analyzer)
	return nil
}

// needsSettings reports whether a call depends on the detent.toml of its directory. A
// dependency's is not the user's concern, and go vet would hide an error from -flags.
func needsSettings(args []string, unit unitchecker.Config) bool {
	return args[0] != "-flags" && !unit.VetxOnly && (unit.Module == nil || unit.Module.Version == "")
}

// printCacheKey tells go vet what its cached reports depend on: this executable and the settings.
func printCacheKey(settings lint.Settings) error {
	name, err := os.Executable()
	if err != nil {
		return err
	}
	self, err := os.Open(name)
	if err != nil {
		return err
	}
	defer self.Close()
	sum := crc32.NewIEEE() // a cryptographic hash would be a tenth of a warm run
	size, err := io.Copy(sum, self)
	if err != nil {
		return err
	}
	_, err = fmt.Printf("detent version %d-%x %x\n", size, sum.Sum32(), encodeSettings(settings))
	return err
}
