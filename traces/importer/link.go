package importer

import (
	"errors"
	"fmt"

	"github.com/reprise/reprise/traces"
)

// linker does what needs the rows of all the files, in arrival order. It leaves out the requests that were logged more
// than once, places spans in their sessions, and works out what prompts shared.
type linker struct {
	// isNeeded is set once a row needs any of that.
	isNeeded bool
	// sawCached is set once a row without text has had cached tokens, and sawAgents once an agent's log was read.
	sawCached, sawAgents bool
	spans                spanTree

	sharing sharing
	// repeated counts the rows that were left out.
	repeated int
}

// loggedID returns the id of a request that its log names. Such a request counts once, however many files hold it.
func (f *file) loggedID(kind string, names ...string) string {
	f.batch.links.isNeeded = true
	return idOfHash(kind, hashOf(names...))
}

func idOfHash(kind string, hash uint64) string { return fmt.Sprintf("%s-%016x", kind, hash) }

// link returns the finished trace, and closes the one that it is given unless that is the same.
func (l *linker) link(trace *traces.Trace) (linked *traces.Trace, err error) {
	if !l.isNeeded {
		return trace, nil
	}
	var out traces.Builder
	l.sharing.assumeGrowth = l.sawAgents && !l.sawCached
	calls := l.spans.newMerger(func(row *traces.Row) error {
		l.share(row)
		return out.Add(row)
	})
	err = errors.Join(l.addAll(trace, calls), trace.Close())
	if err != nil {
		return nil, errors.Join(err, out.Discard())
	}
	l.spans = spanTree{}
	return out.Finish(l.sharing.expand)
}

func (l *linker) addAll(trace *traces.Trace, calls *callMerger) error {
	seen := map[uint64]struct{}{}
	for row, err := range trace.RowsWithText() {
		if err != nil {
			return err
		}
		id := hashOf(row.ID)
		if _, isRepeat := seen[id]; isRepeat {
			l.repeated++
			continue
		}
		seen[id] = struct{}{}
		if err := calls.add(&row); err != nil {
			return err
		}
	}
	return calls.flush()
}

// share gives a row without text its prefix, if the log shows anything of that.
func (l *linker) share(row *traces.Row) {
	if row.Request.Prefix.Scope != madeUpScope {
		return
	}
	row.Request.Prefix = traces.Prefix{}
	input := row.Reply.Usage.Input
	if input.Valid && input.Value <= maxMadeUpTokens && (l.sawCached || l.sawAgents) {
		l.sharing.add(row)
	}
}

func (l *linker) notes() (notes []string) {
	switch {
	case len(l.sharing.prompts) == 0:
	case l.sharing.assumeGrowth:
		notes = append(notes, "the log has neither whole prompts nor cached counts, "+
			"so ideal reuse and a replay's synthetic prompts assume that each prompt of a conversation starts with the "+
			"previous prompt")
	default:
		notes = append(notes, "the log lacks whole prompts, "+
			"so ideal reuse and a replay's synthetic prompts take their shared prefixes from the log's cached counts")
	}
	if l.repeated > 0 {
		notes = append(notes, fmt.Sprintf("requests that were logged again, but are counted only once: %d", l.repeated))
	}
	return notes
}
