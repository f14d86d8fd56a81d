package summary

import (
	"cmp"
	"slices"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// Outcomes counts how requests ended.
type Outcomes struct {
	// Recorded is false if no row says how its request ended.
	Recorded          bool
	Failed, Cancelled int64
	// RateLimited counts those of the failed requests that a rate limit turned away.
	RateLimited int64

	// failures is in the order in which each kind first appeared.
	failures []Failures
}

// Failures is the failed requests that share a kind of error and an HTTP status.
type Failures struct {
	// First is the reply to the first of them.
	First traces.Reply
	Count int64
}

func (o *Outcomes) add(reply *traces.Reply) {
	if reply.Outcome != "" {
		o.Recorded = true
	}
	if reply.Outcome == traces.Cancelled {
		o.Cancelled++
	}
	if reply.Outcome == traces.Failed {
		o.addFailure(reply)
	}
}

func (o *Outcomes) addFailure(reply *traces.Reply) {
	o.Failed++
	if trials.IsRateLimited(reply) {
		o.RateLimited++
	}
	for i := range o.failures {
		alike := &o.failures[i]
		if alike.First.ErrorKind == reply.ErrorKind && alike.First.Status == reply.Status {
			alike.Count++
			return
		}
	}
	first := *reply
	first.Error = redact.ShownError(first.Error) // An earlier version may have stored a credential in it.
	o.failures = append(o.failures, Failures{First: first, Count: 1})
}

// Failures returns each kind of failure, the most frequent first.
func (o *Outcomes) Failures() []Failures {
	return slices.SortedStableFunc(slices.Values(o.failures), func(a, b Failures) int {
		return cmp.Compare(b.Count, a.Count)
	})
}
