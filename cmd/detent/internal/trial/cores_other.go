//go:build !linux

package trial

import "errors"

// CanLimitCores reports whether the [token.Cores] setting works on this system.
const CanLimitCores = false

func startOnOneCore(func() error) error { return errors.New("limiting a test to one core needs Linux") }
