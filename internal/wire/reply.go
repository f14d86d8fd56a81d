package wire

import (
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/traces"
)

const doneSentinel = "[DONE]"

// Reply follows one response as its bytes arrive. Times are offsets from the send.
type Reply struct {
	dialect   traces.Dialect
	status    int
	simulated bool
	firstByte time.Duration

	framer framer
	// unread is what has arrived and is not parsed yet.
	unread arrivedBytes
	// encoding is how the body is compressed, or empty.
	encoding string
	// hasRoom is nil unless [Reply.LimitMemory] was called.
	hasRoom func(heldBytes int64) bool

	// now is the arrival of the bytes being read.
	now time.Duration
	// carried has the kinds of token that the event being read has shown so far.
	carried tokenKind
	// lastCarried has those of the latest event that had any.
	lastCarried tokenKind
	pattern     pattern
	// chunks has the arrival of each event that carried tokens.
	chunks      []time.Duration
	firstAnswer traces.Optional[time.Duration]

	message message
	// guessedTokens estimates the output from the text.
	guessedTokens int64
	// thought is what has been shown of the reasoning.
	thought shown
	// unwritten counts the tokens that came without text, and hasSound is set if some came as audio.
	unwritten int64
	hasSound  bool
	signs     hiddenSigns

	id           string
	finishReason string
	finishedAt   time.Duration
	// choices maps each choice seen to whether it has finished.
	choices map[int64]bool
	// closed is set by the event after which a stream has nothing more to say.
	closed bool
	// failed is set by the first error inside the reply, and failureText is its message.
	failed      bool
	failureText string

	usage traces.Usage
	// countedApart is the output that the engine left out of its completion count, which only reasoning ever is.
	countedApart int64
	timings      traces.EngineTimings

	// builtInStreamed is set while a call of one of the Responses API's own tools comes in deltas.
	builtInStreamed bool

	openAI openAIState
	// anthropic has the counts so far, any of which an event may restate.
	anthropic counts
	sglang    sglangState
}

// tokenKind is a set of kinds of token.
type tokenKind uint8

const (
	reasoningTokens tokenKind = 1 << iota
	contentTokens
	toolTokens
	// unwrittenTokens came without text, so their kind is not known.
	unwrittenTokens
)

// simulatedHeader is how the simulated engine marks its replies.
const simulatedHeader = "X-Reprise-Simulated"

// NewReply starts on a response whose headers arrived at the given time.
func NewReply(dialect traces.Dialect, status int, header http.Header, at time.Duration) *Reply {
	r := &Reply{
		dialect:   dialect,
		status:    status,
		simulated: header.Get(simulatedHeader) != "",
		firstByte: at,
		encoding:  ContentEncoding(header),
		now:       at,
		choices:   map[int64]bool{},
	}
	r.framer = framer{framing: framingOf(header.Get("Content-Type")), onEvent: r.event, onRepeat: r.repeat}
	if !r.statusOK() {
		r.framer.framing = wholeBody
	}
	r.tgiHeaders(header)
	return r
}

func (r *Reply) statusOK() bool { return r.status >= 200 && r.status < 300 }

// parseBatchBytes is how much of a stream is parsed at a time. One chunk at a
// time costs twice the CPU, as the caches go cold between tokens.
const parseBatchBytes = 4 << 10

// Feed takes the next bytes of the body as they were sent, and does not keep p.
// A compressed body is only held, and is decoded by Finish.
func (r *Reply) Feed(p []byte, at time.Duration) {
	if r.encoding == "" && len(r.unread.data)+len(p) > parseBatchBytes {
		r.unread.drain(r.feedDecoded)
		r.feedDecoded(p, at)
		return
	}
	r.unread.add(p, at)
	if r.encoding == "" {
		return
	}
	r.askForRoom()
	if r.message.dropped && len(r.unread.data) > maxOutlineBytes {
		r.unread = arrivedBytes{overflowed: true}
	}
}

func (r *Reply) feedDecoded(p []byte, at time.Duration) {
	r.now = at
	r.framer.feed(p)
	r.askForRoom()
}

// Chunks returns how many chunks with tokens have arrived. It parses what is waiting, so a call after
// each Feed loses the saving of parsing in batches.
func (r *Reply) Chunks() int {
	if r.encoding == "" {
		r.unread.drain(r.feedDecoded)
	}
	return len(r.chunks)
}

// event reads one event of a stream, or a whole body.
func (r *Reply) event(data []byte, isError bool) {
	if string(data) == doneSentinel {
		r.closed = true
		return
	}
	event := gjson.ParseBytes(data)
	if text, ok := errorIn(event); ok || isError {
		if !ok {
			text = string(data)
		}
		r.fail(text)
	}
	r.carried = 0
	switch r.dialect {
	case traces.OpenAIChat, traces.OpenAICompletions, traces.LlamaCppCompletion:
		r.openAI.texts = eventTexts{}
		r.openAIEvent(event)
		if r.failed {
			r.openAI.texts.notRepeatable = true
		}
		r.pattern.learn(event.Raw, r.openAI.texts)
	case traces.OpenAIResponses:
		r.responsesEvent(event)
	case traces.AnthropicMessages:
		r.anthropicEvent(event)
	case traces.OllamaChat, traces.OllamaGenerate:
		r.ollamaEvent(event)
	case traces.OpenAIEmbeddings, traces.OllamaEmbed:
		r.embeddingsEvent(event)
	case traces.TGIGenerate, traces.SGLangGenerate:
		r.generateEvent(event)
	}
	r.noteChunk()
}

// noteChunk records the arrival of the event that was just read, if it is streamed and carried tokens.
func (r *Reply) noteChunk() {
	if r.carried == 0 || !r.framer.streamed() {
		return
	}
	r.chunks = append(r.chunks, r.now)
	r.lastCarried = r.carried
	if r.carried&reasoningTokens != 0 {
		r.thought.chunks++
	}
	if r.carried&(contentTokens|toolTokens) != 0 && !r.firstAnswer.Valid {
		r.firstAnswer = traces.Some(r.now)
	}
}

// errorIn finds the message in any engine's shape of error.
func errorIn(event gjson.Result) (text string, ok bool) {
	if !strings.Contains(event.Raw, `"error"`) {
		return "", false
	}
	e := event.Get("error")
	switch {
	case e.Type == gjson.String && e.Str != "":
		return e.Str, true
	case e.IsObject() && len(e.Map()) > 0:
		return firstOf(e, "message", "@this").String(), true
	case event.Get("object").Str == "error" || event.Get("type").Str == "error":
		return firstOf(event, "message", "@this").String(), true
	}
	return "", false
}

// firstOf returns the first of the paths that is present and not null.
func firstOf(in gjson.Result, paths ...string) gjson.Result {
	for _, path := range paths {
		if found := in.Get(path); found.Type != gjson.Null {
			return found
		}
	}
	return gjson.Result{}
}

// lengthOf returns how many elements a list has, and 0 for any other value.
func lengthOf(list gjson.Result) int64 {
	if !list.IsArray() {
		return 0
	}
	return list.Get("#").Int()
}

func (r *Reply) fail(text string) {
	if !r.failed {
		r.failed = true
		r.failureText = strings.Clone(text)
	}
}

func (r *Reply) setID(id gjson.Result) {
	if r.id == "" {
		r.id = strings.Clone(id.Str)
	}
}

// maxChoices bounds what a reply can make the reader remember.
const maxChoices = 4096

func (r *Reply) seeChoice(choice int64) {
	if _, seen := r.choices[choice]; !seen && len(r.choices) < maxChoices {
		r.choices[choice] = false
	}
}

func (r *Reply) finishChoice(choice int64, reason string) {
	r.seeChoice(choice)
	if len(r.choices) < maxChoices {
		r.choices[choice] = true
	}
	r.finishedAt = r.now
	if reason != "" && (choice == 0 || r.finishReason == "") {
		r.finishReason = strings.Clone(reason)
	}
	if reason == "abort" || reason == "error" {
		r.fail("the engine ended the reply with finish reason " + reason)
	}
}

// finishReply finishes the only choice and closes the stream, for dialects in which one event does both.
func (r *Reply) finishReply(reason string) {
	r.finishChoice(0, reason)
	r.closed = true
}

// finished reports whether there was a choice, and every choice has finished.
func (r *Reply) finished() bool {
	for _, finished := range r.choices {
		if !finished {
			return false
		}
	}
	return len(r.choices) > 0
}

// takeCounts keeps the counts of a usage object. Those that it lacks stay as an earlier one gave them.
func (r *Reply) takeCounts(c counts) {
	usage := c.usage()
	restate(&r.usage.Input, usage.Input)
	restate(&r.usage.Output, usage.Output)
	restate(&r.usage.Cached, usage.Cached)
	restate(&r.usage.Reasoning, usage.Reasoning)
	r.countedApart = usage.Output.Value - c.completion.Value
}

// restate replaces a count with a later one, if that is known.
func restate(count *traces.Optional[int64], later traces.Optional[int64]) {
	if later.Valid {
		*count = later
	}
}

// setCount stores n if it is a number that is not negative.
func setCount(into *traces.Optional[int64], n gjson.Result) {
	if n.Type == gjson.Number && n.Num >= 0 {
		*into = traces.Some(n.Int())
	}
}

// setDuration stores n units of time if n is a number that is not negative.
func setDuration(into *traces.Optional[time.Duration], n gjson.Result, unit time.Duration) {
	if n.Type == gjson.Number && n.Num >= 0 {
		*into = traces.Some(time.Duration(n.Num*float64(unit) + 0.5))
	}
}
