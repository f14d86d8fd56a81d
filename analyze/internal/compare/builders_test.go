package compare

import (
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

const ms = time.Millisecond

// fullCatalog has every measure.
var fullCatalog = Catalog{HasSLO: true, HasPrice: true}

// change alters the nth row of a run, counted from 1.
type change func(n int, row *traces.Row)

// makeRows returns requests that are sent a second apart and take half a second, each with 1,000 input tokens and 100
// output tokens. The nth has a TTFT of n ms.
func makeRows(count int, changes ...change) []traces.Row {
	rows := make([]traces.Row, count)
	for i := range rows {
		n := i + 1
		rows[i] = traces.Row{
			ID:    "run-" + strconv.Itoa(n),
			Trial: traces.Trial{SourceID: strconv.Itoa(n)},
			Time: traces.Timing{
				Clock:      traces.UTCClock,
				Sent:       int64(n) * int64(time.Second),
				FirstToken: traces.Some(time.Duration(n) * ms),
				End:        traces.Some(500 * ms),
			},
			Reply: traces.Reply{
				Outcome: traces.OK,
				Usage:   traces.Usage{Input: traces.Some[int64](1000), Output: traces.Some[int64](100)},
			},
		}
		for _, apply := range changes {
			apply(n, &rows[i])
		}
	}
	return rows
}

// slower multiplies a row's TTFT and its end-to-end time.
func slower(factor float64) change {
	return func(_ int, row *traces.Row) {
		row.Time.FirstToken.Value = time.Duration(factor * float64(row.Time.FirstToken.Value))
		row.Time.End.Value = time.Duration(factor * float64(row.Time.End.Value))
	}
}

// first applies a change to the first count rows only.
func first(count int, apply change) change {
	return func(n int, row *traces.Row) {
		if n <= count {
			apply(n, row)
		}
	}
}

// inRoundsOf makes rounds of so many requests each, which replay the same rows.
func inRoundsOf(requests int) change {
	return func(n int, row *traces.Row) {
		row.Trial.SourceID = strconv.Itoa((n-1)%requests + 1)
		row.Trial.Round = traces.Some(int64((n-1)/requests + 1))
	}
}

func withInput(tokens int64) change {
	return func(_ int, row *traces.Row) { row.Reply.Usage.Input.Value = tokens }
}

func withOutput(tokens int64) change {
	return func(_ int, row *traces.Row) { row.Reply.Usage.Output.Value = tokens }
}

func withOutcome(outcome traces.Outcome) change {
	return func(_ int, row *traces.Row) { row.Reply.Outcome = outcome }
}

func withAnswer(answer traces.Answer) change {
	return func(_ int, row *traces.Row) { row.Reply.Answer = answer }
}

// makeSide returns a finished side of a capture, without an SLO or a price.
func makeSide(name string, rows []traces.Row) *Side {
	return fill(NewSide(name, traces.SLO{}, 0), rows)
}

// fill gives a side its rows, each in the session that it declares, and finishes it.
func fill(s *Side, rows []traces.Row) *Side {
	for i := range rows {
		s.Add(&rows[i], link.Links{Session: rows[i].Order.Session}, DigestChunks(&rows[i]))
	}
	var overview Overview
	if len(rows) > 0 {
		overview.Duration = new(time.Second)
	}
	s.Finish(overview)
	return s
}

func parseMeasure(t *testing.T, id string) Measure {
	t.Helper()
	m, err := fullCatalog.ParseMeasure(id)
	testenv.Check(t, err)
	return m
}

// judgeBy judges some sides by one measure alone.
func judgeBy(t *testing.T, id string, sides ...*Side) Trial {
	t.Helper()
	return JudgeTrial("", sides, nil, Criteria{By: parseMeasure(t, id)})
}

// isClose reports whether two numbers agree to nine digits.
func isClose(got, want float64) bool {
	return math.Abs(got-want) <= 1e-9*math.Abs(want)
}
