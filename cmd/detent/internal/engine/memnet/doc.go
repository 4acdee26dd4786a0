// Package memnet is virtual mode's loopback network: it carries the traffic
// between a process's own sockets in memory, so that waiting for it is an
// ordinary wait on a channel, and answers each call as Linux would.
//
// Every [Socket] stands in front of a real descriptor that package net made.
// The descriptor holds the socket's options and, for a listener or a datagram
// socket, its real address, so binding is the kernel's business and external processes
// are answered too. Whatever memory cannot imitate (passing the descriptor on,
// a datagram to another process) moves the socket to the kernel with all that
// it had buffered. From then on its methods return [ErrKernel], and the caller
// uses the descriptor as if there had never been a Socket.
//
// The race detector must not take this package's bookkeeping for synchronization
// between its callers. The engine compiles it without instrumentation, and only the
// edges of real sockets stay visible: calls on one socket are ordered, and a read
// follows every earlier write.
//
// The engine compiles this package into package net's imports, so it may import
// only what net does. It is empty on systems other than Linux.
package memnet
