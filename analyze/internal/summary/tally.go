// Package summary adds up the rows of one trace.
//
// A [Tally] takes the rows in arrival order and hands each to its parts, which count tokens, collect latencies, follow
// sessions and keep the times of arrival. The gaps between chunks are counted apart, while the trace is
// read, and [FinishGaps] reads it again for their percentiles. Package analyze builds its Summary from all that.
package summary

import (
	"fmt"
	"strconv"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/traces"
)

// Tally is what the rows so far add up to. The zero value is an empty tally without an SLO.
type Tally struct {
	// SLO is what [Tally.WithinSLO] counts against. Set it before the first row.
	SLO traces.SLO

	// Requests counts the measured requests, and Unmeasured the others, which are in no other figure.
	Requests, Unmeasured int64
	// WithinSLO counts the successful requests that met every limit of the SLO.
	WithinSLO int64
	// Synthetic counts the requests whose prompts were made up.
	Synthetic int64
	// Simulated is set if a simulated engine gave any of the replies.
	Simulated bool
	// Predicted is set if a model of an engine gave the times.
	Predicted bool

	Outcomes  Outcomes
	Tokens    Tokens
	Latencies Latencies
	Sessions  Sessions
	Times     Times
	Replicas  Replicas
	Fidelity  CacheFidelity
	// Models and Routes count the requests for each model and each URL path.
	Models, Routes Names

	// trial is that of the first measured row. All later ones must have its workload and load.
	trial   traces.Trial
	rounds  roundJoiner
	linker  link.Linker
	caveats caveats
}

// AddUnmeasured counts a warm-up or profiled request. Its prompt enters the ideal cache, since the measured requests
// may hit what it left there.
func (t *Tally) AddUnmeasured(row *traces.Row) {
	t.Unmeasured++
	t.Tokens.cache.Add(row)
}

// Add counts a measured request and returns its links. It changes the row's send time, so that each round begins
// when the one before ended. It refuses a row of another workload or load than the first.
func (t *Tally) Add(row *traces.Row) (link.Links, error) {
	if t.Requests == 0 {
		t.trial = row.Trial
	}
	if row.Trial.Workload != t.trial.Workload || row.Trial.Load != t.trial.Load {
		return link.Links{}, fmt.Errorf("the trace mixes %s with %s, and pooling them would give figures true of "+
			"neither; take one trial of the folder that replay wrote, with --workload and --load (in Go, Trace.Trials)",
			describeTrial(t.trial), describeTrial(row.Trial))
	}
	t.rounds.join(row)
	links := t.link(row)

	t.count(row)
	t.Outcomes.add(&row.Reply)
	t.Tokens.add(row)
	t.Latencies.add(row, links)
	t.Sessions.add(links)
	t.Times.add(&row.Time)
	t.Replicas.add(row)
	t.Fidelity.add(row)
	t.Models.Add(row.Request.Model)
	t.Routes.Add(redact.ShownPath(row.Request.Path))
	t.caveats.add(row)
	return links, nil
}

// link returns the links of a row. A session that is replayed in a later round gets a name of its own.
func (t *Tally) link(row *traces.Row) link.Links {
	links := t.linker.Add(row)
	round := row.Trial.Round.Value
	if round > 1 && links.Session != "" {
		links.Session += "\x00" + strconv.FormatInt(round, 10)
	}
	return links
}

func (t *Tally) count(row *traces.Row) {
	t.Requests++
	if t.SLO.Met(row) {
		t.WithinSLO++
	}
	if row.Request.Synthetic {
		t.Synthetic++
	}
	t.Predicted = t.Predicted || row.Predicted
	if row.Simulated {
		t.Simulated = true
	}
}

// ShareWithinSLO returns the share of the requests that met the SLO. Failures count as misses, and cancellations
// and replies that a slow client stretched are left out. It is unknown if no request is left.
func (t *Tally) ShareWithinSLO() traces.Optional[float64] {
	judged := t.Requests - t.Outcomes.Cancelled - t.caveats.slowClient
	if judged == 0 {
		return traces.Optional[float64]{}
	}
	return traces.Some(float64(t.WithinSLO) / float64(judged))
}

func describeTrial(trial traces.Trial) string {
	if trial.Workload == "" && trial.Load == "" {
		return "rows that were not replayed"
	}
	return fmt.Sprintf("a replay of %q at %s", trial.Workload, trial.Load)
}
