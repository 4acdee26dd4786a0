package main

import (
	"context"
	"io"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/detent/detent"
	"github.com/detent/detent/streamtest"
)

// watched reports each new screen of the model that it wraps.
type watched struct {
	tea.Model
	show func(string)
}

func (w watched) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	before := w.View().Content
	next, cmd := w.Model.Update(msg)
	if after := next.View().Content; after != before {
		w.show(after)
	}
	return watched{next, w.show}, cmd
}

// start runs a real program whose job takes the given time. The stream of its
// screens ends when the program does.
func start(t *detent.T, takes time.Duration) (*tea.Program, *streamtest.Stream[string]) {
	screens := streamtest.New[string](t)
	job := func() string {
		time.Sleep(takes)
		return "built"
	}
	program := tea.NewProgram(watched{model{job: job}, screens.Add},
		tea.WithContext(t.Context()), tea.WithInput(nil), tea.WithOutput(io.Discard), tea.WithoutSignalHandler())
	t.Go(func(context.Context) {
		_, err := program.Run()
		screens.Close(err)
	})
	// Bubble Tea cannot cancel a command, so let those in flight run out.
	t.Cleanup(func() { t.Advance(takes + linger) })
	return program, screens
}

func TestTicksAndTheJobRunTogether(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		_, screens := start(t, 2500*time.Millisecond)
		t.AdvanceBefore(2500 * time.Millisecond)
		screens.Expect("waiting 1s", "waiting 2s")
		screens.ExpectNoEvents()
		t.Advance(1)
		screens.Expect("built")
		screens.AwaitEnd()
		require.Equal(t, 4500*time.Millisecond, t.Elapsed())
	})
}

func TestGivesUp(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		_, screens := start(t, time.Hour)
		screens.Skip(29)
		screens.Await("gave up")
		assert.Equal(t, 30*time.Second, t.Elapsed())
		screens.AwaitEnd()
	})
}

func TestQuitKey(t *testing.T) {
	detent.Run(t, func(t *detent.T) {
		program, screens := start(t, time.Hour)
		screens.Await("waiting 1s")
		program.Send(tea.KeyPressMsg{Code: 'q', Text: "q"})
		screens.ExpectEnd()
	})
}
