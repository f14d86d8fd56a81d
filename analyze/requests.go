package analyze

import (
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/reprise/reprise/internal/describe"
	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/traces"
)

// Request is one row of a trace, with what is derived from it.
type Request struct {
	// ID is the row's id, which is unique in its trace.
	ID string `json:"id"`
	// Simulated is set if a simulated engine gave the reply.
	Simulated bool `json:"simulated"`
	// Predicted is set if a model of an engine gave the times.
	Predicted bool `json:"predicted"`
	// Phase says whether a replay sent it to warm up, to measure or to profile. It is empty outside a run.
	Phase traces.Phase `json:"phase"`
	// SourceID is the id of the row that this one replays. It is empty outside a run.
	SourceID string `json:"source_id,omitempty"`
	// Copy numbers the clones of a session from 1. It is 0 for the session itself.
	Copy int `json:"copy,omitempty"`
	// Round numbers the measured rounds of a run from 1. It is 0 for a row of no such round.
	Round int64 `json:"round,omitempty"`
	// Replica is the address that a replay sent it to. It is empty unless the target had several.
	Replica string `json:"replica,omitempty"`
	// SentAt is when the request was sent, in UTC. It is nil unless the trace has dates.
	SentAt *time.Time `json:"sent_at"`
	// Offset is the time from the first row's send to this one's. It is nil if the row has no time.
	Offset *time.Duration `json:"offset_ns"`

	// Session names the task that the request belongs to. It is empty if the row holds no evidence of one.
	Session string `json:"session"`
	// Agent names a conversation within the session. It is empty for the main one.
	Agent string `json:"agent"`
	// DependsOn has the ids of the requests whose replies this one waited for. It is empty if there are none.
	DependsOn []string `json:"depends_on"`
	// ThinkTime is the time from the last of those replies to this request. It is nil if that is not known.
	ThinkTime *time.Duration `json:"think_time_ns"`

	// Model is the model that the request named. It is empty if that is not known.
	Model string `json:"model"`
	// Path is the request's URL path. It is empty if that is not known.
	Path string `json:"path"`
	// Status is the HTTP status, or 0 if there was none.
	Status int `json:"status"`
	// Outcome is how the request ended. It is empty if the source does not say.
	Outcome traces.Outcome `json:"outcome"`
	// Error says what went wrong. It is empty if nothing did.
	Error string `json:"error"`
	// FinishReason is why the reply ended, in the dialect's own words. It is empty if the engine did not say.
	FinishReason string `json:"finish_reason"`

	// InputTokens is the whole prompt, cached tokens included. It is nil if that is not known.
	InputTokens *int64 `json:"input_tokens"`
	// OutputTokens is the whole reply, reasoning included. It is nil if that is not known.
	OutputTokens *int64 `json:"output_tokens"`
	// CachedTokens is the input that the engine served from its cache. It is nil if the engine did not say.
	CachedTokens *int64 `json:"cached_tokens"`
	// IdealReuseTokens is the input that a prefix cache without bounds would have held. It is nil without the
	// hashes of the prompt or an input count.
	IdealReuseTokens *int64 `json:"ideal_reuse_tokens"`
	// Estimated is set if the input or the output count is an estimate, and not the engine's.
	Estimated bool `json:"estimated"`

	// SlowClient is set if the client read the reply so slowly that the next three times are not known.
	SlowClient bool `json:"slow_client,omitempty"`
	// TTFT is the time from the send to the first token. It is nil unless the reply was streamed.
	TTFT *time.Duration `json:"ttft_ns"`
	// TPOT is the time for each output token after the first. It is nil unless the stream shows one reply being
	// decoded.
	TPOT *time.Duration `json:"tpot_ns"`
	// EndToEnd is the time from the send to the end of the reply. It is nil if that is not known.
	EndToEnd *time.Duration `json:"e2e_ns"`
	// Lateness is the time from when the request was due to when it was sent. It is nil unless it was replayed.
	Lateness *time.Duration `json:"lateness_ns"`
}

// RequestDetail is a request with its text and the times of its chunks.
type RequestDetail struct {
	// Request is what [Requests] yields for it. In JSON its keys stand beside the others.
	Request
	// Headers has the request headers that were kept. It is empty if none were.
	Headers []string `json:"headers"`
	// Chunks has the time from the send to each chunk of the reply. It is empty unless the reply was streamed.
	Chunks []time.Duration `json:"chunk_ns"`
	// Body is the request's body, as a JSON string if it is not JSON itself. It is nil if it was not kept.
	Body json.RawMessage `json:"body"`
	// Reply is the assembled reply as a chat message. It is nil if it was not kept.
	Reply json.RawMessage `json:"reply"`
}

// Requests yields every row of a trace in arrival order, the warm-up and the profiled round included. If it yields an
// error, that is the last thing that it yields.
func Requests(trace *traces.Trace) iter.Seq2[Request, error] {
	return func(yield func(Request, error) bool) {
		var describer requestDescriber
		var scan traces.Scan[struct{}]
		for scanned, err := range scan.Rows(trace) {
			if err != nil {
				yield(Request{}, err)
				return
			}
			if !yield(describer.describe(scanned.Row), nil) {
				return
			}
		}
	}
}

// requestDescriber remembers what the description of a row needs of the earlier ones. The zero value is ready to use.
type requestDescriber struct {
	linker link.Linker
	cache  link.Cache
	// firstSent is the send time of the first row. It is unknown until there is one.
	firstSent traces.Optional[int64]
}

// describe must be given the rows in arrival order.
func (d *requestDescriber) describe(row *traces.Row) Request {
	if !d.firstSent.Valid {
		d.firstSent = traces.Some(row.Time.Sent)
	}
	links := d.linker.Add(row)
	idealReuse := d.cache.Add(row)
	usage := &row.Reply.Usage
	r := Request{
		ID:               row.ID,
		Simulated:        row.Simulated,
		Predicted:        row.Predicted,
		Phase:            row.Trial.Phase,
		SourceID:         row.Trial.SourceID,
		Copy:             row.Trial.Copy,
		Round:            row.Trial.Round.Value,
		Replica:          row.Trial.Replica,
		Session:          links.Session,
		Agent:            links.Agent,
		DependsOn:        append([]string{}, links.DependsOn...),
		ThinkTime:        known(links.Think),
		Model:            row.Request.Model,
		Path:             redact.ShownPath(row.Request.Path),
		Status:           row.Reply.Status,
		Outcome:          row.Reply.Outcome,
		Error:            redact.ShownError(row.Reply.Error),
		FinishReason:     row.Reply.FinishReason,
		InputTokens:      known(usage.Input),
		OutputTokens:     known(usage.Output),
		CachedTokens:     known(usage.Cached),
		IdealReuseTokens: known(idealReuse),
		Estimated:        usage.InputEstimated || usage.OutputEstimated,
		SlowClient:       row.Time.SlowClient,
		TTFT:             known(row.TTFT()),
		TPOT:             known(row.TPOT()),
		EndToEnd:         known(row.EndToEnd()),
		Lateness:         known(row.Lateness()),
	}
	if row.Time.Clock != traces.NoClock {
		r.Offset = new(time.Duration(row.Time.Sent - d.firstSent.Value))
	}
	if row.Time.Clock == traces.UTCClock {
		r.SentAt = new(time.Unix(0, row.Time.Sent).UTC())
	}
	return r
}

// Detail returns the request with the given id, and its text without credentials.
// It is an error if the trace has none with that id.
func Detail(trace *traces.Trace, id string) (*RequestDetail, error) {
	for request, err := range Requests(trace) {
		if err != nil {
			return nil, err
		}
		if request.ID != id {
			continue
		}
		row, _, err := trace.Find(id)
		// Only the body shows which values are credentials, so what may repeat them is taken from this row too.
		new(describe.StoredRows).Clean(&row)
		request.Path = row.Request.Path
		request.Model = row.Request.Model
		request.Error = row.Reply.Error
		names := redact.NewCleaner(redact.Secrets{}, nil)
		request.Session = names.Label(request.Session)
		request.Agent = names.Label(request.Agent)
		return &RequestDetail{
			Request: request,
			Headers: append([]string{}, row.Request.Headers...),
			Chunks:  append([]time.Duration{}, row.Time.Chunks...),
			Body:    asJSON(row.Request.Body),
			Reply:   asJSON(row.Reply.Message),
		}, err
	}
	return nil, fmt.Errorf("no request has the id %q; `reprise inspect --requests` lists them", id)
}

// asJSON returns text as it is if it is nil or JSON. Anything else, which another tool may have left in the column,
// becomes a JSON string.
func asJSON(text []byte) json.RawMessage {
	if text == nil || json.Valid(text) {
		return text
	}
	quoted, _ := json.Marshal(string(text)) // A string always encodes.
	return quoted
}

// known returns a pointer to an optional value, or nil if it is unknown.
func known[T comparable](optional traces.Optional[T]) *T {
	if !optional.Valid {
		return nil
	}
	return new(optional.Value)
}
