package kineto

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
)

// rankLabel matches the pid of an event in a file that merges several ranks, such as "[TP00-DP01] 900".
var rankLabel = regexp.MustCompile(`(?i)^(\[.+\]|rank ?\d+)\D*(\d*)`)

// device is a GPU as one rank numbers it.
type device struct {
	rank timeline.Process
	id   int64
}

func compareDevices(a, b device) int {
	return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.id, b.id))
}

// rank returns the process of an event. A trace is of one process, unless its pids carry the labels of ranks.
func (r *reader) rank(e *event) timeline.Process {
	if !e.pid.IsString() {
		return 0
	}
	rank, known := r.rankOfPID[string(e.pid)]
	if known {
		return rank
	}
	if parts := rankLabel.FindStringSubmatch(e.pid.String()); parts != nil {
		rank = timeline.Process(r.ranks.Index(parts[1]))
	}
	r.rankOfPID[string(e.pid)] = rank
	return rank
}

// pidOf returns the number in an event's pid.
func pidOf(e *event) int64 {
	if !e.pid.IsString() {
		return integer(e.pid)
	}
	parts := rankLabel.FindStringSubmatch(e.pid.String())
	if parts == nil {
		return integer(e.pid)
	}
	pid, _ := strconv.ParseInt(parts[2], 10, 64) // A label without a number names the rank's only device.
	return pid
}

// threadKey tells threads apart by the text of their pid and tid, each of which may be a number or a string.
type threadKey struct{ pid, tid string }

// thread returns the thread of an event.
func (r *reader) thread(e *event) timeline.Thread {
	// Events come in long runs of one thread.
	if len(r.threads) > 0 && r.lastKey.pid == string(e.pid) && r.lastKey.tid == string(e.tid) {
		return r.lastThread
	}
	key := threadKey{pid: string(e.pid), tid: string(e.tid)}
	thread, known := r.threads[key]
	if !known {
		thread = r.rank(e).Thread(len(r.threads))
		r.threads[key] = thread
	}
	r.lastKey = key
	r.lastThread = thread
	return thread
}

// noteCaller records the pid of a thread that calls CUDA.
func (r *reader) noteCaller(e *event) {
	thread := r.thread(e)
	if _, known := r.callers[thread]; !known {
		r.callers[thread] = string(e.pid)
	}
}

// checkRanks returns an error if processes without the label of a rank use the same correlation id. Nothing then
// says which of them launched a kernel.
func (r *reader) checkRanks() error {
	pids := slices.Compact(slices.Sorted(maps.Values(r.callers)))
	if len(pids) <= max(1, len(r.ranks.List)) {
		return nil
	}
	pidOfCall := map[timeline.CallID]string{}
	for i := range r.Calls {
		call := &r.Calls[i]
		pid := r.callers[call.Thread]
		earlier, seen := pidOfCall[call.ID()]
		if seen && earlier != pid && call.Correlation != 0 {
			return errors.New("the trace merges several processes, and does not say which launched each kernel; " +
				"give the traces of the ranks themselves")
		}
		pidOfCall[call.ID()] = pid
	}
	return nil
}

// stall is time that a rank lost to the profiler. It applies to all of the rank's threads.
type stall struct {
	timeline.Interval
	name string
	rank timeline.Process
}

// addStalls files the stalls under the threads to which they apply.
func (r *reader) addStalls() {
	for _, s := range r.stalls {
		if !r.Merged {
			r.AddStall(s.name, timeline.AnyThread, s.Interval)
			continue
		}
		for thread := range r.callers {
			if thread.Process() == s.rank {
				r.AddStall(s.name, thread, s.Interval)
			}
		}
	}
}
