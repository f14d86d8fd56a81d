package main

import (
	"os"
	"runtime/debug"
)

// collectOften makes Go collect garbage whenever the heap has grown by a percentage, until restore is called. By default
// the heap may double, which a large input cannot afford. It does nothing if the user has set GOGC.
func collectOften(percent int) (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	previous := debug.SetGCPercent(percent)
	return func() { debug.SetGCPercent(previous) }
}
