package inject

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"io"
	"sync"
	"uuid"
)

func StartTasks(ctx context.Context, group *sync.WaitGroup, task func()) {
	group.Go(task)               // want "cannot order or wait for this goroutine"
	context.AfterFunc(ctx, task) // want "cannot order or wait for this goroutine"
	group.Wait()
}

func DrawValues(key []byte, source io.Reader) {
	_ = rand.Text()                   // want "cannot replace rand.Text"
	_, _ = rand.Read(key)             // want "cannot replace rand.Read; take an io.Reader"
	_, _ = rand.Prime(rand.Reader, 8) // want "cannot replace rand.Reader"
	_ = uuid.NewV7()                  // want "cannot replace uuid.NewV7"
	_, _ = rand.Prime(source, 8)
	_, _, _ = ed25519.GenerateKey(rand.Reader)
}

type Signer struct {
	source io.Reader
	token  func() string
}

func NewSigner() *Signer { return &Signer{source: rand.Reader, token: rand.Text} }
