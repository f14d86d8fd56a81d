package compare

import (
	"math"
	"time"

	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// request is what a comparison keeps of one row. There may be millions, so it holds no pointers.
type request struct {
	key shortKey
	// session is the index, in its side, of the first request of its session.
	session int32
	// groups has the request's group under each grouping. It follows the baseline's request, so that both of a pair
	// are drawn together.
	groups [groupings]uint8

	succeeded, cancelled bool
	// counted is set if its token counts are the engine's own.
	counted bool
	// late is set if it left so long after it was due that the load has changed.
	late      bool
	withinSLO bool
	// slowClient is set if it succeeded, but its client stretched its times.
	slowClient bool
	// laterTurn is set unless it is the first of its session. Once judging starts, it follows the baseline's request.
	laterTurn bool

	// answer is the kind of its reply, and sourceAnswer that of the recorded reply. Each is 0 if it is not known.
	answer, sourceAnswer answerCode

	// sent and end are in nanoseconds on the trace's clock.
	sent, end int64
	// input and output count tokens, and are 0 if they are not known. salt is the input that a replay added.
	input, output, salt int64
	// baselineInput is the input of the baseline's request, or its own if the baseline has none.
	baselineInput int64
	// cached is the input tokens that hit the cache, or NaN if that is not known.
	cached float64

	// These are in nanoseconds, or NaN if they are not known.
	ttft, ttfo, tpot, endToEnd float64
	// prefillSpeed is in tokens a second, or NaN if it is not known.
	prefillSpeed float64
	// gaps is a sample of the nanoseconds between its chunks.
	gaps gapSample
	// sessionTime is the nanoseconds that its session took. It is NaN for all but the first request of a session.
	sessionTime float64
	// timeShare is its share of the run's duration in nanoseconds, or 0 if that is not known.
	timeShare float64
}

func newRequest(row *traces.Row, slo traces.SLO) request {
	usage := &row.Reply.Usage
	return request{
		key:          KeyOf(row).short(),
		succeeded:    row.Succeeded(),
		cancelled:    row.Reply.Outcome == traces.Cancelled,
		counted:      usage.Input.Valid && !usage.InputEstimated && !usage.OutputEstimated,
		late:         row.Lateness().Value > trials.TooLate,
		withinSLO:    slo.Met(row),
		slowClient:   row.Succeeded() && row.Time.SlowClient,
		sent:         row.Time.Sent,
		end:          row.Time.Sent + int64(row.Time.End.Value),
		input:        usage.Input.Value,
		output:       usage.Output.Value,
		salt:         row.Request.SaltTokens,
		cached:       orNaN(usage.Cached),
		ttft:         orNaN(row.TTFT()),
		ttfo:         orNaN(row.TTFO()),
		tpot:         orNaN(row.TPOT()),
		endToEnd:     orNaN(row.EndToEnd()),
		prefillSpeed: orNaN(row.PrefillSpeed()),
		sessionTime:  math.NaN(),
	}
}

func orNaN[T time.Duration | int64 | float64](optional traces.Optional[T]) float64 {
	if !optional.Valid {
		return math.NaN()
	}
	return float64(optional.Value)
}

func (r *request) failed() bool {
	return !r.succeeded && !r.cancelled
}

// unsaltedInput returns the input tokens without those that a replay added.
func (r *request) unsaltedInput() int64 {
	return r.input - r.salt
}

// successfulOutput returns the output tokens, or 0 unless the request succeeded.
func (r *request) successfulOutput() float64 {
	if !r.succeeded {
		return 0
	}
	return float64(r.output)
}
