package engine

import "slices"

// hooks returns every change that the engine makes to existing files. The code
// that the hooks call is under _std.
func hooks() []hook {
	return slices.Concat(schedulerHooks, channelHooks, timeHooks, syncHooks, orderHooks, escapeHooks, networkHooks, virtualHooks, signalHooks, delayHooks, testingHooks)
}

// active guards code on a hot path.
func active(code string) string { return "if sim.Active { " + code + " }" }

// drawing guards what the engine may also decide before the tests begin.
func drawing(code string) string { return "if sim.Active || sim.Startup != 0 { " + code + " }" }

// switchPoint is a switch point before an operation on the named pointer.
func switchPoint(object string) string {
	return active("sim.SwitchPoint(unsafe.Pointer(" + object + "))")
}

func fileSwitchPoint(object string) string {
	return active("sim.SwitchPointFile(unsafe.Pointer(" + object + "))")
}

const (
	mutexGo    = "internal/sync/mutex.go"
	procGo     = "runtime/proc.go"
	synctestGo = "runtime/synctest.go"
	timeGo     = "runtime/time.go"
	testingGo  = "testing/testing.go"
)

var schedulerHooks = []hook{
	field("runtime/runtime2.go", "g", "task *simTask; simRealClock, simPoller bool"),
	field(synctestGo, "synctestBubble", "sim *simulation"),
	entry(synctestGo, "synctestBubble.changegstatus synctestBubble.incActive synctestBubble.decActive", "if bubble.sim != nil { return }"),
	entry(synctestGo, "synctestWait", "if simWait() { return }"),
	replace("runtime/traceback.go", "goroutineheader", "gp.bubble", "simStrict($0)"),
	replace(synctestGo, "synctest_isInBubble", "getg().bubble", "simStrict($0)"),

	// No call may be made for the runtime's own goroutines: it could be preempted,
	// and a collector's worker must wake on the processor that chose it.
	entry(procGo, "gopark", "if getg().task != nil { simWillPark(reason) }"),
	exit(procGo, "gopark", "if getg().task != nil { simResumed() }"),
	after(procGo, "park_m", "dropg()", active("simParked(gp)")),
	before(procGo, "ready", "runqput(", "if sim.Active && simReady(gp) { releasem(mp); return }"),
	before(procGo, "goyield_m", "runqput(", "if simYielded(gp) { schedule() }"),
	entry(procGo, "Gosched", "if sim.Active && simGosched(sys.GetCallerPC()) { return }"),
	entry(procGo, "newproc", active("simWillSpawn()")),
	before(procGo, "newproc", "runqput(", "if simSpawned(newg, false) { return }"),
	exit(procGo, "newproc", active("simDidSpawn()")),
	entry(procGo, "goexit1", "if getg().task != nil { simWillEnd() }"),
	entry("runtime/debug.go", "NumGoroutine", active("simCountsGoroutines()")),
	after(procGo, "gdestroy", "dropg()", "simExited(gp)"),
	// Goroutines that wait for the run token are runnable but in no run queue.
	entry(procGo, "checkdead", active("return")),

	entry("runtime/coro.go", "newcoro", active("simWillSpawn()")),
	after("runtime/coro.go", "newcoro", "gp = newproc1(", "simSpawned(gp, true)"),
	entry("runtime/coro.go", "coroswitch_m", "if sim.Active && gp.coroarg.gp != 0 { simCoroswitch(gp, gp.coroarg.gp.ptr()) }"),

	entry("runtime/panic.go", "fatalpanic fatalthrow", "systemstack(simReportExit)"),
	entry(procGo, "os_beforeExit", "simReportExit()"),
}

var channelHooks = []hook{
	field("runtime/chan.go", "hchan", "virtual bool"),
	replace("runtime/chan.go", "makechan", "c.bubble = b", "simMadeChan(c, b)"),
	entry("runtime/chan.go", "chansend", active(`simChanPoint("chan send", c); simSends(c)`)),
	entry("runtime/chan.go", "chanrecv", active(`simChanPoint("chan receive", c)`)),
	entry("runtime/chan.go", "closechan", active(`simChanPoint("close", c)`)),
	exit("runtime/chan.go", "chansend1", active(`simWoke("chan send", 0)`)),
	exit("runtime/chan.go", "closechan", active(`simWoke("close", 0)`)),
	entry("runtime/chan.go", "chanlen", active(`simChanPoint("len", c)`)),
	entry("runtime/select.go", "selectgo", active(`simChanPoint("select", cas0.c)`)),
	after("runtime/select.go", "selectgo", "pollorder = pollorder[:norder]", active("simOrderSelect(scases, pollorder, nsends)")),

	entry("context/context.go", "cancelCtx.Err", switchPoint("c")),
	entry("context/context.go", "cancelCtx.cancel timerCtx.cancel", active("sim.SwitchPointThrough(unsafe.Pointer(c))")),
}

var timeHooks = []hook{
	field(timeGo, "timer", "virtual bool; rank uint32; setter *simTask; site *simSite; stack uint64; setByModule bool"),
	before(timeGo, "newTimer", "t.modify(", "simNewTimer(&t.timer)"),
	entry(timeGo, "resetTimer", active("when = simRebase(&t.timer, when)")),
	replace(timeGo, "stopTimer resetTimer timer.modify timer.maybeAdd timer.maybeRunChan blockTimerChan", "getg().bubble", "t.owner()"),
	replace(timeGo, "timer.maybeRunChan blockTimerChan", "c.bubble", "t.chanOwner(c)"),
	entry(timeGo, "timer.modify", "if t.isFake { simSets(t) }"),
	replace(timeGo, "timer.maybeAdd", "cheaprand()", "t.rank"),
	replace(timeGo, "timer.modify timer.maybeAdd", "wakeNetPoller(when)", "if !t.isFake { $0 }"),
	// When the collector asks must not change which timers stay in the heap.
	replace(timeGo, "timers.cleanHead", "gp.preemptStop", "$0 && gp.task == nil"),
	entry(timeGo, "timer.unlockAndRun", "simFires(t, bubble); var raceContext uintptr"),
	field(timeGo, "timers", "simRaceContext uintptr"),
	replace(timeGo, "timer.unlockAndRun", "raceacquirectx(tsLocal.raceCtx, unsafe.Pointer(t))", "raceContext = simAcquireTimer(t, bubble, tsLocal)"),
	replace(timeGo, "timer.unlockAndRun", "gp.m.p.ptr().timers.raceCtx", "raceContext"),
	after(timeGo, "timeSleep", "gp.sleepWhen =", "if simVirtualEnabled && !t.isFake { simNoteRealTimer(t, 0) }"),
	entry(timeGo, "timeSleep", active("simWillSleep(ns)")),
	entry(timeGo, "time_runtimeNow", drawing("if sec, nsec, mono, ok := simNow(); ok { return sec, nsec, mono }")),
	entry(timeGo, "time_runtimeNano", active("simCatchUp()")),
	entry("time/time.go", "Now Since Until", active("sim.ReadsClock()")),
	replace("time/time.go", "Since Until", "runtimeIsBubbled()", "(sim.Active || $0)"),
	entry("time/sleep.go", "Timer.Stop Timer.Reset", switchPoint("t")),
	entry("time/tick.go", "Ticker.Stop Ticker.Reset", switchPoint("t")),
}

var syncHooks = []hook{
	// Lock and Unlock must stay small enough to inline. So their fast paths are
	// made to fail while the engine is active, and the hooks go in the slow ones.
	replace(mutexGo, "Mutex.Lock", "0", "sim.MutexFree"),
	replace(mutexGo, "Mutex.Unlock", "0", "sim.MutexFree"),
	entry(mutexGo, "Mutex.lockSlow Mutex.TryLock", switchPoint("m")),
	exit(mutexGo, "Mutex.lockSlow", active("sim.Holds(unsafe.Pointer(&m.sema), 1); sim.SwitchPointAfter(unsafe.Pointer(m))")),
	before(mutexGo, "Mutex.TryLock", "return true", active("sim.Holds(unsafe.Pointer(&m.sema), 1)")),
	entry(mutexGo, "Mutex.unlockSlow", active("sim.Holds(unsafe.Pointer(&m.sema), -1); defer sim.SwitchPointAfter(unsafe.Pointer(m))")),

	entry("sync/rwmutex.go", "RWMutex.*Lock RWMutex.Unlock RWMutex.RUnlock", switchPoint("rw")),
	exit("sync/rwmutex.go", "RWMutex.RLock", active("sim.Holds(unsafe.Pointer(&rw.writerSem), 1)")),
	before("sync/rwmutex.go", "RWMutex.TryRLock", "return true", active("sim.Holds(unsafe.Pointer(&rw.writerSem), 1)")),
	entry("sync/rwmutex.go", "RWMutex.RUnlock", active("sim.Holds(unsafe.Pointer(&rw.writerSem), -1)")),
	exit("sync/rwmutex.go", "RWMutex.Unlock RWMutex.RUnlock", active("sim.SwitchPointAfter(unsafe.Pointer(rw))")),

	before("runtime/sema.go", "semacquire1", "goparkunlock(", active("simWillAwait(addr, profile)")),
	entry("runtime/sema.go", "internal_sync_nanotime", "if t := getg().task; t != nil { return simLockTime(t.sim) }"),
	entry(procGo, "internal_sync_runtime_canSpin", "if getg().task != nil { return false }"),
	replace("runtime/sema.go", "notifyListNotifyAll notifyListNotifyOne", "s.g.bubble != nil", "simStrict(s.g.bubble) != nil"),

	entry("sync/waitgroup.go", "WaitGroup.Add WaitGroup.Done WaitGroup.Wait", switchPoint("wg")),
	entry("sync/cond.go", "Cond.Wait Cond.Signal Cond.Broadcast", switchPoint("c")),
	exit("sync/waitgroup.go", "WaitGroup.Done", active("sim.SwitchPointIfWoke()")),
	exit("sync/cond.go", "Cond.Signal Cond.Broadcast", active("sim.SwitchPointIfWoke()")),
	entry("sync/once.go", "Once.Do", switchPoint("o")),
	entry("sync/pool.go", "Pool.Put", "if sim.Active && p.simPut(x) { return }"),
	entry("sync/pool.go", "Pool.Get", active("if x, done := p.simGet(); done { return x }")),
	entry("sync/map.go", "Map.*", switchPoint("m")),
	entry("sync/atomic/type.go", "Bool.* Int32.* Int64.* Uint32.* Uint64.* Uintptr.* Pointer.*", switchPoint("x")),
	entry("sync/atomic/value.go", "Value.*", switchPoint("v")),
	// This one has only an intrinsic, and is inlined into packages built with NoIntrinsics.
	entry("crypto/internal/constanttime/*.go", "boolToUint8", "return *(*uint8)(unsafe.Pointer(&b))"),

	// Goroutines share these, and two calls in a row are not one step.
	entry("log/log.go", "Print* Logger.Print*", switchPoint("nil")),
	entry("log/slog/logger.go", "Debug* Info* Warn* Error* Logger.Debug* Logger.Info* Logger.Warn* Logger.Error*", switchPoint("nil")),
	entry("expvar/expvar.go", "Int.Value Float.Value String.Value *.Get *.Set *.Add", switchPoint("v")),

	entry("os/file.go", "File.Read File.ReadAt File.Write File.WriteAt File.WriteString File.Seek", fileSwitchPoint("f")),
	entry("os/file_posix.go", "File.Close", fileSwitchPoint("f")),
	entry("os/file_posix.go", "File.Sync", active("sim.Spend(1e6)")), // programs name files by the millisecond
	entry("os/*.go", "Open Create OpenFile ReadFile WriteFile ReadDir Stat Lstat Mkdir MkdirAll Remove RemoveAll Rename", fileSwitchPoint("nil")),
	// A goroutine that is still writing there makes t.TempDir's cleanup fail.
	before("os/removeall_at.go", "removeAllFrom", "unlinkError :=", active(`sim.PointFor("removing an emptied directory")`)),
	entry("os/env.go", "Getenv LookupEnv Setenv Unsetenv", switchPoint("nil")),
}

var orderHooks = []hook{
	replace("internal/runtime/maps/*.go", "*", "m.seed", "($0&0 | simHashSeed)"),
	replace("internal/runtime/maps/runtime_alg.go", "AlgInit initAlgAES", "bootstrapRand()", "uint64(i+1) * 0x9e3779b97f4a7c15"),
	exit("internal/runtime/maps/table.go", "Iter.Init", drawing("it.simOrder()")),
	before("internal/runtime/maps/table.go", "Iter.Next", "if it.dirIdx < 0", "if it.dirIdx == simSnapshotted { it.simNext(); return }"),
	entry("internal/runtime/maps/runtime.go", "runtime_mapassign", active("simInserts(typ.Key, key)")),
	entry("internal/runtime/maps/runtime_fast64.go", "runtime_mapassign_fast64ptr", active("key := key; simInserts(typ.Key, unsafe.Pointer(&key))")),
	entry("sync/map.go", "Map.Store Map.LoadOrStore Map.Swap", active("sim.Inserts(key)")),
	// Its maps' order changes nothing, and would cost time and schedules.
	entry("reflect/deepequal.go", "DeepEqual", active("defer sim.DisableSwitchPoints(sim.DisableSwitchPoints(true))")),
	entry("sync/map.go", "Map.Range", "if sim.Active && m.simRange(f) { return }"),

	before("math/rand/rand.go", "runtimeSource.Int63", "return int64(runtime_rand()", drawing("if n, ok := sim.Random(); ok { return int64(n & rngMask) }")),
	before("math/rand/rand.go", "runtimeSource.Uint64", "return runtime_rand()", seededReturn),
	field("math/rand/rng.go", "rngSource", "fromClock bool"),
	entry("math/rand/rng.go", "rngSource.Seed", "rng.fromClock = sim.FromClock(seed)"),
	before("math/rand/rng.go", "rngSource.Uint64", "return uint64(x)", "if rng.fromClock { if n, ok := sim.PlannedRandom(); ok { return n } }"),
	before("math/rand/v2/rand.go", "runtimeSource.Uint64", "return runtime_rand()", seededReturn),
	before("hash/maphash/*.go", "randUint64", "return runtime_rand()", seededReturn),
	entry("crypto/internal/sysrand/rand.go", "Read", "if sim.Active && sim.FillCryptoRand(b) { return }"),
}

var seededReturn = drawing("if n, ok := sim.Random(); ok { return n }")

var escapeHooks = []hook{
	entry("runtime/debug.go", "GOMAXPROCS NumCPU", active(`simEscapeIfUser("the number of cores", 0)`)),
	entry("runtime/mfinal.go", "SetFinalizer", active("simWatchesCollector()")),
	entry("runtime/mcleanup.go", "AddCleanup", active("simWatchesCollector()")),
	entry("runtime/mgc.go", "GC", active("simCollects()")),
	exit("runtime/mgc.go", "GC", active("simDidCollect()")),
	entry("weak/pointer.go", "Pointer.Value", active(`sim.UserEscape("a weak pointer")`)),

	replace("os/exec.go", "StartProcess", "startProcess(name, argv, attr)", "simStarted($0)"),
	entry("os/exec.go", "Process.Wait", active("defer sim.Child(-1); simDelayWait()")),
	entry("internal/poll/fd_poll_runtime.go", "pollDesc.prepare", `if sim.Active && !isFile { sim.Contact("a real socket") }`),
}

var testingHooks = []hook{
	field(testingGo, "common", "sim simT"),
	replace("testing/synctest/synctest.go", "Test", "synctest.Run", "simBubbleFor(t)"),
	entry(testingGo, "MainStart", "sim.EndPackageInit()"),
	entry(testingGo, "runTests", "loop := simBeginLoop(); defer loop.end()"),
	before(testingGo, "runTests", "if shouldFailFast()", "tests, again := loop.repeat(i, tests); if !again { break }"),
	replace(testingGo, "runTests", "t.Run", "loop.runner(t)"),
	entry(testingGo, "tRunner", "t.simBegin()"),
	// These only save time, a third of a short run's.
	before(testingGo, "tRunner", "t.start =", "sim.DisableSwitchPoints(true)"),
	before(testingGo, "tRunner", "fn(t)", "sim.DisableSwitchPoints(false)"),
	before(testingGo, "tRunner", "err := recover()", "sim.DisableSwitchPoints(true)"),
	after(testingGo, "tRunner", "fn(t)", "sim.DisableSwitchPoints(true)"),
	before(testingGo, "common.runCleanup", "cleanup()", "sim.DisableSwitchPoints(false)"),
	replace(testingGo, "tRunner", "callerName(0)", `"testing.tRunner"`),
	replace(testingGo, "T.Run", "runtime.Callers(2, pc[:])", "0; if t.parent != nil { n = $0 }"),
	entry(testingGo, "T.report", "if t.simNothingToReport() { return }"),
	after(testingGo, "tRunner", "err := recover()", "err = t.simRecovered(err)"),
	before(testingGo, "tRunner", "for root := &t.common; root.parent != nil;", "t.simEnd()"),
	entry(testingGo, "common.Error common.Errorf common.Fatal common.Fatalf", "c.simFails()"),
	entry(testingGo, "common.Error common.Errorf common.Log common.Logf", switchPoint("c")),
	entry(testingGo, "T.Deadline", "if simProcess.virtual && !t.isSynctest && !t.tstate.deadline.IsZero() { return t.simDeadline(), true }"),
	before(testingGo, "T.Parallel", "t.signal <- true", "t.simHoldRealTime(-1)"),
	after(testingGo, "T.Parallel", "<-t.parent.barrier", "t.simHoldRealTime(1); var raceContext uintptr; if t.simMayOverlap() { raceContext = sim.ForkRaceContext() }"),
	before(testingGo, "T.Parallel", "t.start =", "sim.RestoreRaceContext(raceContext)"),
	// Tests and benchmarks are timed on the real clock.
	entry("testing/testing_other.go", "highPrecisionTimeNow highPrecisionTimeSince", "sim.RealClock(true); defer sim.RealClock(false)"),
	entry("testing/allocs.go", "AllocsPerRun", "sim.DisableSwitchPoints(true); defer sim.DisableSwitchPoints(false)"),
}
