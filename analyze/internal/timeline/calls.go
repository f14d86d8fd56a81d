package timeline

import (
	"regexp"
	"strings"
)

// CallClass is what an API call does. It goes by the name, because the sync
// types in nsys exports are not reliable.
type CallClass uint8

// The classes of call.
const (
	OtherCall CallClass = iota
	KernelLaunch
	GraphLaunch
	Synchronize
	// BlockingCopy returns when the copy is done; AsyncCopy may return before.
	BlockingCopy
	AsyncCopy
	MemsetCall
	// Free waits for the device; Allocate does not.
	Free
	Allocate
	ModuleLoad
	BeginCapture
	EndCapture
	GraphBuild
)

var (
	versionSuffix = regexp.MustCompile(`(_v\d+|_ptsz|_ptds)+$`)
	apiPrefix     = regexp.MustCompile(`^(cuda|cu|hip)`)

	// callRules are tried in order, on names without their prefix.
	callRules = []struct {
		name  *regexp.Regexp
		class CallClass
	}{
		{regexp.MustCompile(`^GraphLaunch$`), GraphLaunch},
		{regexp.MustCompile(`^StreamBeginCapture`), BeginCapture},
		{regexp.MustCompile(`^StreamEndCapture`), EndCapture},
		{regexp.MustCompile(`^Graph[A-Z]`), GraphBuild},
		{regexp.MustCompile(`Launch(Cooperative)?Kernel`), KernelLaunch},
		{regexp.MustCompile(`Synchronize$`), Synchronize},
		{regexp.MustCompile(`^Memcpy.*Async`), AsyncCopy},
		{regexp.MustCompile(`^Memcpy`), BlockingCopy},
		{regexp.MustCompile(`^Memset`), MemsetCall},
		{regexp.MustCompile(`^(Mem)?Free(Host)?$`), Free},
		{regexp.MustCompile(`^(Malloc|Free|Host(Alloc|Register|Unregister)|Mem(Alloc|Free|HostAlloc|HostRegister|Create|Release|Map|Unmap|SetAccess|Address))`), Allocate},
		{regexp.MustCompile(`^(Module|Library)Load`), ModuleLoad},
	}
)

// APIName takes version and per-thread suffixes off the name of a call.
func APIName(recorded string) string {
	return versionSuffix.ReplaceAllString(strings.TrimSpace(recorded), "")
}

// ClassOf classifies an [APIName].
func ClassOf(name string) CallClass {
	name = apiPrefix.ReplaceAllString(name, "")
	for _, rule := range callRules {
		if rule.name.MatchString(name) {
			return rule.class
		}
	}
	return OtherCall
}

// LostLaunches returns the indices of the kernel and graph launches that should
// have GPU records and have none. A launch during stream capture runs nothing.
func (t *Timeline) LostLaunches() []int32 {
	captures := map[Process][]Interval{}
	began := map[Thread]int64{}
	for _, call := range t.Calls {
		if start, capturing := began[call.Thread]; call.Class == BeginCapture && !call.Failed && !capturing {
			began[call.Thread] = call.Start
		} else if call.Class == EndCapture && capturing {
			captures[call.Thread.Process()] = append(captures[call.Thread.Process()], Interval{start, call.End})
			delete(began, call.Thread)
		}
	}
	for process, intervals := range captures {
		captures[process] = Union(intervals)
	}
	var lost []int32
	for i, call := range t.Calls {
		launches := call.Class == KernelLaunch || call.Class == GraphLaunch
		if launches && !call.Launched && !call.Failed && !call.Nested &&
			len(Overlapping(captures[call.Thread.Process()], Interval{call.Start, call.Start + 1})) == 0 {
			lost = append(lost, int32(i))
		}
	}
	return lost
}
