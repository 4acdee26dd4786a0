// Package detent runs tests of concurrent, timed code so that they cannot flake.
//
//	func TestRetry(t *testing.T) {
//		detent.Run(t, func(t *detent.T) {
//			fetchWithBackoff(t.Context()) // ordinary code: time.Sleep, context, go
//			if t.Elapsed() != 7*time.Second {
//				t.Errorf("gave up after %v", t.Elapsed())
//			}
//		})
//	}
//
// [Run] opens a [testing/synctest] bubble, so all of package time is virtual
// with nothing injected. The clock moves only while every goroutine in the
// bubble is durably blocked, in synctest's sense, and then jumps to the next
// timer.
//
// # Tasks
//
// A task is a function started with [T.Go], [T.Background] or one of the test's
// dispatchers. It is queued until the body blocks or calls a verb. Tasks start
// in launch order, each once everything else is blocked. The test waits for
// foreground tasks, and cancels background ones. A plain go statement works as
// well, but starts at once, and its goroutine must be gone when the test ends.
//
// # Verbs
//
// [T.Settle] runs what can run now. [T.Advance], [T.AdvanceTo] and
// [T.AdvanceBefore] move the clock by a known amount, [T.Drain] as far as it
// takes, and [T.Threshold] pins an instant from both sides. Any goroutine in
// the bubble may call them, until the last cleanup has run.
//
// # The engine
//
// All of this works under plain go test. Under "detent explore", a seed other
// than 0 releases queued tasks and tied timers together, and chooses how they
// interleave. Nor does the default order synchronize them for the race detector.
package detent
