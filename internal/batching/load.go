package batching

import (
	"cmp"
	"math"
	"slices"

	"github.com/reprise/reprise/traces"
)

// Load is what was measured of one engine at one load.
type Load struct {
	// Name is the user's name for it.
	Name string
	// Simulated is set if the simulated engine gave any of the replies.
	Simulated bool
	// Failed counts the requests that failed, to which the fit is not held.
	Failed int
	// Stated has the limits that the run's setup gives. A count of 0 is not known.
	Stated Limits
	// Windows are the stretches of time that stand for the load. The engine is taken to be idle before each.
	Windows []Window
	// Steps has the times of steps that were seen directly.
	Steps []SeenStep
	// Extent is the most that the engine was seen to do at once.
	Extent Extent
	// peakTokens is the most tokens that the decoding requests had together, and peakInFlight the most requests that
	// were sent and not finished.
	peakTokens, peakInFlight int64
	// clients is the size of a closed loop without think time, or 0 for any other load.
	clients int
	// kindIsKnown is set if the run says which engine it measured.
	kindIsKnown bool
	// isReplay is set if reprise sent the prompts, so that those without hashes shared nothing.
	isReplay bool
	// mayBeCut is set if the requests may be a piece of a longer log.
	mayBeCut bool
}

// Window is some requests of one replica, in the order of their sending.
type Window struct {
	// Clients, unless 0, is the size of a closed loop whose requests have no send times.
	Clients  int
	Requests []Measured
}

// Measured is a request with its times.
type Measured struct {
	Request
	Sent float64
	Times
	// Counts is set if the fit is held to the times. The other requests only keep the engine busy.
	Counts bool
	// reusable is what a cache without bounds had of the prompt, if that is known.
	reusable traces.Optional[int64]
}

// Times are the latencies of one request. One that is not known is 0.
type Times struct{ TTFT, TPOT, EndToEnd float64 }

// SeenStep is the mean time of some steps that were alike.
type SeenStep struct {
	Batch
	Seconds float64
	// Profiled is set if a profiler slowed the steps, so that only their ratios to one another count.
	Profiled bool
}

// timesOf returns the latencies of a job that has ended.
func timesOf(j *Job) Times {
	times := Times{TTFT: j.First - j.Sent, EndToEnd: j.End - j.Sent}
	if j.Output > 1 {
		times.TPOT = (j.End - j.First) / float64(j.Output-1)
	}
	return times
}

// play sends the window's requests to an idle engine, and returns the job of each.
func (w *Window) play(engine *Engine) []Job {
	jobs := make([]Job, len(w.Requests))
	sent := 0
	send := func(at float64) {
		jobs[sent].Request = w.Requests[sent].Request
		jobs[sent].Sent = at
		engine.Add(&jobs[sent])
		sent++
	}
	for sent < min(w.Clients, len(jobs)) {
		send(0)
	}
	for {
		next := engine.Next()
		if w.Clients == 0 && sent < len(jobs) && w.Requests[sent].Sent <= next {
			send(w.Requests[sent].Sent)
			continue
		}
		if math.IsInf(next, 1) {
			return jobs
		}
		for range engine.Advance() {
			if w.Clients > 0 && sent < len(jobs) {
				send(next)
			}
		}
	}
}

// Requests counts the requests to which the fit is held.
func (l *Load) Requests() int {
	count := 0
	for range l.counted {
		count++
	}
	return count
}

func (l *Load) counted(yield func(*Measured) bool) {
	for _, w := range l.Windows {
		for i := range w.Requests {
			if w.Requests[i].Counts && !yield(&w.Requests[i]) {
				return
			}
		}
	}
}

// halves returns the load twice, held once to the first half of each window and once to the second.
func (l *Load) halves() (first, second Load) {
	half := func(isSecond bool) Load {
		part := *l
		part.Steps = nil
		part.Windows = slices.Clone(l.Windows)
		for i := range part.Windows {
			requests := slices.Clone(part.Windows[i].Requests)
			for n := range requests {
				requests[n].Counts = requests[n].Counts && (2*n >= len(requests)) == isSecond
			}
			part.Windows[i].Requests = requests
		}
		return part
	}
	return half(false), half(true)
}

// size counts the requests that are played.
func (l *Load) size() int {
	total := 0
	for _, w := range l.Windows {
		total += len(w.Requests)
	}
	return total
}

// trimmed returns the load with about so many requests at most. Of a longer one it keeps the busiest window and the
// quietest, since their difference shows what a wider batch costs.
func (l *Load) trimmed(most int) Load {
	if l.size() <= most {
		return *l
	}
	// A window must outlast its requests, so a wide batch needs a long one.
	size := max(most/2, 2*int(l.Extent.Batch))
	var parts []Window
	for _, w := range l.Windows {
		parts = append(parts, w.parts(size)...)
	}
	parts = slices.DeleteFunc(parts, func(w Window) bool {
		part := Load{Windows: []Window{w}}
		return part.Requests() < min(len(w.Requests), size)/2
	})
	slices.SortStableFunc(parts, func(a, b Window) int { return cmp.Compare(a.busyness(), b.busyness()) })
	short := *l
	short.Windows = nil
	if len(parts) == 0 {
		// The engine was so overloaded that only the start of a window can be played by itself.
		start := l.Windows[0]
		start.Requests = start.Requests[:min(len(start.Requests), 4*size)]
		parts = []Window{start}
	}
	for kept := 0; len(parts) > 0 && kept < most*3/4; {
		// The windows are taken from both ends in turn.
		slices.Reverse(parts)
		short.Windows = append(short.Windows, parts[0])
		kept += len(parts[0].Requests)
		parts = parts[1:]
	}
	return short
}

// busyness returns the mean number of requests in flight in the busiest window.
func (l *Load) busyness() float64 {
	var most float64
	for _, w := range l.Windows {
		most = max(most, w.busyness())
	}
	return most
}

// busyness returns the mean number of requests in flight.
func (w *Window) busyness() float64 {
	var busy, end float64
	for _, r := range w.Requests {
		busy += r.EndToEnd
		end = max(end, r.Sent+r.EndToEnd)
	}
	return busy / (end - w.Requests[0].Sent)
}

// parts cuts a window into some with so many requests that count. Each also has the others that were in flight with
// those, unless they are too many.
func (w *Window) parts(size int) []Window {
	if len(w.Requests) <= 2*size {
		return []Window{*w}
	}
	if w.Clients > 0 {
		return []Window{{Clients: w.Clients, Requests: w.Requests[:min(len(w.Requests), max(2*size, 3*w.Clients))]}}
	}
	// latestEnds has, for each request, the last end of it and of those before it.
	latestEnds := make([]float64, len(w.Requests))
	var latest float64
	for i, r := range w.Requests {
		latest = max(latest, r.Sent+r.EndToEnd)
		latestEnds[i] = latest
	}
	var parts []Window
	for from := 0; from+size <= len(w.Requests); from += size {
		to := from + size
		first, _ := slices.BinarySearch(latestEnds, w.Requests[from].Sent)
		first = min(first, from)
		if from-first > 2*size {
			continue // It began behind a queue that it cannot bring along.
		}
		last := to
		for last < min(len(w.Requests), to+2*size) && w.Requests[last].Sent < latestEnds[to-1] {
			last++
		}
		// A request that was still in flight when the first one left out was sent would meet too few others.
		cutAt := math.Inf(1)
		if last < len(w.Requests) {
			cutAt = w.Requests[last].Sent
		}
		requests := slices.Clone(w.Requests[first:last])
		for i := range requests {
			r := &requests[i]
			r.Counts = r.Counts && first+i >= from && first+i < to && r.Sent+r.EndToEnd <= cutAt
			// The window does not have the requests that filled the cache before it.
			if !r.Cached.Valid && from > 0 {
				r.Cached = r.reusable
			}
		}
		parts = append(parts, Window{Requests: requests})
	}
	return parts
}

// MeanContext returns the mean length of a request halfway through its reply.
func (l *Load) MeanContext() int64 {
	var sum int64
	for r := range l.counted {
		sum += r.Input + r.Output/2
	}
	return sum / int64(l.Requests())
}
