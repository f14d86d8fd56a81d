package traces

import "time"

// Succeeded reports whether the request neither failed nor was cancelled. That includes a row without
// an outcome, since a source that records none lists what was served.
func (r *Row) Succeeded() bool { return r.Reply.Outcome != Failed && r.Reply.Outcome != Cancelled }

// TTFT is the time from the send to the first chunk with content, reasoning or
// a tool call.
func (r *Row) TTFT() Optional[time.Duration] { return r.enginesOwn(r.Time.FirstToken) }

// TTFO is TTFT with reasoning left out.
func (r *Row) TTFO() Optional[time.Duration] { return r.enginesOwn(r.Time.FirstAnswer) }

// EndToEnd is the time from the send to the end of the reply.
func (r *Row) EndToEnd() Optional[time.Duration] { return r.enginesOwn(r.Time.End) }

// enginesOwn returns one of the row's times, or no time if a slow client stretched them.
func (r *Row) enginesOwn(d Optional[time.Duration]) Optional[time.Duration] {
	if r.Time.SlowClient {
		return Optional[time.Duration]{}
	}
	return d
}

// TPOT is (last token - first token) / (output tokens - 1). It is unknown
// whenever the stream does not show one reply being decoded: under two tokens
// or two chunks, with hidden tokens, with several choices, or if it was [Timing.Buffered].
func (r *Row) TPOT() Optional[time.Duration] {
	decode := r.Time.decodeSpan()
	tokens := r.Reply.Usage.Output.Value
	if !decode.Valid || tokens < 2 || r.Reply.TokensHidden || r.Reply.Choices > 1 || r.Time.Buffered() {
		return Optional[time.Duration]{}
	}
	return r.enginesOwn(Some(decode.Value / time.Duration(tokens-1)))
}

// decodeSpan returns the time from the first token to the last. It is unknown unless they came apart.
func (t *Timing) decodeSpan() Optional[time.Duration] {
	stream := t.Stream()
	switch {
	case stream.Chunks >= 2:
		return Some(stream.Last - stream.First)
	case t.FirstToken.Valid && t.LastToken.Value > t.FirstToken.Value:
		return Some(t.LastToken.Value - t.FirstToken.Value)
	default:
		return Optional[time.Duration]{}
	}
}

// Lateness is the time from when a replayed request was due to when it was sent.
func (r *Row) Lateness() Optional[time.Duration] {
	return Optional[time.Duration]{Value: -r.Time.Due.Value, Valid: r.Time.Due.Valid}
}

// PrefillSpeed is input tokens per second of TTFT, so it includes queueing.
func (r *Row) PrefillSpeed() Optional[float64] {
	return r.perSecondOfTTFT(r.Reply.Usage.Input)
}

// UncachedPrefillSpeed is PrefillSpeed over the tokens that missed the cache.
func (r *Row) UncachedPrefillSpeed() Optional[float64] {
	u := r.Reply.Usage
	return r.perSecondOfTTFT(Optional[int64]{
		Value: u.Input.Value - u.Cached.Value,
		Valid: u.Input.Valid && u.Cached.Valid,
	})
}

func (r *Row) perSecondOfTTFT(tokens Optional[int64]) Optional[float64] {
	if !tokens.Valid || r.TTFT().Value <= 0 {
		return Optional[float64]{}
	}
	return Some(float64(tokens.Value) / r.TTFT().Value.Seconds())
}

// SLO is a set of latency limits. A zero limit does not apply.
type SLO struct {
	TTFT     time.Duration // the limit on [Row.TTFT]
	TPOT     time.Duration // the limit on [Row.TPOT]
	EndToEnd time.Duration // the limit on [Row.EndToEnd]
}

// Met reports whether the request succeeded within every limit. A limit on a
// metric that could not be measured is missed, except that a reply of under two
// tokens has no TPOT to miss. A request with a slow client meets no SLO, and should be left out of a share.
func (s SLO) Met(r *Row) bool {
	if r.Time.SlowClient {
		return false
	}
	within := func(limit time.Duration, got Optional[time.Duration]) bool {
		return limit == 0 || got.Valid && got.Value <= limit
	}
	output := r.Reply.Usage.Output
	noDecode := output.Valid && output.Value < 2
	return r.Succeeded() && within(s.TTFT, r.TTFT()) && within(s.EndToEnd, r.EndToEnd()) &&
		(noDecode || within(s.TPOT, r.TPOT()))
}
