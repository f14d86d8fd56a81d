//go:build !linux

package clock

// New returns the most exact waiter that the system has.
func New() Waiter { return Portable{} }
