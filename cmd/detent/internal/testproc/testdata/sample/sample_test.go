package sample

import (
	"fmt"
	"testing"
	"time"
)

func TestPasses(t *testing.T) { fmt.Print("no newline") }

func TestSkips(t *testing.T) { t.Skip("not today") }

func TestPanics(t *testing.T) { panic("boom") }

func TestHangs(t *testing.T) {
	t.Run("inner", func(t *testing.T) { time.Sleep(time.Hour) })
}

func Example() {
	fmt.Println("hello")
	// Output: hello
}
