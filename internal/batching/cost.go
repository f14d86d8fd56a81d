// Package batching models an engine that batches requests continuously, and fits that model to measured runs.
//
// A [Cost] gives the time of one step, and [Limits] say what a step may hold. An [Engine] plays requests through both
// on a virtual clock, with chunked prefill, a prefix cache and preemption. [Read] takes a [Load] from a run, and [Fit]
// finds the costs under which such loads play as they were measured. All times are in seconds.
package batching

import (
	"cmp"
	"math"
)

// Cost is what an engine's work takes. No field is negative, so more work never takes less time.
type Cost struct {
	// Overhead is paid by every step, beside its computing.
	Overhead float64
	// Weights is the time to read the weights, which every step must do. Token is the time to compute one token. The
	// two overlap, so a small step costs the first and a large one the second.
	Weights, Token float64
	// Stream is paid for each request that decodes, as for sampling and sending its token.
	Stream float64
	// Spread is paid for each doubling of the requests that decode. A mixture of experts reads more of them then.
	Spread float64
	// Context is paid for each token of context that a decoding request reads.
	Context float64
	// Attention is paid for each pair of a prefilled token and a token before it.
	Attention float64
	// Prefill is paid by a step that has any prefill, and so runs outside a CUDA graph.
	Prefill float64

	// Transit is the time that each request spends outside the engine, without holding up any other.
	Transit float64
	// Intake is paid for each token of a prompt in the front end, which takes one request at a time.
	Intake float64

	// Opening is how many tokens all prompts are taken to begin with, where nothing says what they share.
	Opening int64
	// Template is how many tokens every prompt finds in the cache beyond what its hashes show, as a chat template's.
	Template int64
}

// Batch is the work of one step.
type Batch struct {
	// Prefill counts the prompt tokens, and Attended the pairs of one of those and a token before it.
	Prefill, Attended int64
	// Decoding counts the requests that get a token, and Context the tokens that they have so far.
	Decoding, Context int64
}

// Step returns the time of a step.
func (c *Cost) Step(b Batch) float64 {
	computing := c.Token * float64(b.Prefill+b.Decoding)
	seconds := c.Overhead + math.Sqrt(c.Weights*c.Weights+computing*computing)
	if b.Decoding > 0 {
		decoding := float64(b.Decoding)
		seconds += c.Stream*decoding + c.Spread*math.Log2(decoding) + c.Context*float64(b.Context)
	}
	if b.Prefill > 0 {
		seconds += c.Prefill + c.Attention*float64(b.Attended)
	}
	return seconds
}

// Scaled returns the costs of an engine that takes so many times as long for everything.
func (c *Cost) Scaled(factor float64) Cost {
	scaled := *c
	for _, field := range scaled.fields() {
		*field *= factor
	}
	return scaled
}

func (c *Cost) fields() []*float64 {
	return []*float64{
		&c.Overhead, &c.Weights, &c.Token, &c.Stream, &c.Spread, &c.Context, &c.Attention, &c.Prefill,
		&c.Transit, &c.Intake,
	}
}

// Limits are the settings of one replica. A count of 0 means no limit.
type Limits struct {
	// KVTokens is what the KV cache holds, MaxBatch the most requests that run at once, and BatchTokens the most tokens
	// in a step.
	KVTokens, MaxBatch, BatchTokens int64
	// Ranks, if above 1, is how many data-parallel ranks share the replica's queue. Each has the limits above.
	Ranks int64
	// NoReuse is set if the prefix cache is off.
	NoReuse bool
	// HasSlots is set if running requests share no prefix with one another, and finished prompts are kept outside the
	// KV cache, so that a full one evicts nothing.
	HasSlots bool
	// PrefillsAlone is set if a step that prefills decodes nothing.
	PrefillsAlone bool
}

// unlimited stands in for a limit of 0. It leaves room to add to it.
const unlimited = math.MaxInt64 / 4

// Or returns the limits with each count that is 0 taken from others. It prefills alone if either does.
func (l Limits) Or(others Limits) Limits {
	l.KVTokens = cmp.Or(l.KVTokens, others.KVTokens)
	l.MaxBatch = cmp.Or(l.MaxBatch, others.MaxBatch)
	l.BatchTokens = cmp.Or(l.BatchTokens, others.BatchTokens)
	l.PrefillsAlone = l.PrefillsAlone || others.PrefillsAlone
	return l
}
