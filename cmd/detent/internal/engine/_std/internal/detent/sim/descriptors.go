package sim

// DescriptorUses has, for each descriptor, the kinds of system call made on it
// since the entry was cleared. Linux's package syscall keeps it while Active.
var DescriptorUses [1 << 16]uint8

// The kinds of system call in DescriptorUses.
const (
	UsedOptions = 1 << iota
	UsedOtherwise
)
