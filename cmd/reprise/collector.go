package main

import (
	"os"
	"runtime/debug"

	"github.com/reprise/reprise/traces"
)

// collectOften makes Go collect garbage whenever the heap has grown by a percentage, until restore is called. By
// default the heap may double, which a large input cannot afford. It does nothing if the user has set GOGC.
func collectOften(percent int) (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	previous := debug.SetGCPercent(percent)
	return func() { debug.SetGCPercent(previous) }
}

// collectOftenFor is [collectOften] if some traces are large. For small ones it would only cost time.
func collectOftenFor(percent int, all ...*traces.Trace) (restore func()) {
	const manyRows = 100_000
	var total int64
	for _, trace := range all {
		rows, _ := trace.Extent()
		total += rows
	}
	if total < manyRows {
		return func() {}
	}
	return collectOften(percent)
}
