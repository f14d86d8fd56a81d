package serving

import (
	"errors"
	"slices"
	"time"

	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/model"
)

// Pace is the mean step of a phase, as far as a run shows it.
type Pace struct {
	// Steps counts the steps.
	Steps int64
	// Time is that of a step, with whatever the engine did before the next.
	Time time.Duration
	// Streams is the mean number of requests that a step served. It is 1 if they were served alone.
	Streams float64
	// Work is the least that the step did.
	Work model.Work
}

const (
	// minAlone is how many requests must have been served alone to stand for a run that has others.
	minAlone = 3
	// maxTokensPerArrival is the most tokens that arrive at once, on average, from an engine that makes one in a step.
	maxTokensPerArrival = 1.2
)

// DecodePace returns the mean decode step: of the requests that had the engine to themselves if there are enough,
// and otherwise of all. No step is shorter than shortest, and the engine runs lanes batches side by side.
// An error says why the run does not show its steps.
func (run *Run) DecodePace(shortest time.Duration, lanes int) (Pace, error) {
	var timed, stepwise []*Request
	for _, r := range run.Streamed() {
		if !r.HasTPOT || r.DecodeTime() <= 0 {
			continue
		}
		timed = append(timed, r)
		if float64(r.Output) <= maxTokensPerArrival*float64(r.countArrivals(shortest)) {
			stepwise = append(stepwise, r)
		}
	}
	if len(timed) == 0 {
		return Pace{}, errors.New("no reply was streamed with two or more tokens")
	}
	if 2*countDecoded(stepwise) < countDecoded(timed) {
		return Pace{}, errors.New(
			"tokens arrived several at a time, as with speculative decoding, so steps cannot be timed")
	}
	alone := run.keepAlone(stepwise, (*Request).decoding)
	if len(alone) >= minAlone || len(alone) == len(stepwise) {
		return decodePaceOf(alone, 1), nil
	}
	return decodePaceOf(stepwise, max(1, meanStreams(stepwise)/float64(lanes))), nil
}

// countArrivals counts the times at which tokens arrived. Chunks that follow each other much sooner than is usual,
// and than a step could, are one arrival.
func (r *Request) countArrivals(shortest time.Duration) int {
	if r.onlyEnds {
		// No step is shorter than the shortest, so tokens that came faster came together.
		return int(min(r.Output, 1+r.DecodeTime()/max(1, int64(shortest))))
	}
	together := min(time.Duration(r.DecodeTime()/r.Output)/4, shortest/2)
	arrivals := 1
	for _, gap := range gapsOf([]*Request{r}) {
		if time.Duration(gap.Length()) >= together {
			arrivals++
		}
	}
	return arrivals
}

// countDecoded counts the tokens after each request's first, which its prefill makes.
func countDecoded(requests []*Request) (tokens int64) {
	for _, r := range requests {
		tokens += r.Output - 1
	}
	return tokens
}

// prefilling returns the time until the request's first token, which includes any wait.
func (r *Request) prefilling() timeline.Interval {
	return timeline.Interval{Start: r.Sent, End: r.Sent + r.TTFT()}
}

func (r *Request) decoding() timeline.Interval {
	return timeline.Interval{Start: r.Sent + r.TTFT(), End: r.Sent + r.TTFT() + r.DecodeTime()}
}

// timesIn returns the union of the times at which some requests were in a phase.
func timesIn(requests []*Request, phase func(*Request) timeline.Interval) []timeline.Interval {
	var times []timeline.Interval
	for _, r := range requests {
		times = append(times, phase(r))
	}
	return timeline.Union(times)
}

// keepAlone returns the requests during whose phase no other request of the run was in flight.
func (run *Run) keepAlone(requests []*Request, phase func(*Request) timeline.Interval) []*Request {
	var starts, ends []int64
	for _, r := range run.Requests {
		starts = append(starts, r.Sent)
		ends = append(ends, r.End)
	}
	slices.Sort(starts)
	slices.Sort(ends)
	return slices.DeleteFunc(slices.Clone(requests), func(r *Request) bool {
		begun, _ := slices.BinarySearch(starts, phase(r).End)
		ended, _ := slices.BinarySearch(ends, phase(r).Start+1)
		return begun-ended > 1
	})
}

// meanStreams returns how many of the requests were decoding at once, while any was.
func meanStreams(requests []*Request) float64 {
	var sum float64
	for _, r := range requests {
		sum += float64(r.DecodeTime())
	}
	return sum / float64(timeline.Total(timesIn(requests, (*Request).decoding)))
}

func decodePaceOf(requests []*Request, streams float64) Pace {
	var elapsed, context float64
	for _, r := range requests {
		// The nth decode step sees the prompt and n tokens of the reply.
		seen := float64(r.Output) / 2
		if !r.InputEstimated {
			// The streams of a step may share their cached tokens, which then need to be read only once.
			seen += float64(r.Computed) + float64(r.Input-r.Computed)/streams
		}
		context += seen * float64(r.Output-1)
		elapsed += float64(r.DecodeTime())
	}
	tokens := float64(countDecoded(requests))
	batch := int64(streams)
	keys := int64(streams * context / tokens)
	return Pace{
		Steps:   int64(tokens / streams),
		Time:    time.Duration(elapsed / tokens),
		Streams: streams,
		Work:    model.Work{Requests: batch, Tokens: batch, Logits: batch, Context: keys, Pairs: keys},
	}
}

// PrefillPace returns the mean prefill of the requests that had the engine to themselves, each as one step.
// It takes only those of which the engine said how much it had cached. found is false if they are too few.
func (run *Run) PrefillPace() (pace Pace, found bool) {
	counted := slices.DeleteFunc(run.Streamed(), func(r *Request) bool {
		return !r.Cached.Valid || r.InputEstimated || r.Input == 0 || r.TTFT() <= 0
	})
	alone := run.keepAlone(counted, (*Request).prefilling)
	if len(alone) == 0 || len(alone) < min(minAlone, len(counted)) {
		return Pace{}, false
	}
	var elapsed, tokens, context, pairs float64
	for _, r := range alone {
		sq := float64(r.Computed)
		sk := float64(r.Input)
		elapsed += float64(r.TTFT())
		tokens += sq
		context += sk
		pairs += sq*sk - sq*(sq-1)/2
	}
	n := float64(len(alone))
	work := model.Work{Requests: 1, Logits: 1, Tokens: int64(tokens / n), Context: int64(context / n)}
	work.Pairs = int64(pairs / n)
	return Pace{Steps: int64(n), Time: time.Duration(elapsed / n), Streams: 1, Work: work}, true
}
