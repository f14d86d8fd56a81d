package wire

import "time"

// hiddenSigns is what a stream has said of work that its chunks may not show.
type hiddenSigns struct {
	// thinks is set by a block or an item of reasoning, even an empty one.
	thinks bool
	// sealed is set by a signature or an encrypted form of the reasoning. Any text beside it may be a summary.
	sealed bool
	// summarised is set by reasoning that is called a summary. Ollama calls all of its reasoning so.
	summarised bool
	// redacted is set by reasoning that is said to be withheld.
	redacted bool
	// paused is set if the server ran a tool in the middle of the reply.
	paused bool
}

// shown measures what a stream had of some tokens.
type shown struct{ chunks, bytes int64 }

// Text has about four bytes for each token. These are the fewest that are still taken for all of the tokens.
const (
	// denseBytesPerToken allows for digits and symbols.
	denseBytesPerToken = 2
	// doubtedBytesPerToken applies if the text may be a summary.
	doubtedBytesPerToken = 3
)

// fallsShortOf reports whether there are too few chunks for each token to have had one, and also too little text.
func (s shown) fallsShortOf(tokens, bytesPerToken int64) bool {
	return s.hasFewerChunksThan(tokens) && s.bytes < tokens*bytesPerToken
}

// hasFewerChunksThan reports whether the chunks are clearly fewer than the tokens.
func (s shown) hasFewerChunksThan(tokens int64) bool {
	const markerTokens = 4 // A parser swallows those around the reasoning.
	return s.chunks+s.chunks/4+markerTokens < tokens
}

// hidesTokens looks for signs that the span of the chunks is not the time in which the counted tokens were decoded.
func (r *Reply) hidesTokens(offeredTools bool) bool {
	chunks := int64(len(r.chunks))
	tokens := r.usage.Output.Value
	if chunks == 0 {
		return false
	}
	if r.signs.paused {
		return true
	}
	if !r.usage.Output.Valid || tokens <= chunks+1 { // the end-of-sequence token has no chunk
		return false
	}
	// A token has at least a byte.
	tooLittleText := !r.hasSound && int64(r.message.seen)+r.unwritten < tokens-1
	return tooLittleText || r.hidesReasoning() || offeredTools && r.endedInToolParser()
}

// hidesReasoning reports whether the reasoning was withheld, or shown only as a summary.
func (r *Reply) hidesReasoning() bool {
	signs := r.signs
	if signs.redacted {
		return true
	}
	// Reasoning that came as token ids has been shown.
	counted := max(0, max(r.usage.Reasoning.Value, r.countedApart)-r.unwritten)
	switch {
	case counted == 0 && r.usage.Reasoning.Valid: // OpenAI sends a reasoning item even then.
		return false
	case r.thought.bytes == 0:
		return counted > 0 || signs.thinks || signs.sealed
	case counted == 0:
		const markupTokens = 16 // A call has about so many besides its name and arguments.
		tokens := r.usage.Output.Value - markupTokens*int64(len(r.message.calls))
		all := shown{chunks: int64(len(r.chunks)), bytes: int64(r.message.seen)}
		return (signs.sealed || signs.summarised) && all.fallsShortOf(tokens, doubtedBytesPerToken)
	case signs.summarised:
		return r.thought.hasFewerChunksThan(counted)
	case signs.sealed:
		return r.thought.fallsShortOf(counted, doubtedBytesPerToken)
	default:
		return r.thought.fallsShortOf(counted, denseBytesPerToken)
	}
}

// endedInToolParser reports whether the limit was reached inside a tool parser: after a whole call, or in a silence
// much longer than the gaps between chunks.
func (r *Reply) endedInToolParser() bool {
	if !CutByLimit(r.finishReason) {
		return false
	}
	calls := r.message.calls
	if r.lastCarried&toolTokens != 0 && len(calls) > 0 && calls[len(calls)-1].complete {
		return true
	}
	gaps := len(r.chunks) - 1
	last := r.chunks[gaps]
	silence := r.finishedAt - last
	span := last - r.chunks[0]
	return gaps > 0 && silence > 5*span/time.Duration(gaps)
}
