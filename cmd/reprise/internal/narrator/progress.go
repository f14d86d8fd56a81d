package narrator

import (
	"fmt"
	"sync"
	"time"

	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/replay"
)

// longWait is how long requests may be in flight with none ending before the progress line says so.
const longWait = 5 * time.Second

// trialCounts passes a trial's counts to the progress line. It never writes to the terminal itself, so a slow terminal
// cannot make a request late.
type trialCounts struct {
	// total is the number of requests, or zero if that is not known.
	total int64

	mu     sync.Mutex
	latest replay.Progress
	// waitingSince is when a request last ended, or left while no other was in flight.
	waitingSince time.Time
}

func (c *trialCounts) update(p replay.Progress) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p.Finished > c.latest.Finished || inFlight(c.latest) == 0 {
		c.waitingSince = time.Now()
	}
	c.latest = p
}

// describe returns a text such as "7 of 40 done, 2 failed, 3 in flight".
func (c *trialCounts) describe() string {
	c.mu.Lock()
	p := c.latest
	waited := time.Since(c.waitingSince)
	c.mu.Unlock()

	text := human.Count(p.Finished + p.Skipped)
	if c.total > 0 {
		text += " of " + human.Count(c.total)
	}
	text += " done, "
	if p.Failed > 0 {
		text += human.Failed(p.Failed, p.RateLimited) + ", "
	}
	text += human.Count(inFlight(p)) + " in flight"
	if inFlight(p) > 0 && waited >= longWait {
		text += fmt.Sprintf(", none has ended for %v", waited.Truncate(time.Second))
	}
	return text
}

func inFlight(p replay.Progress) int64 { return p.Sent - p.Finished }
