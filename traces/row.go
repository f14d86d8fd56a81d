package traces

import (
	"errors"
	"fmt"
	"time"
)

// Optional is a value that may be unknown. A count that nobody reported is the
// zero Optional, never a valid zero.
type Optional[T comparable] struct {
	// Value means something only if Valid is set.
	Value T
	// Valid is whether the value is known.
	Valid bool
}

// Some returns a known value.
func Some[T comparable](v T) Optional[T] { return Optional[T]{Value: v, Valid: true} }

// Row is one request and its reply. Empty strings and slices mean "not known".
type Row struct {
	// ID names the row, and is required. It must be unique, since runs are paired by it. It survives
	// conversion and merging.
	ID string
	// Simulated is set when a simulated engine gave the reply.
	Simulated bool
	// Predicted is set when no engine gave the reply, and its times come from a model of one.
	Predicted bool

	// Trial places the row in a run, and is zero in any other trace.
	Trial Trial
	// Order ties the request to others of its session.
	Order Order
	// Time is when the request was sent, and when its reply arrived.
	Time Timing
	// Request is what was asked.
	Request Request
	// Reply is what came back.
	Reply Reply
}

// check returns an error for a row that could not be stored and read back as it is.
func (r *Row) check() error {
	switch {
	case r.ID == "":
		return errors.New("a row has no id")
	case r.Time.Clock > RelativeClock || r.Time.Clock == NoClock && r.Time.Sent != 0:
		return fmt.Errorf("row %q has a send time without a clock; set Time.Clock", r.ID)
	}
	return nil
}

// Trial places a row in a run. It is zero in other traces.
type Trial struct {
	// SourceID is the id of the row that this one replays.
	SourceID string
	// Copy numbers the clones of a session from 1. It is 0 for the session itself.
	Copy int
	// Workload names the trace that was replayed.
	Workload string
	// Load names the load level, such as "load=2" or "concurrency=8".
	Load string
	// Round numbers the repeats of a trial from 1.
	Round Optional[int64]
	// Shard is the replayer that sent the request, from 0, where several shared the schedule.
	Shard Optional[int64]
	// Phase says whether the request was measured.
	Phase Phase
	// Tool names the load tool that sent the request, if that was not reprise.
	Tool string
	// SourceAnswer is what the recorded reply was, where [Reply.Answer] is known.
	SourceAnswer Answer
	// SourceInput and SourceCached are the recorded request's input tokens, and those of them that the recorded engine
	// found in its cache. They are unknown unless that engine reported both.
	SourceInput, SourceCached Optional[int64]
	// Replica is the address that the request was sent to, without credentials, path or query. It is empty unless the
	// target had several.
	Replica string
	// SourceSketch is the [Reply.Sketch] of the recorded reply. It is empty if either is not known.
	SourceSketch string
}

// Phase says what a replayed request was sent for.
type Phase string

// The phases of a run.
const (
	PhaseWarmup   Phase = "warmup"   // sent before the measurement, to warm the engine
	PhaseMeasured Phase = "measured" // counted in reports
	PhaseProfiled Phase = "profiled" // sent under a profiler, which slows the engine
)

// Order is the evidence of how requests belong together.
type Order struct {
	// SessionHint is the client's name for the whole task.
	SessionHint string
	// AgentHint is the client's name for one conversation in the task. It is empty for the main one.
	AgentHint string
	// ParentHint is the client's name for the conversation that started this one.
	ParentHint string
	// SessionHeaders has the headers that said whose request this is, which a router may have routed by. Each is
	// "name: value", where the value is a pseudonym, or in a run the made-up one that was sent.
	SessionHeaders []string

	// ResponseID is the id that the engine gave its reply.
	ResponseID string
	// PreviousResponseID is the reply that the request says it continues, as in the Responses API.
	PreviousResponseID string

	// SystemHash is a hash of the tools and the leading system text.
	SystemHash Optional[uint64]
	// MessageHashes has a hash for each later message, chained from the first.
	MessageHashes []uint64
	// ReplyHash extends that chain with the reply, so it reappears among the
	// MessageHashes of the next turn.
	ReplyHash Optional[uint64]

	// Session is the task, as the source declared it or a writer inferred it. While it is empty,
	// readers infer Session, Agent and DependsOn from the fields above.
	Session string
	// Agent is the conversation within Session. It is empty for the main one.
	Agent string
	// DependsOn has the ids of the requests whose replies this one waited for.
	DependsOn []string
	// Think is the pause after those requests, for when their ends are not known.
	Think Optional[time.Duration]
}

// Clock says what [Timing.Sent] counts from.
type Clock uint8

// The clocks of a trace.
const (
	NoClock       Clock = iota // the source has no times
	UTCClock                   // the Unix epoch
	RelativeClock              // the start of the source
)

// Timing is when a request was sent, and when the parts of its reply arrived. Every duration is an
// offset from Sent, taken on a monotonic clock.
type Timing struct {
	// Clock says what Sent counts from. With NoClock, Sent must be 0.
	Clock Clock
	// Sent is when the request left for the engine, in nanoseconds on Clock.
	Sent int64
	// Due is when a replay should have sent it, so it is not positive.
	Due Optional[time.Duration]
	// FirstByte is the arrival of the response headers.
	FirstByte Optional[time.Duration]
	// FirstToken is the arrival of the first of the Chunks. It is unknown unless the reply was streamed.
	FirstToken Optional[time.Duration]
	// FirstAnswer is the arrival of the first chunk that has more than reasoning.
	FirstAnswer Optional[time.Duration]
	// Chunks has the arrival of each chunk with content, reasoning or a tool call.
	Chunks []time.Duration
	// LastToken is the arrival of the last token, from a source that gives no Chunks.
	LastToken Optional[time.Duration]
	// End is when the reply ended, failed or was cancelled.
	End Optional[time.Duration]
	// SlowClient is set when the client read the reply so slowly that it held up the engine's bytes. The times above
	// are then later than the engine's, so [Row.TTFT] and the other metrics are unknown.
	SlowClient bool

	// scanned stands in for Chunks in a row of a [Scan].
	scanned Stream
}

// Dialect is an API's request and reply format.
type Dialect string

// The dialects that reprise understands.
const (
	OpenAIChat         Dialect = "openai_chat"
	OpenAICompletions  Dialect = "openai_completions"
	OpenAIResponses    Dialect = "openai_responses"
	OpenAIEmbeddings   Dialect = "openai_embeddings"
	AnthropicMessages  Dialect = "anthropic_messages"
	OllamaChat         Dialect = "ollama_chat"
	OllamaGenerate     Dialect = "ollama_generate"
	OllamaEmbed        Dialect = "ollama_embed"
	LlamaCppCompletion Dialect = "llamacpp_completion"
	TGIGenerate        Dialect = "tgi_generate"
	SGLangGenerate     Dialect = "sglang_generate"
)

// Request is what was asked.
type Request struct {
	// Dialect is the API that was called. It is empty if the source gives only lengths.
	Dialect Dialect
	// Path is the URL's path, with the query parameters that were safe to keep.
	Path string
	// Model is the model that the request named.
	Model string
	// Headers holds the allow-listed headers, each as "name: value".
	Headers []string
	// Stream is whether the client asked for a stream.
	Stream bool
	// MaxTokens is the requested output length.
	MaxTokens Optional[int64]
	// Bytes is the size of the body after any decompression, kept or not.
	Bytes Optional[int64]
	// Body is the request's JSON. It is nil when not kept, or when read by [Trace.Rows].
	Body []byte
	// Omitted says why a capture did not keep the body. It is empty if nothing was left out.
	Omitted Omission
	// Synthetic is set when the prompt was made up from lengths and hashes.
	Synthetic bool
	// SaltTokens is about how many of the input tokens a replay added to the
	// recorded text, to keep caches apart.
	SaltTokens int64
	// Redacted counts the credentials that were taken out of the request and its reply, or replaced by stand-ins.
	Redacted int64
	// Prefix has the hashes that show how much the prompt shares with others. It is zero without them.
	Prefix Prefix
}

// Omission is a reason for a missing body.
type Omission string

// The reasons for which a capture keeps no body.
const (
	OmittedByPolicy   Omission = "hashes_only" // no text was to be kept
	OmittedTooLarge   Omission = "too_large"   // it was over the size limit
	OmittedUnreadable Omission = "unreadable"  // it was no JSON object, so it could not be redacted
	OmittedNoRoom     Omission = "no_room"     // the memory budget or the disk had no room for it
)

// Prefix describes a prompt as blocks. Two prompts start alike as far as their
// hashes are equal, provided that Scope, Unit and BlockSize are too.
type Prefix struct {
	// Hashes has a hash for each block, in order. The last block may be short, or may have no hash.
	Hashes []uint64
	// Unit is what BlockSize and Length count.
	Unit Unit
	// BlockSize is the size of a block. It is 0 if the prompt was not hashed.
	BlockSize int64
	// Length is the size of the whole prompt.
	Length int64
	// Scope names the hashes that these can be compared with, such as those made with one key.
	Scope string
}

// Unit is what a prefix block is measured in.
type Unit string

// The units of a prefix.
const (
	Tokens Unit = "tokens"
	Bytes  Unit = "bytes"
)

// Outcome is how a request ended. It is empty when the source does not say.
type Outcome string

// The outcomes.
const (
	OK        Outcome = "ok"        // the whole reply arrived
	Failed    Outcome = "failed"    // [Reply.ErrorKind] says how
	Cancelled Outcome = "cancelled" // the client left first
)

// ErrorKind classifies a failure without quoting anybody's text.
type ErrorKind string

// The kinds of failure.
const (
	ErrorTransport  ErrorKind = "transport"   // no response, or a broken connection
	ErrorHTTPStatus ErrorKind = "http_status" // a status outside 2xx
	ErrorEngine     ErrorKind = "engine"      // an error or an abort inside a 2xx reply
	ErrorIncomplete ErrorKind = "incomplete"  // no finish reason or terminal event
	ErrorTimeout    ErrorKind = "timeout"     // a time limit passed
)

// Reply is what came back.
type Reply struct {
	// Status is the HTTP status; 0 means that there was none.
	Status int
	// Outcome is how the request ended. It is empty if that is not known.
	Outcome Outcome
	// ErrorKind classifies the failure. It is empty unless Outcome is Failed.
	ErrorKind ErrorKind
	// Error describes what went wrong. It quotes the engine only where the request's text was kept.
	Error string
	// Retries counts resends after the engine had closed an idle connection.
	Retries int
	// FinishReason is why the engine stopped, in the dialect's own words, such as "stop" or "max_tokens".
	FinishReason string
	// Choices is the number of alternative replies; 0 means not known.
	Choices int
	// ToolCalls counts the tool calls in the first choice.
	ToolCalls Optional[int64]
	// InvalidToolCalls counts those whose arguments are not JSON.
	InvalidToolCalls Optional[int64]
	// Answer is the kind of reply. It is empty except in a replay whose replies ended by themselves.
	Answer Answer
	// Sketch has keyed hashes of the reply, by which it is compared with other replies to the same request. It is
	// empty except in a replay that compares them.
	Sketch string
	// TextBytes is the size of the content, reasoning and tool calls together.
	TextBytes Optional[int64]
	// Message is the assembled reply as a JSON chat message. It is nil when not
	// kept, or when read by [Trace.Rows].
	Message []byte
	// Usage has the token counts.
	Usage Usage
	// TokensHidden is set when tokens were generated outside the span of the
	// chunks, so that the chunks do not show the decode speed.
	TokensHidden bool
	// Engine has the times that the engine reported itself.
	Engine EngineTimings
}

// Answer is what a successful reply turned out to be.
type Answer string

// The kinds of answer. A reply is the first of them that it fits.
const (
	AnswerCutOff          Answer = "cut_off"           // ended by the limit on its length
	AnswerInvalidToolCall Answer = "invalid_tool_call" // not JSON, not offered, or against the tool's schema
	AnswerToolCall        Answer = "tool_call"         // valid tool calls
	AnswerEmpty           Answer = "empty"             // no content
	AnswerSchemaValid     Answer = "schema_valid"      // in the format that the request asked for
	AnswerSchemaInvalid   Answer = "schema_invalid"    // not in that format
	AnswerText            Answer = "text"              // anything else
)

// Usage is the token counts of a request.
type Usage struct {
	// Input counts the whole prompt, Cached included.
	Input Optional[int64]
	// Output counts all that was generated, Reasoning included.
	Output Optional[int64]
	// Cached counts the input tokens that the engine found in its prefix cache.
	Cached Optional[int64]
	// Reasoning counts the output tokens that were spent on reasoning.
	Reasoning Optional[int64]
	// InputEstimated is set when the engine gave no input count, and Input was estimated from the text.
	InputEstimated bool
	// OutputEstimated is the same for Output.
	OutputEstimated bool
}

// EngineTimings is what the engine said about its own time. Each engine reports only some of it.
type EngineTimings struct {
	Queue   Optional[time.Duration] // waiting to be scheduled
	Load    Optional[time.Duration] // loading the model
	Prefill Optional[time.Duration] // reading the prompt
	Decode  Optional[time.Duration] // generating the reply
	Total   Optional[time.Duration] // the whole request
}
