package convert

import (
	"fmt"
	"hash/maphash"
	"strings"
	"time"

	"github.com/reprise/reprise/traces"
)

// overlap finds the rows that several inputs have.
type overlap struct {
	seed maphash.Seed
	// ids holds a hash of each id so far, which is smaller than the id, and one of what became of that request.
	ids map[uint64]uint64

	// instant is the time of the latest row.
	instant int64
	// inputs maps the token counts of each row at that instant to the first input that had them.
	inputs map[traces.Usage]string

	// repeated counts the rows that were left out, and alike those that only look like another input's.
	repeated, alike int64
}

func newOverlap() *overlap {
	return &overlap{seed: maphash.MakeSeed(), ids: map[uint64]uint64{}, inputs: map[traces.Usage]string{}}
}

// result is what became of a request.
type result struct {
	outcome         traces.Outcome
	status          int
	firstToken, end traces.Optional[time.Duration]
	cached          traces.Optional[int64]
}

// repeats reports whether an earlier row had the same id and the same result. Two logs of the same requests have the
// same ids too, so a row with another result gets an id of its own.
func (o *overlap) repeats(row *traces.Row) bool {
	own := maphash.Comparable(o.seed, result{
		outcome:    row.Reply.Outcome,
		status:     row.Reply.Status,
		firstToken: row.Time.FirstToken,
		end:        row.Time.End,
		cached:     row.Reply.Usage.Cached,
	})
	for {
		id := maphash.String(o.seed, row.ID)
		earlier, seen := o.ids[id]
		if !seen {
			o.ids[id] = own
			break
		}
		if earlier == own {
			o.repeated++
			return true
		}
		row.ID += "+"
	}
	if row.Time.Clock == traces.UTCClock {
		o.countIfAlike(row)
	}
	return false
}

// countIfAlike counts a row that has the time and token counts of one from another input. Separate exports of one
// log give such rows, but so does a coarse clock, so they are kept.
func (o *overlap) countIfAlike(row *traces.Row) {
	if row.Time.Sent != o.instant {
		o.instant = row.Time.Sent
		o.inputs = map[traces.Usage]string{}
	}
	// An imported row's id starts with a mark of its file.
	input, _, _ := strings.Cut(row.ID, "-")
	first, seen := o.inputs[row.Reply.Usage]
	if !seen {
		o.inputs[row.Reply.Usage] = input
	} else if first != input {
		o.alike++
	}
}

func (o *overlap) notes() []string {
	var notes []string
	if o.repeated > 0 {
		notes = append(notes,
			fmt.Sprintf("rows that were in more than one input, and were taken from the first: %d", o.repeated))
	}
	if o.alike > 0 {
		notes = append(notes, fmt.Sprintf("rows with the same time and counts as one of another input, all kept: %d; "+
			"if the exports overlap, cut one with --from", o.alike))
	}
	return notes
}
