// Command bubbletea is a terminal program that counts seconds while it waits for
// a slow job. Its tests run the real Bubble Tea runtime on virtual time.
package main

import (
	"fmt"
	"log"
	"time"

	tea "charm.land/bubbletea/v2"
)

const (
	timeout = 30 * time.Second // until the program gives up
	linger  = 2 * time.Second  // for which the result stays on screen
)

type (
	tickMsg struct{}
	doneMsg string
)

type model struct {
	job     func() string
	waited  time.Duration
	outcome string
}

func tick() tea.Cmd {
	return tea.Tick(time.Second, func(time.Time) tea.Msg { return tickMsg{} })
}

func (m model) Init() tea.Cmd {
	return tea.Batch(tick(), func() tea.Msg { return doneMsg(m.job()) })
}

func (m model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if key, ok := msg.(tea.KeyPressMsg); ok && key.String() == "q" {
		return m, tea.Quit
	}
	if m.outcome != "" {
		return m, nil
	}
	switch msg := msg.(type) {
	case tickMsg:
		if m.waited += time.Second; m.waited < timeout {
			return m, tick()
		}
		return m.end("gave up")
	case doneMsg:
		return m.end(string(msg))
	}
	return m, nil
}

func (m model) end(outcome string) (tea.Model, tea.Cmd) {
	m.outcome = outcome
	return m, tea.Tick(linger, func(time.Time) tea.Msg { return tea.Quit() })
}

func (m model) View() tea.View {
	if m.outcome != "" {
		return tea.NewView(m.outcome)
	}
	return tea.NewView(fmt.Sprintf("waiting %v", m.waited))
}

func main() {
	job := func() string {
		time.Sleep(3500 * time.Millisecond)
		return "built"
	}
	if _, err := tea.NewProgram(model{job: job}).Run(); err != nil {
		log.Fatal(err)
	}
}
