package summary

import (
	"fmt"
	"time"

	"github.com/reprise/reprise/internal/percentile"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

const (
	// warmCacheShare is the share of the input that must be cached without explanation to point to a warm cache.
	// It is large because hashes of text are rough.
	warmCacheShare = 0.15
	// UnseenSharing is the tokens that hashes miss in each request: the chat template's, and those of a block that
	// is only partly shared.
	UnseenSharing = 96
)

// caveats counts the requests that make a summary's figures mean less than they seem to.
type caveats struct {
	// These count successful requests without an input count, without an output count, and without token times.
	noInput, noOutput, unstreamed int64
	// slowClient counts the successful requests whose clients stretched their times.
	slowClient int64
	// hiddenTokens counts the replies whose streams did not show all their tokens.
	hiddenTokens int64
	// buffered counts the successful replies whose chunks came in a burst.
	buffered int64
	// onlyReasoned counts the successful requests that showed no token, as all of theirs were hidden reasoning.
	onlyReasoned int64
	// retried counts the requests that were sent twice.
	retried int64
	// unread counts the replies that could not be read.
	unread int64
	// tooLarge counts the requests whose bodies were too large to keep.
	tooLarge int64
	// noRoom counts the requests whose text a capture had no memory or disk for.
	noRoom int64
	// redacted counts the requests that lost credentials, and credentials how many they lost.
	redacted, credentials int64
	// couldAskUsage is set if a capture had to estimate a count that the engine would have given when asked.
	couldAskUsage bool
}

func (c *caveats) add(row *traces.Row) {
	reply := &row.Reply
	if row.Succeeded() {
		c.addSuccess(row)
	}
	if reply.TokensHidden {
		c.hiddenTokens++
	}
	if reply.Retries > 0 {
		c.retried++
	}
	if reply.Outcome == "" && reply.Error != "" {
		c.unread++
	}
	if row.Request.Omitted == traces.OmittedTooLarge {
		c.tooLarge++
	}
	if row.Request.Omitted == traces.OmittedNoRoom {
		c.noRoom++
	}
	if row.Request.Redacted > 0 {
		c.redacted++
		c.credentials += row.Request.Redacted
	}
	if reply.Usage.OutputEstimated && isCapturedOpenAIStream(row) {
		c.couldAskUsage = true
	}
}

func (c *caveats) addSuccess(row *traces.Row) {
	usage := &row.Reply.Usage
	if !usage.Input.Valid {
		c.noInput++
	}
	if !usage.Output.Valid && !wire.Embeds(row.Request.Dialect) {
		c.noOutput++
	}
	if trials.OnlyReasoned(row) {
		c.onlyReasoned++
	}
	switch {
	case row.Time.SlowClient:
		c.slowClient++
	case !row.TTFT().Valid:
		c.unstreamed++
	case row.Time.Buffered():
		c.buffered++
	}
}

// isCapturedOpenAIStream reports whether a row is a whole stream in an OpenAI dialect, and no replay.
func isCapturedOpenAIStream(row *traces.Row) bool {
	dialect := row.Request.Dialect
	isOpenAI := dialect == traces.OpenAIChat || dialect == traces.OpenAICompletions
	return isOpenAI && row.Reply.Outcome == traces.OK && row.Time.Stream().Chunks > 0 && row.Trial.SourceID == ""
}

// Caveats returns a sentence for each reason why the figures could mislead.
func (t *Tally) Caveats() []string {
	w := &caveatWriter{Tally: t}
	if t.Times.mixedClocks {
		w.say("the trace mixes dates, relative times or rows without times, so it has no span")
	}
	w.checkTokenCounts()
	w.checkSyntheticText()
	w.checkCredentials()
	w.checkReplies()
	w.checkTiming()
	w.checkCache()
	return w.sentences
}

// caveatWriter collects the caveats of a tally.
type caveatWriter struct {
	*Tally
	sentences []string
}

func (w *caveatWriter) say(sentence string) {
	w.sentences = append(w.sentences, sentence)
}

// sayOf says something of a number of requests, unless that is zero.
func (w *caveatWriter) sayOf(requests int64, predicate string) {
	if requests > 0 {
		w.say(fmt.Sprintf("%d of %d requests %s", requests, w.Requests, predicate))
	}
}

func (w *caveatWriter) checkTokenCounts() {
	w.sayOf(w.Tokens.EstimatedRequests,
		"have estimated token counts, as no engine reported any; totals and speeds rest on them")
	if w.caveats.couldAskUsage {
		w.say("`capture --ask-usage` gets real counts from OpenAI streams")
	}
	if w.Tokens.Input.Valid {
		w.sayOf(w.caveats.noInput, "have no input count, so the total is short of theirs")
	}
	if w.Tokens.Output.Valid {
		w.sayOf(w.caveats.noOutput, "have no output count, so the total is short of theirs")
	}
}

func (w *caveatWriter) checkCredentials() {
	w.sayOf(w.caveats.redacted, fmt.Sprintf(
		"had credentials, which were removed or replaced by stand-ins (%d in all)", w.caveats.credentials))
}

func (w *caveatWriter) checkSyntheticText() {
	const predicate = "had synthetic text, which keeps the lengths and the prefix sharing, " +
		"but not what real text does to expert routing or speculation"
	if w.Synthetic > 0 && w.Synthetic == w.Requests {
		// Without a number the sentence is the same in every trial, so a comparison says it only once.
		w.say("all requests " + predicate)
		return
	}
	w.sayOf(w.Synthetic, predicate)
}

func (w *caveatWriter) checkReplies() {
	c := &w.caveats
	w.sayOf(w.Outcomes.RateLimited, trials.WereRateLimited)
	w.sayOf(c.onlyReasoned, "reached their limit during hidden reasoning, so they have no answer and no TTFT; "+
		"a replay with --no-pin gives them their own limit")
	w.sayOf(c.hiddenTokens, "generated tokens that their streams did not show, so they have no TPOT")
	w.sayOf(c.buffered, trials.WereBuffered)
	w.sayOf(c.retried, "were sent twice, because a reused connection closed at once, without an answer")
	w.sayOf(c.unread, "had replies that could not be read, so their outcome is unknown; they count as successful")
	w.sayOf(c.tooLarge, "were too large to keep, so they have no text or hashes")
	w.sayOf(c.noRoom, "lost their text, and perhaps their hashes, because the capture was short of memory or disk")
	w.sayOf(c.slowClient, "had clients that read too slowly, so they are left out of the latencies and of goodput")
	if w.SLO.TTFT > 0 || w.SLO.TPOT > 0 {
		w.sayOf(c.unstreamed, "have no token times, so they miss the SLO's TTFT and TPOT limits")
	}
}

func (w *caveatWriter) checkTiming() {
	load := w.Times.Load()
	if load != nil && load.Bunched() > max(10, w.Requests/5) {
		w.sayOf(load.Bunched(), "have the same time as the one before; if a coarse clock caused that, "+
			"a replay would send false bursts, and `convert --spread` undoes it")
	}
	lateness := time.Duration(percentile.Of(w.Latencies.Lateness, 99))
	if lateness > trials.TooLate {
		w.say(fmt.Sprintf("the replayer ran late (p99 %v), so the engine did not get the recorded timing; "+
			"lower the load, or give reprise more CPU", lateness.Round(time.Millisecond)))
	}
}

// checkCache looks for more cached tokens than the trace's own prompts explain.
func (w *caveatWriter) checkCache() {
	tokens := &w.Tokens
	if !tokens.Cached.Valid || !tokens.IdealReuse.Valid {
		return
	}
	cached := tokens.Cached.Value
	ideal := tokens.IdealReuse.Value

	replayed := len(w.Latencies.Lateness) > 0
	if !replayed && ideal == 0 && cached > 0 {
		w.say("ideal reuse counts only whole blocks that the trace's prompts share, " +
			"so it misses short prefixes and what the engine had cached before")
	}
	// An engine also reuses what it generated, so the output counts as explained.
	unexplained := cached - ideal - tokens.Output.Value - UnseenSharing*w.Requests
	if replayed && tokens.Output.Valid && float64(unexplained) > warmCacheShare*float64(tokens.Input.Value) {
		w.say(fmt.Sprintf("the engine served %d tokens from its cache, and sharing within the trace explains "+
			"about %d: if it had seen these prompts before, TTFT is too good; replay again with --cache fresh",
			cached, ideal))
	}
}
