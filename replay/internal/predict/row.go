package predict

import (
	"math"
	"net/http"
	"time"

	"github.com/reprise/reprise/traces"
)

// Describe sets a row's times and reply to those that were predicted. Its clock counts from the start of the playing.
func (r *Reply) Describe(row *traces.Row) {
	since := func(at float64) time.Duration { return time.Duration(math.Round((at - r.Sent) * float64(time.Second))) }
	row.Predicted = true
	row.Trial.Phase = traces.PhaseMeasured
	if r.IsWarmup {
		row.Trial.Phase = traces.PhaseWarmup
	}
	row.Time = traces.Timing{
		Clock: traces.RelativeClock,
		Sent:  int64(math.Round(r.Sent * float64(time.Second))),
		End:   traces.Some(since(r.End)),
	}
	if r.TooLong {
		row.Reply = traces.Reply{
			Status:    http.StatusBadRequest,
			Outcome:   traces.Failed,
			ErrorKind: traces.ErrorHTTPStatus,
			Error:     "the request does not fit into the KV cache",
		}
		return
	}
	row.Time.FirstToken = traces.Some(since(r.First))
	row.Time.FirstAnswer = row.Time.FirstToken
	if r.Tokens == nil {
		row.Time.LastToken = row.Time.End
	} else {
		row.Time.Chunks = make([]time.Duration, len(r.Tokens))
		for i, at := range r.Tokens {
			row.Time.Chunks[i] = since(at)
		}
	}
	row.Reply = traces.Reply{
		Status:  http.StatusOK,
		Outcome: traces.OK,
		Usage:   traces.Usage{Input: traces.Some(r.Input), Output: traces.Some(r.Output), Cached: traces.Some(r.Hit)},
	}
}
