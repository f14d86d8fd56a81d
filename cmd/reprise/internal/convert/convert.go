// Package convert changes a trace on its way to a new file. It writes out the links between rows, cuts the trace,
// spreads bunched arrivals, and removes credentials or all text.
package convert

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/describe"
	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/traces"
)

// Options says what to change. The zero value keeps everything.
type Options struct {
	// From and To, unless nil, keep the rows sent in [From, To).
	From, To *Bound
	// Models and Sessions, unless empty, are the ones to keep.
	Models, Sessions []string
	// Sample, unless zero, is the share of sessions to keep.
	Sample float64
	// Spread scatters rows that share a time over the tick of the source's clock.
	Spread bool
	// Tick is that tick. If it is zero, it is found from the trace.
	Tick time.Duration
	// Seed varies Sample and Spread.
	Seed uint64
	// RemoveText, unless nil, is the key for a file that keeps no text.
	RemoveText *link.Key
	// Deduplicate leaves out a row whose id was seen before, as when inputs overlap.
	Deduplicate bool
}

// Conversion is one trace being written.
type Conversion struct {
	// Written counts rows.
	Written int64
	// Redacted counts the credentials that the written rows have lost, here or when they were captured or imported.
	Redacted int64

	// read counts the rows that were read so far, of total.
	read  atomic.Int64
	total int64

	options Options
	trace   *traces.Trace
	overlap *overlap
	stored  describe.StoredRows
	notes   []string
}

// New prepares a conversion, which can be written once.
func New(trace *traces.Trace, options Options) *Conversion {
	total, _ := trace.Extent()
	return &Conversion{options: options, trace: trace, total: total, overlap: newOverlap()}
}

// Rows returns how many rows were read so far, and how many there are. It may be called during the writing.
func (c *Conversion) Rows() (read, total int64) { return c.read.Load(), c.total }

// Notes returns the source's warnings, and what the conversion did that a later reader should know.
func (c *Conversion) Notes() []string {
	notes := slices.Concat(c.trace.Warnings(), c.notes, c.overlap.notes())
	share := c.options.Sample
	if share > 0 && share < 1 {
		notes = append(notes, fmt.Sprintf("a sample of %.4g%% of the sessions: the real load was higher", 100*share))
	}
	return notes
}

func (c *Conversion) notef(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

// WriteParquet writes a trace in reprise's own format.
func (c *Conversion) WriteParquet(w io.Writer) error {
	source := c.trace.RowsWithText()
	if c.options.RemoveText != nil {
		source = c.trace.Rows()
	}
	return traces.Write(w, c.convert(source), c.Notes)
}

type rows = iter.Seq2[traces.Row, error]

// convert applies all the options to the rows.
func (c *Conversion) convert(source rows) rows {
	kept := c.cut(source)
	if c.options.Spread {
		return c.spread(kept)
	}
	return kept
}

// cut yields the rows to keep. It links each row first, so that the cut loses no evidence of a session.
func (c *Conversion) cut(source rows) rows {
	return func(yield func(traces.Row, error) bool) {
		var linker link.Linker
		var first traces.Timing
		unmatched := slices.Concat(c.options.Models, c.options.Sessions)
		for row, err := range source {
			read := c.read.Add(1)
			if read == 1 {
				first = row.Time
			}
			if err == nil {
				err = c.options.checkClock(first.Clock, row.Time.Clock)
			}
			if err != nil {
				yield(traces.Row{}, err)
				return
			}
			if c.options.Deduplicate && c.overlap.repeats(&row) {
				continue
			}
			addLinks(&linker, &row)
			if !c.options.inWindow(row.Time.Sent, first.Sent) || !c.options.chooses(&row) {
				continue
			}
			unmatched = slices.DeleteFunc(unmatched, func(name string) bool {
				return name == row.Request.Model || name == row.Order.Session
			})
			c.stored.Clean(&row)
			if c.options.RemoveText != nil {
				describe.RemoveText(&row, *c.options.RemoveText)
			}
			c.Written++
			c.Redacted += row.Request.Redacted
			if !yield(row, nil) {
				return
			}
		}
		for _, name := range unmatched {
			c.notef("no row that was kept has the model or session %q", name)
		}
		if c.Written == 0 {
			yield(traces.Row{}, fmt.Errorf("none of the %d rows is left to write; "+
				"`reprise inspect` shows the span, models and sessions to choose from", c.read.Load()))
		}
	}
}

// addLinks writes into a row its session and the rows that it waited for.
func addLinks(linker *link.Linker, row *traces.Row) {
	links := linker.Add(row)
	row.Order.Session = links.Session
	row.Order.Agent = links.Agent
	row.Order.DependsOn = links.DependsOn
	row.Order.Think = links.Think
}

// checkClock reports why a row's clock does not go with that of the first row, or with the options.
func (o *Options) checkClock(first, clock traces.Clock) error {
	switch {
	case clock != first && (clock == traces.NoClock || first == traces.NoClock):
		return errors.New("some rows have times and others have none, so they cannot go in one trace")
	case clock != first:
		return errors.New("some rows have dates and others relative times; --align starts every input at zero")
	case clock == traces.NoClock && (o.From != nil || o.To != nil || o.Spread):
		return errors.New("the trace has no times to cut by or to spread")
	case clock == traces.RelativeClock && (o.From.isDate() || o.To.isDate()):
		return errors.New("the trace has no dates; give --from and --to as times after its start, such as 10m")
	}
	return nil
}

// inWindow reports whether a time lies in [From, To). start is when the trace's first row was sent.
func (o *Options) inWindow(sent, start int64) bool {
	if o.From != nil && !o.From.reachedBy(sent, start) {
		return false
	}
	return o.To == nil || !o.To.reachedBy(sent, start)
}

// chooses reports whether a row's model and session are to be kept. A row without a session is one of its own.
func (o *Options) chooses(row *traces.Row) bool {
	session := row.Order.Session
	if session == "" {
		session = row.ID
	}
	if len(o.Models) > 0 && !slices.Contains(o.Models, row.Request.Model) {
		return false
	}
	if len(o.Sessions) > 0 && !slices.Contains(o.Sessions, session) {
		return false
	}
	return o.Sample == 0 || link.InSample(fmt.Sprintf("%d:%s", o.Seed, session), o.Sample)
}
