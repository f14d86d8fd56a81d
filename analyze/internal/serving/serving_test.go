package serving

import (
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

const ms = int64(time.Millisecond)

// request returns a successful request of 1,000 uncached tokens. Its times are in milliseconds, and it ends
// with its last chunk.
func request(sent int64, chunks ...int64) *Request {
	r := &Request{Sent: sent * ms, Succeeded: true, Input: 1000, Computed: 1000}
	var times []time.Duration
	for _, at := range chunks {
		times = append(times, time.Duration((at-sent)*ms))
		r.End = at * ms
	}
	r.chunks = new(chunkStore).add(times)
	return r
}

func estimated(requests ...*Request) *Run {
	run := &Run{Requests: requests}
	run.Estimate()
	return run
}

func checkParts(t *testing.T, r *Request, queued, prefill int64) {
	t.Helper()
	if r.Queued != queued*ms || r.Prefill != prefill*ms {
		t.Errorf("the request sent at %d ms queued for %d ms and prefilled for %d ms, want %d and %d",
			r.Sent/ms, r.Queued/ms, r.Prefill/ms, queued, prefill)
	}
}

func TestARequestQueuesOnlyWhileAnotherIsInFlight(t *testing.T) {
	first := request(0, 100, 300)
	behind := request(50, 400)
	alone := request(1000, 1150)
	run := estimated(first, behind, alone)
	checkParts(t, first, 0, 100)
	checkParts(t, behind, 250, 100)
	checkParts(t, alone, 0, 150)
	if got, want := run.QueuedShare(), 250.0/600; got != want {
		t.Errorf("the queued share is %g, want %g", got, want)
	}
}

func TestAShortPromptDoesNotBoundALongOnesPrefill(t *testing.T) {
	short := request(0, 10, 500)
	short.Input = 10
	short.Computed = 10
	long := request(20, 220)
	estimated(short, long)
	checkParts(t, long, 0, 200)
}

func TestTheEnginesOwnPrefillTimeComesFirst(t *testing.T) {
	r := request(50, 400)
	r.ReportedPrefill = 30 * ms
	estimated(request(0, 100, 300), r)
	// The rest of its 350 ms is transport, since nothing else was in flight after 300 ms.
	checkParts(t, r, 250, 30)
}

func TestALongGapIsAStallOnlyDuringAPrefill(t *testing.T) {
	// Its usual gap is 10 ms. Of its two long gaps, only the first coincides with the other's prefill.
	stream := request(0, 100, 110, 120, 130, 230, 240, 340, 350)
	estimated(stream, request(130, 230))
	if want := (Stalls{Total: 90 * ms, Longest: 90 * ms}); stream.Stalls != want {
		t.Errorf("got %+v, want %+v", stream.Stalls, want)
	}
}

func TestCacheMissesArePricedByTheirShareOfThePrefill(t *testing.T) {
	// Hashes can miss 96 tokens, so 700 of the 796 count as computed again: 70% of a prefill of 100 ms.
	r := request(0, 100)
	r.Reusable = traces.Some[int64](796)
	r.Cached = traces.Some[int64](0)
	got := estimated(r).observeCacheMisses(Metrics{})
	const want = "An unbounded cache would have held 80% of the input, and the engine's cache held 0%. " +
		"Recomputing at least 700 tokens took 70% of the total TTFT or more."
	if got.Text != want || *got.Cost != 70*time.Millisecond {
		t.Errorf("got %q at %v", got.Text, *got.Cost)
	}

	r.Cached = traces.Optional[int64]{}
	got = estimated(r).observeCacheMisses(Metrics{PrefixHitShare: new(0.25)})
	if !strings.HasSuffix(got.Text, "the engine's metrics show that its cache held 25%.") || got.Cost != nil {
		t.Errorf("without counts of cached tokens, got %+v", got)
	}
}

func TestLatenessCostsOnlyIfItChangedTheLoad(t *testing.T) {
	for lateness, costs := range map[time.Duration]bool{trials.TooLate: false, trials.TooLate + 1: true} {
		r := request(0, 100)
		r.Lateness = traces.Some(lateness)
		if got := estimated(r).observeLateness(); (got.Cost != nil) != costs {
			t.Errorf("%v late: got %+v", lateness, got)
		}
	}
}

func TestPreemptionsAreObservedOnlyIfThereWereAny(t *testing.T) {
	for _, metrics := range []Metrics{{}, {Preemptions: new(0.0), PeakKVUse: new(0.5)}} {
		if got := observePreemption(metrics).Text; got != "" {
			t.Errorf("got %q, want nothing", got)
		}
	}
	for want, metrics := range map[string]Metrics{
		"preempted requests 3 times":      {Preemptions: new(3.0)},
		"Its KV cache was at most 95% fu": {Preemptions: new(3.0), PeakKVUse: new(0.95)},
	} {
		if got := observePreemption(metrics).Text; !strings.Contains(got, want) {
			t.Errorf("got %q, want it to say %q", got, want)
		}
	}
}
