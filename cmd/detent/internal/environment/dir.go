package environment

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// A serviceDir holds one service's data and log. It is in the temporary directory, where another user
// can reach it and a socket's path is short.
//
// Before it exists it is recorded in the registry, under a lock that the run holds. So a record
// that can be locked belongs to a run that is dead, and whatever it names can go.
type serviceDir struct {
	path   string
	record *flock.Flock
}

const dirPrefix = "detent-service-"

// dirName matches exactly the names that createServiceDir gives.
var dirName = regexp.MustCompile(`^` + dirPrefix + `[a-z2-7]{10}$`)

func createServiceDir(registry string) (*serviceDir, error) {
	name := dirPrefix + strings.ToLower(rand.Text()[:10])
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	d := &serviceDir{path: filepath.Join(temp, name), record: flock.New(filepath.Join(registry, name+".lock"))}
	if err := os.MkdirAll(registry, 0o700); err != nil {
		return nil, err
	}
	if err := d.record.Lock(); err != nil {
		return nil, err
	}
	if err := os.WriteFile(d.pathFile(), []byte(d.path), 0o600); err != nil {
		return d, err
	}
	if err := os.Mkdir(d.path, 0o700); err != nil {
		return d, err
	}
	if err := os.Chmod(d.path, 0o711); err != nil { // whatever the umask
		return d, err
	}
	return d, os.Mkdir(d.dataPath(), 0o700)
}

func (d *serviceDir) dataPath() string { return filepath.Join(d.path, "data") }
func (d *serviceDir) pathFile() string { return strings.TrimSuffix(d.record.Path(), ".lock") + ".path" }

// keeperLock is held for as long as a keeper has processes in the directory.
func (d *serviceDir) keeperLock() *flock.Flock {
	return flock.New(filepath.Join(d.path, "keeper.lock"))
}

// remove leaves the record if the directory will not go, for a later run to try again.
func (d *serviceDir) remove() {
	err := os.RemoveAll(d.path)
	if err == nil {
		_ = os.Remove(d.pathFile())
	}
	_ = d.record.Close()
	if err == nil {
		_ = os.Remove(d.record.Path())
	}
}

// Sweep returns once nothing is left of the services of runs that were killed.
func Sweep(ctx context.Context, registry string) {
	entries, _ := os.ReadDir(registry)
	for _, entry := range entries {
		name, ok := strings.CutSuffix(entry.Name(), ".path")
		if !ok || !dirName.MatchString(name) {
			continue
		}
		d := &serviceDir{record: flock.New(filepath.Join(registry, name+".lock"))}
		// A shared lock, or a run that is waiting here would pass for the live owner.
		if dead, _ := d.record.TryRLock(); !dead {
			continue
		}
		if path, _ := os.ReadFile(d.pathFile()); filepath.Base(string(path)) == name {
			d.path = string(path)
			d.waitForKeeper(ctx)
		}
		d.remove()
	}
}

func (d *serviceDir) waitForKeeper(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*stopGrace)
	defer cancel()
	lock := d.keeperLock()
	_, _ = lock.TryRLockContext(ctx, 5*time.Millisecond)
	_ = lock.Close()
}
