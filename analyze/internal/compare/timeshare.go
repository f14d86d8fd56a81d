package compare

import (
	"cmp"
	"slices"
	"time"
)

// shareDuration sets the timeShare of one or more requests, which are in arrival order. It divides each moment among
// the requests then in flight, and gives idle time to the request that ends it. The shares add up to the run's
// duration, so a rate over any group of requests has a time to go by.
//
// It returns the number of requests that arrived while another was in flight.
func shareDuration(requests []request) int {
	byEnd := make([]*request, len(requests))
	for i := range requests {
		byEnd[i] = &requests[i]
	}
	slices.SortStableFunc(byEnd, func(a, b *request) int { return cmp.Compare(a.end, b.end) })

	clock := shareClock{now: requests[0].sent}
	crowded := 0
	next := 0
	for _, ending := range byEnd {
		for next < len(requests) && requests[next].sent <= ending.end {
			arriving := &requests[next]
			// A request that arrives just as the only other one ends does not overlap it.
			if clock.inFlight > 1 || clock.inFlight == 1 && arriving.sent < ending.end {
				crowded++
			}
			clock.start(arriving)
			next++
		}
		clock.end(ending)
	}
	return crowded
}

// shareByLatency is [shareDuration] for requests without send times. Each gets a share by how long it was in flight,
// which is exact for a fixed number of clients.
func shareByLatency(requests []request, duration time.Duration) {
	var total float64
	for i := range requests {
		total += float64(requests[i].end - requests[i].sent)
	}
	for i := range requests {
		r := &requests[i]
		r.timeShare = float64(duration) * float64(r.end-r.sent) / max(1, total)
	}
}

// shareClock walks through the starts and ends of requests in order of time.
type shareClock struct {
	now      int64
	inFlight int
	// accrued is the nanoseconds that a request would have been given, had it been in flight all along. A request's
	// share is how much this grows between its start and its end.
	accrued float64
}

func (c *shareClock) start(r *request) {
	idle := c.advance(r.sent)
	r.timeShare = idle - c.accrued
	c.inFlight++
}

func (c *shareClock) end(r *request) {
	c.advance(r.end)
	r.timeShare += c.accrued
	c.inFlight--
}

// advance moves the clock forward, and returns the nanoseconds that passed with nothing in flight.
func (c *shareClock) advance(to int64) float64 {
	passed := float64(max(0, to-c.now))
	c.now = max(c.now, to)
	if c.inFlight <= 0 {
		return passed
	}
	c.accrued += passed / float64(c.inFlight)
	return 0
}
