package wire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/traces"
)

// Ending is how the transfer of a response stopped.
type Ending struct {
	// At is the time from the send.
	At time.Duration
	// Err is nil if the body was read to its end, and context.Canceled if the
	// client left.
	Err error
}

// NoReply completes the row of a request that got no response.
func NoReply(row *traces.Row, end Ending) {
	row.Time.End = traces.Some(end.At)
	setBroken(&row.Reply, end.Err)
}

// setBroken gives a reply the outcome of a transfer that ended with err.
func setBroken(reply *traces.Reply, err error) {
	if errors.Is(err, context.Canceled) {
		reply.Outcome = traces.Cancelled
		return
	}
	kind := traces.ErrorTransport
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		kind = traces.ErrorTimeout
	}
	setFailed(reply, kind, err.Error())
}

func setFailed(reply *traces.Reply, kind traces.ErrorKind, text string) {
	reply.Outcome = traces.Failed
	reply.ErrorKind = kind
	reply.Error = text
}

// Finish completes a row whose request is already described. The row's Error
// and Message are the engine's own words, not yet fit to be stored.
func (r *Reply) Finish(row *traces.Row, offeredTools bool, end Ending) {
	readable := true
	if r.encoding == "" {
		r.unread.drain(r.feedDecoded)
	} else {
		readable = r.unread.decode(r.encoding, r.feedDecoded)
	}
	body := r.framer.finish()
	readable = readable && !r.framer.overflowed
	if r.statusOK() && rawjson.Valid(body) {
		r.event(body, false)
	}

	row.Simulated = r.simulated
	row.Order.ResponseID = r.id
	row.Time.FirstByte = traces.Some(r.firstByte)
	row.Time.End = traces.Some(end.At)
	row.Time.Chunks = r.chunks
	row.Time.FirstAnswer = r.firstAnswer
	if len(r.chunks) > 0 {
		row.Time.FirstToken = traces.Some(r.chunks[0])
	}
	if r.thought.bytes == 0 && r.usage.Reasoning.Value == 0 { // Tokens without text were then the answer's.
		row.Time.FirstAnswer = row.Time.FirstToken
	}

	reply := &row.Reply
	reply.Status = r.status
	reply.FinishReason = r.finishReason
	reply.Choices = len(r.choices)
	reply.Usage = r.usage
	reply.Engine = r.timings
	complete := r.finished()
	switch {
	case !r.statusOK():
		setFailed(reply, traces.ErrorHTTPStatus, statusMessage(r.status, body))
	case r.failed:
		setFailed(reply, traces.ErrorEngine, r.failureText)
	case complete && (end.Err == nil || r.closed || errors.Is(end.Err, context.Canceled)):
		// A client may hang up as soon as it has the whole answer.
		reply.Outcome = traces.OK
	case end.Err != nil:
		setBroken(reply, end.Err)
	case !readable:
		// It arrived whole, but whether it holds an error cannot be known.
		reply.Error = "the reply could not be read: it is too large, or its compression is unknown or damaged"
	default:
		setFailed(reply, traces.ErrorIncomplete, "the reply ended with no finish reason or terminal event")
	}
	if r.statusOK() && readable {
		r.describeOutput(row, offeredTools)
	}
}

func statusMessage(status int, body []byte) string {
	text := strings.TrimSpace(string(body))
	if rawjson.Valid(body) {
		if message, ok := errorIn(gjson.ParseBytes(body)); ok {
			text = message
		}
	}
	if text == "" {
		text = http.StatusText(status)
	}
	return fmt.Sprintf("HTTP %d: %s", status, text)
}

// describeOutput gives a row what was generated, and estimates the counts that the engine did not give.
func (r *Reply) describeOutput(row *traces.Row, offeredTools bool) {
	reply := &row.Reply
	usage := &reply.Usage
	served := reply.Outcome == traces.OK || r.message.seen > 0
	if served {
		EstimateInput(row)
	}
	if Embeds(r.dialect) || r.framer.outlined { // An outline does not show how much was generated.
		return
	}
	if served && !usage.Output.Valid {
		usage.Output = traces.Some(r.guessedTokens)
		usage.OutputEstimated = true
	}
	var invalid int64
	for _, call := range r.message.calls {
		if !call.valid() {
			invalid++
		}
	}
	reply.ToolCalls = traces.Some(int64(len(r.message.calls)))
	reply.TextBytes = traces.Some(int64(r.message.seen))
	reply.TokensHidden = r.hidesTokens(offeredTools)
	if r.message.dropped {
		return
	}
	reply.InvalidToolCalls = traces.Some(invalid)
	if served {
		reply.Message = r.message.json()
	}
}

// CutByLimit reports whether a reply ended at its limit, in any dialect.
func CutByLimit(finishReason string) bool {
	return slices.Contains([]string{"length", "max_tokens", "max_output_tokens", "limit"}, finishReason)
}

// EstimateTokens returns about how many tokens a text of the given size has.
func EstimateTokens(bytes int64) int64 { return (bytes + bytesPerToken - 1) / bytesPerToken }

// EstimateInput gives a row that lacks an input count one from the length of its prompt.
func EstimateInput(row *traces.Row) {
	prefix := row.Request.Prefix
	usage := &row.Reply.Usage
	if usage.Input.Valid || prefix.Length <= 0 {
		return
	}
	usage.Input = traces.Some(prefix.Length)
	usage.InputEstimated = true
	if prefix.Unit == traces.Bytes {
		usage.Input.Value = EstimateTokens(prefix.Length)
	}
}
