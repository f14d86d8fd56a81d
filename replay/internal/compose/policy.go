package compose

import (
	"math"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

// Policy is how the user wants requests to be changed.
type Policy struct {
	// Verbatim sends the recorded bodies untouched.
	Verbatim bool
	// Pin holds each reply to its recorded length.
	Pin bool
	// LiveReplies puts the target's own replies into later turns.
	LiveReplies bool
	// Salted keeps other trials from warming the cache for this one.
	Salted bool
	// Unique also keeps the trial's own requests from warming it for one another.
	Unique bool
	// Salt is the value that sets this trial's prompts apart.
	Salt uint64
	// Scale multiplies the lengths, and must be above 0. Unless it is 1, every prompt is made up.
	Scale float64
}

// MakesUp reports whether a row's prompt is made up.
func (p Policy) MakesUp(row *traces.Row) bool { return row.Request.Body == nil || p.Scale != 1 }

// InputTokens returns the length that a row's prompt should have, or 0 if that is not known.
func (p Policy) InputTokens(row *traces.Row) int64 {
	// The estimate is made on a copy, since the row is shared.
	lengths := traces.Row{
		Request: traces.Request{Prefix: row.Request.Prefix},
		Reply:   traces.Reply{Usage: row.Reply.Usage},
	}
	wire.EstimateInput(&lengths)
	return p.scaled(lengths.Reply.Usage.Input.Value)
}

// OutputTokens returns the length that each choice of a row's reply should have, which is at least 1. recorded is false
// if the row gives no length. That of a failed request counts only if its text is made up, since nothing else could
// then end the reply.
func (p Policy) OutputTokens(row *traces.Row) (tokens int64, recorded bool) {
	output := row.Reply.Usage.Output
	choices := int64(max(1, row.Reply.Choices))
	recorded = output.Valid && (row.Reply.Outcome != traces.Failed || p.MakesUp(row))
	return max(1, p.scaled(output.Value)/choices), recorded
}

// scaled multiplies a length by the scale. A length above 0 stays so.
func (p Policy) scaled(tokens int64) int64 {
	if tokens <= 0 {
		return 0
	}
	return max(1, int64(math.Round(float64(tokens)*p.Scale)))
}

// ExpectedOutput returns how long a row's reply will be. isKnown is false if the row gives only a limit, or nothing.
func (p Policy) ExpectedOutput(row *traces.Row) (tokens int64, isKnown bool) {
	if row.Reply.Usage.Output.Valid {
		tokens, _ = p.OutputTokens(row)
		return tokens, true
	}
	if limit := p.scaled(row.Request.MaxTokens.Value); limit > 0 {
		return limit, false
	}
	return defaultLimit, false
}
