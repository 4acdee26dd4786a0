//go:build !linux

package environment

import "syscall"

func signalOnParentDeath(*syscall.SysProcAttr, syscall.Signal) {}
func adoptOrphans()                                            {}
func killOrphans()                                             {}
