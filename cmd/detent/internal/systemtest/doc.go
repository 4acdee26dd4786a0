// Package systemtest tests detent with the real programs that it works beside: PostgreSQL,
// Chromium, qemu, Node.js and Kubernetes. It has no code but its tests.
//
// They run only with DETENT_SYSTEM_TESTS=1, on Linux, and then a missing program fails them.
// The one for Kubernetes needs DETENT_KUBERNETES_TESTS=1 instead. DETENT_KILLS sets how many runs
// TestKilledRunsLeaveNothing ends, 6 by default.
package systemtest
