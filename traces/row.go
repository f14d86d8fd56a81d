// Package traces defines the one table that every reprise command reads or
// writes, a row per request, and stores it.
//
// A [Recorder] appends rows to a folder as they happen and survives a crash.
// A [Builder] sorts rows that come in any order, and [Write] makes them one file.
// [Open] reads a file or a folder, even one that is being recorded, and yields
// rows in arrival order. The metrics that reports share are methods of [Row].
//
// Paths are local, here and in the other packages. Only the command copies to and from S3.
package traces

import (
	"errors"
	"fmt"
	"time"
)

// Optional is a value that may be unknown. A count that nobody reported is the
// zero Optional, never a valid zero.
type Optional[T comparable] struct {
	Value T
	Valid bool
}

// Some returns a known value.
func Some[T comparable](v T) Optional[T] { return Optional[T]{Value: v, Valid: true} }

// Row is one request and its reply. Empty strings and slices mean "not known".
type Row struct {
	// ID is required. It must be unique, since runs are paired by it, and survives conversion and merging.
	ID string
	// Simulated is set when a simulated engine gave the reply.
	Simulated bool

	Trial   Trial
	Order   Order
	Time    Timing
	Request Request
	Reply   Reply
}

// check finds what would be lost in storing the row.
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
	// SourceID is the row that this one replays.
	SourceID string
	// Copy numbers the clones of a session from 1. It is 0 for the session itself.
	Copy     int
	Workload string
	// Load names the load level, such as "load=2" or "concurrency=8".
	Load  string
	Round Optional[int64]
	Shard Optional[int64]
	Phase Phase
	// SourceAnswer is what the recorded reply was, where [Reply.Answer] is known.
	SourceAnswer Answer
}

// Phase says what a replayed request was sent for.
type Phase string

// The phases of a run.
const (
	PhaseWarmup   Phase = "warmup"
	PhaseMeasured Phase = "measured"
	PhaseProfiled Phase = "profiled"
)

// Order is the evidence of how requests belong together.
type Order struct {
	// SessionHint names the whole task, AgentHint one conversation in it, and
	// ParentHint the conversation that started that one, as the client gave them.
	SessionHint, AgentHint, ParentHint string

	ResponseID, PreviousResponseID string

	// SystemHash covers the tools and the leading system text.
	SystemHash Optional[uint64]
	// MessageHashes has a hash for each later message, chained from the first.
	MessageHashes []uint64
	// ReplyHash extends that chain with the reply, so it reappears among the
	// MessageHashes of the next turn.
	ReplyHash Optional[uint64]

	// Session, Agent and DependsOn are links that the source declared or that a
	// writer inferred. While Session is empty, readers infer all three.
	Session, Agent string
	DependsOn      []string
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

// Timing is one anchor and monotonic offsets from it.
type Timing struct {
	Clock Clock
	// Sent is when the request left for the engine, in nanoseconds on Clock.
	Sent int64
	// Due is when a replay should have sent it, so it is not positive.
	Due Optional[time.Duration]
	// FirstByte is the arrival of the response headers.
	FirstByte Optional[time.Duration]
	// FirstToken and FirstAnswer are unknown unless the reply was streamed.
	FirstToken, FirstAnswer Optional[time.Duration]
	// Chunks has the arrival of each chunk with content, reasoning or a tool call.
	Chunks []time.Duration
	End    Optional[time.Duration]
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
	Dialect Dialect
	// Path includes the query parameters that were safe to keep.
	Path  string
	Model string
	// Headers holds the allow-listed headers, each as "name: value".
	Headers []string
	// Stream is whether the client asked for a stream.
	Stream bool
	// MaxTokens is the requested output length.
	MaxTokens Optional[int64]
	// Bytes is the size of the body after any decompression, kept or not.
	Bytes Optional[int64]
	// Body is JSON. It is nil when not kept, or when read by [Trace.Rows].
	Body []byte
	// Omitted says why a capture did not keep the body.
	Omitted Omission
	// Synthetic is set when the prompt was made up from lengths and hashes.
	Synthetic bool
	// SaltTokens is about how many of the input tokens a replay added to the
	// recorded text, to keep caches apart.
	SaltTokens int64
	Prefix     Prefix
}

// Omission is a reason for a missing body.
type Omission string

// The reasons for which a capture keeps no body.
const (
	OmittedByPolicy   Omission = "hashes_only"
	OmittedTooLarge   Omission = "too_large"
	OmittedUnreadable Omission = "unreadable"
)

// Prefix describes a prompt as blocks. Two prompts start alike as far as their
// hashes are equal, provided that Scope, Unit and BlockSize are too.
type Prefix struct {
	Hashes []uint64
	Unit   Unit
	// BlockSize and Length, that of the whole prompt, are in Unit. The last
	// block may be short, or may have no hash.
	BlockSize, Length int64
	Scope             string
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
	OK        Outcome = "ok"
	Failed    Outcome = "failed"
	Cancelled Outcome = "cancelled"
)

// ErrorKind classifies a failure without quoting anybody's text.
type ErrorKind string

// The kinds of failure.
const (
	ErrorTransport  ErrorKind = "transport"   // no response, or a broken connection
	ErrorHTTPStatus ErrorKind = "http_status" // a status outside 2xx
	ErrorEngine     ErrorKind = "engine"      // an error or an abort inside a 2xx reply
	ErrorIncomplete ErrorKind = "incomplete"  // no finish reason or terminal event
	ErrorTimeout    ErrorKind = "timeout"
)

// Reply is what came back.
type Reply struct {
	// Status is the HTTP status; 0 means that there was none.
	Status    int
	Outcome   Outcome
	ErrorKind ErrorKind
	Error     string
	// Retries counts resends after the engine closed an idle connection.
	Retries int
	// FinishReason is in the dialect's own words.
	FinishReason string
	// Choices is the number of alternative replies; 0 means not known.
	Choices   int
	ToolCalls Optional[int64]
	// InvalidToolCalls counts those whose arguments are not JSON.
	InvalidToolCalls Optional[int64]
	// Answer is known only in a replay whose replies ended by themselves.
	Answer Answer
	// TextBytes is the size of the content, reasoning and tool calls together.
	TextBytes Optional[int64]
	// Message is the assembled reply as a JSON chat message. It is nil when not
	// kept, or when read by [Trace.Rows].
	Message []byte
	Usage   Usage
	// TokensHidden is set when tokens were generated outside the span of the
	// chunks, so that the chunks do not show the decode speed.
	TokensHidden bool
	Engine       EngineTimings
}

// Answer is what a successful reply turned out to be.
type Answer string

// The kinds of answer. A reply is the first of them that it fits.
const (
	AnswerCutOff          Answer = "cut_off"
	AnswerInvalidToolCall Answer = "invalid_tool_call" // not JSON, not offered, or against the tool's schema
	AnswerToolCall        Answer = "tool_call"
	AnswerEmpty           Answer = "empty"
	AnswerSchemaValid     Answer = "schema_valid"
	AnswerSchemaInvalid   Answer = "schema_invalid"
	AnswerText            Answer = "text"
)

// Usage is the token counts of a request.
type Usage struct {
	// Input is the whole prompt, Cached included. Output includes Reasoning.
	Input, Output, Cached, Reasoning Optional[int64]
	// InputEstimated and OutputEstimated mark counts that the engine did not give.
	InputEstimated, OutputEstimated bool
}

// EngineTimings is what the engine said about its own time.
type EngineTimings struct {
	Queue, Load, Prefill, Decode, Total Optional[time.Duration]
}
