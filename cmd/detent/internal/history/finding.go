package history

import (
	"encoding/json"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
)

// A Finding is the latest failure of a test that explore, diagnose or replay has forced.
type Finding struct {
	Package string    `json:"package" redact:"-"`
	Test    string    `json:"test"`
	Found   time.Time `json:"found"`
	Token   string    `json:"token" redact:"-"`
	ID      string    `json:"id,omitempty" redact:"-"`
	Failure string    `json:"failure"`
	// Forcing says in a few words what it takes, and Turns where.
	Forcing string   `json:"forcing,omitempty"`
	Turns   []string `json:"turns,omitempty"`
	Steps   []Step   `json:"steps,omitempty"`
	// Orders has the passing and the failing order side by side.
	Orders string `json:"orders,omitempty"`

	// Only diagnose knows these.
	Cause    string   `json:"cause,omitempty"`
	Culprits []string `json:"culprits,omitempty"`
	Remedy   string   `json:"remedy,omitempty"`
}

// A Step is one thing that happened on the way to a failure.
type Step struct {
	// Omitted counts the steps before this one that were left out.
	Omitted int `json:"omitted,omitempty"`
	// Goroutine counts from 1, and is 0 for the clock.
	Goroutine int           `json:"goroutine"`
	Elapsed   time.Duration `json:"elapsed,omitempty"`
	What      string        `json:"what"`
	Site      string        `json:"site,omitempty"`
	Forced    bool          `json:"forced,omitempty"`
	// Origin, on a goroutine's first step, is its function and where it was started.
	Origin string `json:"origin,omitempty"`
}

func findingKey(pkg, test string) []byte { return []byte(pkg + "\x00" + test) }

// AddFinding replaces the finding of a test. One with the same token keeps its diagnosis.
// The ID of a replaced finding stays valid.
func (s Store) AddFinding(f Finding) error {
	f.Turns, f.Steps, f.Culprits = slices.Clone(f.Turns), slices.Clone(f.Steps), slices.Clone(f.Culprits) // they are the caller's
	s.redactor.RedactFields(&f)
	return s.transact(true, func(tx *bolt.Tx) error {
		bucket, key := tx.Bucket(bucketFindings), findingKey(f.Package, f.Test)
		var old Finding
		if json.Unmarshal(bucket.Get(key), &old) == nil && old.Token == f.Token && f.Cause == "" {
			s.redactor.RedactFields(&old) // an earlier release stored it unredacted
			f.Cause, f.Culprits, f.Remedy = old.Cause, old.Culprits, old.Remedy
		}
		data, err := json.Marshal(f)
		if err != nil {
			return err
		}
		if err := bucket.Put(key, data); err != nil || f.ID == "" {
			return err
		}
		tokens, err := tx.CreateBucketIfNotExists(bucketTokens)
		if err != nil {
			return err
		}
		return tokens.Put([]byte(f.ID), []byte(f.Token))
	})
}

// LookupToken returns the token of the finding that was added with this ID, or "".
func (s Store) LookupToken(id string) (token string, err error) {
	err = s.transact(false, func(tx *bolt.Tx) error {
		if tokens := tx.Bucket(bucketTokens); tokens != nil {
			token = string(tokens.Get([]byte(id)))
		}
		return nil
	})
	return token, err
}

// DropFinding forgets the finding with this token, once its fix has been verified.
func (s Store) DropFinding(token string) error {
	findings, err := s.Findings()
	for _, f := range findings {
		if f.Token == token {
			return s.transact(true, func(tx *bolt.Tx) error {
				return tx.Bucket(bucketFindings).Delete(findingKey(f.Package, f.Test))
			})
		}
	}
	return err
}

// Findings returns the findings, by package and test.
func (s Store) Findings() (findings []Finding, err error) {
	err = s.transact(false, func(tx *bolt.Tx) error {
		return tx.Bucket(bucketFindings).ForEach(func(_, data []byte) error {
			var f Finding
			if err := json.Unmarshal(data, &f); err != nil {
				return s.newDamageError(err)
			}
			findings = append(findings, f)
			return nil
		})
	})
	return findings, err
}
