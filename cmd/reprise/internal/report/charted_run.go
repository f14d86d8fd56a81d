package report

import (
	"strconv"
	"time"

	"hash/fnv"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
	"github.com/reprise/reprise/traces"
)

// chartedRun is a trace with what its charts need.
type chartedRun struct {
	// name is printable. It is empty if the page has only this run.
	name   string
	colour chart.Colour
	trace  *traces.Trace
	// requests holds the measured requests in the order of their arrival, once readRequests has run.
	requests []timedRequest
	// began is when the first of them was sent, or zero if the trace has no dates.
	began time.Time
}

// timedRequest is what the charts need of a request. A run may have millions, so it holds no pointers.
// Times are in nanoseconds, and a figure that is not known is zero.
type timedRequest struct {
	// pairing is the same for one request in every run.
	pairing uint64
	round   int64
	// session counts from 1, in the order in which the sessions began. It is zero for a request without one.
	session  int32
	subAgent bool
	// failed is set for a cancelled request too.
	failed bool
	// at is when it was sent, from the start of its round.
	at                   float64
	ttft, tpot, endToEnd float64
	// input and output count tokens.
	input, output float64
}

// end returns when the request's reply ended, from the start of its round.
func (r timedRequest) end() float64 {
	return r.at + r.endToEnd
}

// readRequests fills requests and began from the trace.
func (run *chartedRun) readRequests() error {
	sessions := map[string]int32{}
	roundStarts := map[int64]float64{}
	for r, err := range analyze.Requests(run.trace) {
		if err != nil {
			return err
		}
		if !isMeasured(&r) {
			continue
		}
		if len(run.requests) == 0 && r.SentAt != nil {
			run.began = *r.SentAt
		}
		if _, seen := roundStarts[r.Round]; !seen {
			roundStarts[r.Round] = orZero(r.Offset)
		}
		if r.Session != "" && sessions[r.Session] == 0 {
			sessions[r.Session] = int32(len(sessions) + 1)
		}
		run.requests = append(run.requests, timedRequest{
			pairing:  pairingOf(&r),
			round:    r.Round,
			session:  sessions[r.Session],
			subAgent: r.Agent != "",
			failed:   hasFailed(&r),
			at:       orZero(r.Offset) - roundStarts[r.Round],
			ttft:     orZero(r.TTFT),
			tpot:     orZero(r.TPOT),
			endToEnd: orZero(r.EndToEnd),
			input:    orZero(r.InputTokens),
			output:   orZero(r.OutputTokens),
		})
	}
	return nil
}

// pairingOf hashes the id of the recorded request that r is or replays, and which copy of it r is.
func pairingOf(r *analyze.Request) uint64 {
	id := r.SourceID
	if id == "" {
		id = r.ID
	}
	hash := fnv.New64a()
	hash.Write([]byte(id + "\x00" + strconv.Itoa(r.Copy)))
	return hash.Sum64()
}

func orZero[T int64 | time.Duration](v *T) float64 {
	if v == nil {
		return 0
	}
	return float64(*v)
}

// firstRound returns the requests before the first one of another round.
func firstRound(requests []timedRequest) []timedRequest {
	for i := range requests {
		if requests[i].round != requests[0].round {
			return requests[:i]
		}
	}
	return requests
}

// requestFigure is something about a request that a chart can show.
type requestFigure struct {
	name string
	of   func(timedRequest) float64
}

var (
	ttft         = requestFigure{name: "TTFT", of: func(r timedRequest) float64 { return r.ttft }}
	timePerToken = requestFigure{name: "Time per token", of: func(r timedRequest) float64 { return r.tpot }}
	endToEnd     = requestFigure{name: "End-to-end", of: func(r timedRequest) float64 { return r.endToEnd }}
	inputTokens  = requestFigure{name: "input tokens", of: func(r timedRequest) float64 { return r.input }}
	outputTokens = requestFigure{name: "output tokens", of: func(r timedRequest) float64 { return r.output }}
)

// isKnown reports whether a request succeeded and has the figure.
func (f requestFigure) isKnown(r timedRequest) bool {
	return !r.failed && f.of(r) > 0
}

// values returns the figure of each request for which it is known.
func (f requestFigure) values(requests []timedRequest) []float64 {
	var values []float64
	for _, r := range requests {
		if f.isKnown(r) {
			values = append(values, f.of(r))
		}
	}
	return values
}
