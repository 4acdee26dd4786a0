//go:build !linux

package net

import (
	"context"
	"internal/poll"
	"syscall"
)

// Only Linux has the network in memory. Here every socket is real.

type detentSocket struct{}

var detentBind = syscall.Bind

func (fd *netFD) detent() *poll.FD                                           { return &fd.pfd }
func (*netFD) detentOpened(sockaddr)                                         {}
func (*netFD) detentConnect(context.Context, syscall.Sockaddr) (bool, error) { return false, nil }
func (*netFD) detentAccept() (*netFD, bool, error)                           { return nil, false, nil }
func (*netFD) detentInvolved(any) bool                                       { return false }
func detentInHostsFile(string) bool                                          { return false }
