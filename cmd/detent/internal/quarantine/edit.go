package quarantine

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/detent/detent/cmd/detent/internal/config"
)

// Edit calls change on the project's current list, with other detent processes locked out.
func Edit(conf *config.Config, change func(*List) error) error {
	dir, err := conf.MakeStateDir("")
	if err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, "quarantine.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	list, err := Load(conf.Dir)
	if err != nil {
		return err
	}
	return change(list)
}

// ParseExpiry parses a date such as 2027-01-31, or a number of days from now such as 14d.
func ParseExpiry(text string, now time.Time) (expires Date, err error) {
	digits, isRelative := strings.CutSuffix(text, "d")
	if days, err := strconv.ParseUint(digits, 10, 12); err == nil && isRelative {
		return Day(now.UTC().AddDate(0, 0, int(days))), nil
	}
	if expires.UnmarshalText([]byte(text)) != nil {
		return expires, fmt.Errorf("expected a date such as 2027-01-31, or up to 4095 days such as 14d, not %q", text)
	}
	if (Entry{Expires: expires}).DaysLeft(now) < 0 {
		return expires, fmt.Errorf("%v has passed", expires)
	}
	return expires, nil
}

// FindPackage returns the package that declares e's test: e.Package if that is
// set, and otherwise the project's only such package.
func (l *List) FindPackage(e Entry) (string, error) {
	if e.Package != "" {
		if !l.TestExists(e) {
			return "", fmt.Errorf("%s has no %s", e.Package, e.Top())
		}
		return e.Package, nil
	}
	var packages []string
	for _, dir := range findDeclaringDirs(l.dir, e.Top()) {
		pkg, err := l.ResolveDir(dir)
		if err != nil {
			return "", err
		}
		packages = append(packages, pkg)
	}
	if packages == nil {
		return "", fmt.Errorf("no package of this project has a %s", e.Top())
	}
	return packages[0], requireSingleMatch(e.Name, packages)
}

// FindEntry returns the only entry for the named test. An empty pkg matches every package.
func (l *List) FindEntry(pkg, name string) (found Entry, err error) {
	var packages []string
	for _, e := range l.Entries {
		if e.Name == NormalName(name) && (pkg == "" || e.Package == pkg) {
			found, packages = e, append(packages, e.Package)
		}
	}
	if packages == nil {
		return found, fmt.Errorf("%s is not in quarantine", name)
	}
	return found, requireSingleMatch(found.Name, packages)
}

func requireSingleMatch(name string, packages []string) error {
	if len(packages) > 1 {
		return fmt.Errorf("say which package's %s: %s", name, strings.Join(packages, ", "))
	}
	return nil
}

// TestExists reports whether e's package declares its top-level test.
func (l *List) TestExists(e Entry) bool { return Declares(l.Dir(e), e.Top()) }
