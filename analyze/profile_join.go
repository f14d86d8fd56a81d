package analyze

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reprise/reprise/analyze/internal/join"
	"github.com/reprise/reprise/analyze/internal/steps"
	"github.com/reprise/reprise/analyze/internal/timeline"
	"github.com/reprise/reprise/traces"
)

// joinedRun is a run on the profile's clock.
type joinedRun struct {
	clock    join.Clock
	schedule *join.Schedule
	// requests are those with a token from one of the steps, and rows counts all.
	requests []*joinedRequest
	rows     int64
	// gpu is the index of the one on which the steps end.
	gpu       int
	simulated bool
}

type joinedRequest struct {
	join.Request
	id           string
	outputTokens int64
	succeeded    bool
}

// finalSteps returns the steps that give tokens: those of the process that ends last, on
// the GPU on which it does. Of ranks that end together it takes any.
func (p *profile) finalSteps() (final []*steps.Step, gpu int) {
	all := p.Layout.Steps
	last := slices.MaxFunc(all, func(a, b steps.Step) int { return cmp.Compare(a.End, b.End) })
	for i := range all {
		if all[i].Process == last.Process {
			final = append(final, &all[i])
		}
	}
	slices.SortStableFunc(final, func(a, b *steps.Step) int { return cmp.Compare(a.End, b.End) })
	return final, max(0, slices.IndexFunc(p.GPUs, func(g timeline.GPU) bool {
		return slices.ContainsFunc(g.Ops, func(op timeline.Op) bool { return op.End == last.End && op.Process == last.Process })
	}))
}

// joinRun must come before any sum, since it tells the ledger when there was no load.
func (p *profile) joinRun(run *traces.Trace) (*joinedRun, error) {
	switch {
	case len(p.Layout.Steps) == 0:
		return nil, errors.New("the profile has no steps of an engine")
	case p.Epoch == 0:
		return nil, errors.New("the profile does not say when it began")
	}
	j := &joinedRun{}
	chunks, inFlight, err := j.read(run, p.Epoch, p.Window)
	if err != nil {
		return nil, err
	}
	var final []*steps.Step
	final, j.gpu = p.finalSteps()
	var ends []int64
	for _, s := range final {
		ends = append(ends, s.End)
	}
	if j.clock, err = join.Align(ends, chunks); err != nil {
		return nil, err
	}
	skew := j.clock.Skew
	j.requests = slices.DeleteFunc(j.requests, func(r *joinedRequest) bool { return r.LastToken-skew < ends[0] || r.Sent-skew > ends[len(ends)-1] })
	var requests []*join.Request
	for _, r := range j.requests {
		r.Sent, r.FirstToken, r.LastToken = r.Sent-skew, r.FirstToken-skew, r.LastToken-skew
		requests = append(requests, &r.Request)
	}
	if j.schedule, err = join.New(final, requests, j.clock); err != nil {
		return nil, err
	}
	before, after := p.Window.Start+skew, p.Window.End+skew
	inFlight = timeline.Union(append(inFlight, timeline.Interval{Start: before - 1, End: before}, timeline.Interval{Start: after, End: after + 1}))
	for i := 1; i < len(inFlight); i++ {
		p.NoRequest = append(p.NoRequest, timeline.Interval{Start: inFlight[i-1].End - skew, End: inFlight[i].Start - skew})
	}
	return j, nil
}

// read keeps what lies within reach of the window.
func (j *joinedRun) read(run *traces.Trace, epoch int64, window timeline.Interval) (chunks []int64, inFlight []timeline.Interval, err error) {
	reach, span := timeline.Interval{Start: window.Start - join.MaxSkew, End: window.End + join.MaxSkew}, timeline.Interval{Start: timeline.MaxTime, End: -timeline.MaxTime}
	for row, err := range run.Rows() {
		if err != nil {
			return nil, nil, err
		}
		if row.Time.Clock != traces.UTCClock {
			return nil, nil, errors.New("its requests have no dates; give a run or a capture")
		}
		sent, arrivals := row.Time.Sent-epoch, row.Time.Chunks
		flight := timeline.Interval{Start: sent, End: sent + int64(row.Time.End.Value)}
		if j.rows, span = j.rows+1, span.Hull(flight); flight.End < reach.Start || sent > reach.End {
			continue
		}
		if inFlight = append(inFlight, flight); len(arrivals) == 0 {
			continue
		}
		for _, at := range arrivals {
			chunks = append(chunks, sent+int64(at))
		}
		usage := &row.Reply.Usage
		r := &joinedRequest{id: row.ID, succeeded: row.Succeeded(), outputTokens: cmp.Or(usage.Output.Value, int64(len(arrivals)))}
		r.Sent, r.FirstToken, r.LastToken = sent, sent+int64(arrivals[0]), sent+int64(arrivals[len(arrivals)-1])
		if !usage.InputEstimated {
			r.Uncached = max(0, usage.Input.Value-usage.Cached.Value)
		}
		j.requests, j.simulated = append(j.requests, r), j.simulated || row.Simulated
	}
	date := func(at int64) string { return time.Unix(0, epoch+at).UTC().Format(time.DateTime) }
	switch {
	case len(inFlight) == 0 && j.rows > 0:
		return nil, nil, fmt.Errorf("it lasted from %s to %s UTC, and the profile from %s to %s", date(span.Start), date(span.End), date(window.Start), date(window.End))
	case len(chunks) == 0:
		return nil, nil, errors.New("it has no streamed reply at the time of the profile, so nothing shows when tokens arrived")
	}
	return chunks, inFlight, nil
}
