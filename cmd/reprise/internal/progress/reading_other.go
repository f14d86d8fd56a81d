//go:build !linux

package progress

// Reading returns "", since only Linux says how far a process has read its files.
func Reading() string { return "" }
