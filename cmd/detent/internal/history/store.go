// Package history remembers the verdicts of a project's runs, and works out from
// them which tests are flaky.
//
// The store is one bbolt file. Each call opens it for one transaction, so
// processes take turns, and one that is killed leaves the file whole.
package history

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/detent/detent/cmd/detent/internal/redact"
	"github.com/detent/detent/cmd/detent/internal/results"
	"github.com/detent/detent/cmd/detent/internal/self"
)

// FileName is the store's name, in the project's state directory.
const FileName = "history.db"

// Version is the format that this release writes.
const Version = 1

// maxRuns bounds the store. The oldest runs go first, a tenth of it at a time.
const maxRuns = 10_000

var (
	bucketMeta     = []byte("meta")
	bucketRuns     = []byte("runs")     // runKey → record
	bucketLists    = []byte("lists")    // digest → names
	bucketFindings = []byte("findings") // package and test → Finding
	bucketTokens   = []byte("tokens")   // short ID → token; created on first use
	keyVersion     = []byte("version")
)

// A Store is the history in a directory. One that was never written to is empty.
type Store struct {
	path     string
	maxRuns  int
	redactor *redact.Redactor
}

// Open returns the store in dir, which must exist by the time that it is written
// to. redactor is applied to all that is added, and modifies a run in place.
func Open(dir string, redactor *redact.Redactor) Store {
	return Store{filepath.Join(dir, FileName), maxRuns, redactor}
}

// Path returns the store's file.
func (s Store) Path() string { return s.path }

// transact runs f in one transaction. A reader's f is not called if the store is empty.
func (s Store) transact(write bool, f func(*bolt.Tx) error) (err error) {
	if info, err := os.Stat(s.path); !write && (errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0) {
		return nil
	}
	// bbolt trusts its file, and maps it into memory.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = s.newDamageError(cause)
		}
	}()
	db, err := bolt.Open(s.path, 0o666, &bolt.Options{ReadOnly: !write, Timeout: time.Minute})
	if err != nil {
		return s.explainOpenError(err)
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	db.AllocSize = 1 << 20

	inTx := db.View
	if write {
		inTx = db.Update
	}
	return inTx(func(tx *bolt.Tx) error {
		meta := tx.Bucket(bucketMeta)
		if meta == nil {
			if !write {
				return nil
			}
			if err := create(tx); err != nil {
				return err
			}
		} else if version, _ := strconv.Atoi(string(meta.Get(keyVersion))); version > Version {
			return fmt.Errorf("%s: format %d needs a newer detent; this one reads format %d", s.path, version, Version)
		}
		return f(tx)
	})
}

// explainOpenError calls the file damaged only if bbolt rejected its contents.
// Other errors, such as ENOLCK on NFS, say nothing about the file.
func (s Store) explainOpenError(err error) error {
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("another process has held %s for a minute", s.path)
	case errors.Is(err, bolterrors.ErrInvalid), errors.Is(err, bolterrors.ErrChecksum), errors.Is(err, bolterrors.ErrVersionMismatch),
		strings.Contains(err.Error(), "file size too small"):
		return s.newDamageError(err)
	}
	return fmt.Errorf("cannot open or lock %s: %w", s.path, err)
}

func (s Store) newDamageError(cause any) error {
	return fmt.Errorf("%s is damaged (%v); remove it, and \"%s\" takes the latest runs in again",
		s.path, cause, self.Command("report", "-history", filepath.Join(filepath.Dir(s.path), results.DirName)))
}

func create(tx *bolt.Tx) error {
	for _, name := range [][]byte{bucketMeta, bucketRuns, bucketLists, bucketFindings} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return tx.Bucket(bucketMeta).Put(keyVersion, []byte(strconv.Itoa(Version)))
}

// Add takes in runs or shards, but not merged ones. Taking one in again changes
// nothing. Cached packages are left out, as are runs that were interrupted: their
// tests may have failed of that.
func (s Store) Add(runs ...*results.Run) error {
	records, lists := make(map[string][]byte), make(map[string][]byte)
	for _, run := range runs {
		run.Redact(s.redactor)
		r, runLists := newRecord(run)
		if len(r.Packages) == 0 || run.Interrupted {
			continue
		}
		data, err := r.encode()
		if err != nil {
			return err
		}
		records[string(runKey(run))] = data
		maps.Copy(lists, runLists)
	}
	if len(records) == 0 {
		return nil
	}
	return s.transact(true, func(tx *bolt.Tx) error {
		if err := errors.Join(putNew(tx.Bucket(bucketLists), lists), putNew(tx.Bucket(bucketRuns), records)); err != nil {
			return err
		}
		return s.trim(tx)
	})
}

// putNew adds the values whose keys are new, and counts them in the bucket's sequence.
func putNew(bucket *bolt.Bucket, values map[string][]byte) error {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if bucket.Get([]byte(key)) != nil {
			continue
		}
		if err := errors.Join(bucket.Put([]byte(key), values[key]), bucket.SetSequence(bucket.Sequence()+1)); err != nil {
			return err
		}
	}
	return nil
}

// trim drops the oldest runs, and the lists that only they used.
func (s Store) trim(tx *bolt.Tx) error {
	runs, lists := tx.Bucket(bucketRuns), tx.Bucket(bucketLists)
	excess := int(runs.Sequence()) - s.maxRuns
	if excess <= s.maxRuns/10 {
		return nil
	}
	var oldRuns, oldLists [][]byte
	used := make(map[string]bool)
	err := runs.ForEach(func(key, data []byte) error {
		if len(oldRuns) < excess {
			oldRuns = append(oldRuns, key)
			return nil
		}
		r, err := decodeRecord(data)
		for _, p := range r.Packages {
			used[string(p.List)] = true
		}
		return err
	})
	if err != nil {
		return s.newDamageError(err)
	}
	errs := []error{runs.SetSequence(uint64(s.maxRuns)), lists.ForEach(func(key, _ []byte) error {
		if !used[string(key)] {
			oldLists = append(oldLists, key)
		}
		return nil
	})}
	for _, key := range oldRuns {
		errs = append(errs, runs.Delete(key))
	}
	for _, key := range oldLists {
		errs = append(errs, lists.Delete(key))
	}
	return errors.Join(errs...)
}
