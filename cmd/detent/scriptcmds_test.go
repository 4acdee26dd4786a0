package main

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/detent/detent/cmd/detent/internal/testproc"
)

// scriptCommands are those that scripts have beyond testscript's own:
//
//	status N PROGRAM ...   as exec, but the exit status must be N
//	verdicts               reads the last stdout as go test -json, checks that whatever
//	                       started has ended once, and prints "pass pkg TestA" for each verdict
//	steady                 prints the last stdout with times and log names taken out
//	wellformed FILE        checks that FILE is XML
//	await FILE             waits until FILE exists
//	age FILE...            makes files an hour old
var scriptCommands = map[string]func(*testscript.TestScript, bool, []string){
	"status": cmdStatus, "verdicts": cmdVerdicts, "steady": cmdSteady,
	"wellformed": cmdWellFormed, "await": cmdAwait, "age": cmdAge,
}

func cmdVerdicts(ts *testscript.TestScript, _ bool, _ []string) {
	open := make(map[string]int)
	for line := range strings.Lines(ts.ReadFile("stdout")) {
		var e testproc.Event
		ts.Check(json.Unmarshal([]byte(line), &e))
		name := strings.TrimSpace(path.Base(e.Package) + " " + e.Test)
		switch {
		case e.Action == testproc.Start || e.Action == testproc.Started:
			open[e.Package+" "+e.Test]++
		case e.Action.Ends():
			open[e.Package+" "+e.Test]--
			fmt.Fprintln(ts.Stdout(), e.Action, name)
		}
	}
	for name, n := range open {
		if n != 0 {
			ts.Fatalf("%s has %d more starts than verdicts", name, n)
		}
	}
}

var unsteady = regexp.MustCompile(`\b\d+(\.\d+)?m?s\b|\d{8}T[\d.]+Z`)

func cmdSteady(ts *testscript.TestScript, _ bool, _ []string) {
	fmt.Fprint(ts.Stdout(), unsteady.ReplaceAllString(ts.ReadFile("stdout"), "TIME"))
}

func cmdWellFormed(ts *testscript.TestScript, _ bool, args []string) {
	dec := xml.NewDecoder(strings.NewReader(ts.ReadFile(args[0])))
	for {
		if _, err := dec.Token(); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			ts.Fatalf("%s: %v", args[0], err)
		}
	}
}

func cmdAwait(ts *testscript.TestScript, _ bool, args []string) {
	for giveUp := time.Now().Add(5 * time.Minute); time.Now().Before(giveUp); {
		if _, err := os.Stat(ts.MkAbs(args[0])); err == nil {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	ts.Fatalf("%s never appeared", args[0])
}

func cmdAge(ts *testscript.TestScript, _ bool, args []string) {
	then := time.Now().Add(-time.Hour)
	for _, name := range args {
		ts.Check(os.Chtimes(ts.MkAbs(name), then, then))
	}
}
