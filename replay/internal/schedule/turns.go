// Package schedule decides which requests a replay sends, and when.
//
// [Turns] makes a stream of turns from the rows of a trace and a [Shape]: it links the rows into sessions, clones or
// drops sessions to reach the load, and applies the limits on time. [Play] then sends the turns: at fixed times, after
// the turns that they depend on, or in a closed loop. Cloning needs a [Census] of the whole trace. A [Script] plays the
// same turns by the same rules on a virtual clock.
package schedule

import (
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/traces"
)

// rememberedRows bounds the linker's memory where links only label the rows, so that memory stays flat.
const rememberedRows = 100_000

// errNoTimes is returned for a trace without times, unless the loop is closed.
var errNoTimes = errors.New("the trace has no send times, so there is no timing to replay; give --concurrency N")

// Rows yields the rows of a trace in the order of their arrival.
type Rows = iter.Seq2[traces.Row, error]

// Stream yields turns in the order of their offsets. An error is the last thing that it yields.
type Stream = iter.Seq2[*Turn, error]

// Turn is one request of a replay. Its durations are on the replay's clock.
type Turn struct {
	// Source is the recorded request. The copies of a session share it, so it must not be changed.
	*Source
	// ID names this copy of the request.
	ID string
	// Copy numbers the clones of a session from 1. It is 0 for the session itself.
	Copy int
	// Links name this copy's session, and the turns that it depends on.
	link.Links
	// Serial counts the turns before this one.
	Serial int
	// At is the turn's offset from the start.
	At time.Duration
	// Busy is how long the request took in the source. It is zero if that is not known.
	Busy time.Duration
	// Warmup is set if the turn is not to be measured. A closed loop may add others as it plays.
	Warmup bool
	// Common is the number of leading blocks of the prompt that other conversations have too. It is set only in clones.
	Common int

	// family is the turn's session, or one that its hashes suggest. It is set only if the load is not 1.
	family string
}

// Source is a recorded request.
type Source struct {
	traces.Row
	// BlockEnds says where each block of the prompt ends, in tokens. It is nil unless the row has no text, and has
	// hashes of bytes.
	BlockEnds []int32
}

// Turns yields the turns of a trace in a shape. census may be nil unless the load or the repeats are above 1.
func Turns(rows Rows, shape Shape, census *Census) Stream {
	return func(yield func(*Turn, error) bool) {
		turns := linked(rows, shape)
		if shape.Load != 1 {
			turns = multiplied(turns, shape, census)
		}
		if shape.Repeats > 1 {
			turns = repeated(turns, shape, census)
		}
		p := pacer{shape: shape}
		for turn, err := range turns {
			if err != nil {
				yield(nil, err)
				return
			}
			inTime := p.place(turn)
			if !inTime || !yield(turn, nil) {
				return
			}
		}
	}
}

// linked yields a turn for each row, with its links and with its times on the replay's clock.
func linked(rows Rows, shape Shape) Stream {
	return func(yield func(*Turn, error) bool) {
		var linker link.Linker
		if !shape.waits() && shape.Load == 1 {
			linker.Memory = rememberedRows
		}
		var first *traces.Timing
		var ruler blockRuler
		for row, err := range rows {
			if first == nil {
				first = new(row.Time)
			}
			if err == nil && shape.Concurrency == 0 {
				err = checkClock(&row, first.Clock)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			turn := &Turn{
				Source: &Source{Row: row, BlockEnds: ruler.measure(&row)},
				ID:     row.ID,
				Links:  linker.Add(&row),
				At:     shape.Scaled(time.Duration(row.Time.Sent - first.Sent)),
				Busy:   shape.Scaled(row.Time.End.Value),
			}
			turn.Think.Value = shape.Scaled(turn.Think.Value)
			if !yield(turn, nil) {
				return
			}
		}
	}
}

// checkClock fails unless a row has a send time on the same clock as the first row.
func checkClock(row *traces.Row, firstClock traces.Clock) error {
	if row.Time.Clock != firstClock {
		return fmt.Errorf("row %q: the trace mixes dates, relative times or rows without times; "+
			"replay its files one at a time", row.ID)
	}
	if row.Time.Clock == traces.NoClock {
		return errNoTimes
	}
	return nil
}
