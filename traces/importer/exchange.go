package importer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/describe"
	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

// newTextPolicy returns the policy for one file, which keeps the text, less its secrets. Files hold short prompts more
// often than traffic does, so its blocks are half a capture's.
func newTextPolicy() *describe.Policy {
	return &describe.Policy{
		Key:          link.PublicKey(),
		BlockBytes:   link.BlockBytes / 2,
		KeepText:     true,
		MaxBodyBytes: maxRecordBytes,
	}
}

// exchange is the text that a file has of one request.
type exchange struct {
	// route is a URL or a path.
	route string
	body  []byte
	// reply is a chat message, or nil.
	reply []byte
}

// describe returns the row of an exchange, with what the log says of it beside the text. Counts that the log does not
// give are estimated.
func (f *file) describe(x exchange, logged *traces.Row) (*traces.Row, error) {
	if !utf8.Valid(x.body) || !utf8.Valid(x.reply) {
		return nil, errNotUTF8
	}
	u, err := url.Parse(x.route)
	if err != nil || x.route == noRoute || !rawjson.Parse(x.body).IsObject() {
		return nil, errors.New("its body has no messages, prompt or input, or its URL is not valid")
	}
	dialect, ok := wire.Route(http.MethodPost, u.Path)
	if !ok {
		return nil, fmt.Errorf("%s is not a route that takes a prompt", quoted(u.Path))
	}
	tokenIDs := countTokenIDs(rawjson.Parse(x.body).Object().Get("prompt", "input", "input_ids"))
	// The policy cleans the texts in place, and they may be parts of the record.
	request := describe.Request{Dialect: dialect, URL: u, Body: bytes.Clone(x.body)}
	described := f.textPolicy.Parse(request).RowWithoutResponse(bytes.Clone(x.reply))

	row := *logged
	takeText(&row, described)
	row.Reply.Usage = orUsage(row.Reply.Usage, traces.Usage{Input: tokenIDs})
	estimates := described.Reply.Usage
	if size := measureMessage(x.reply); size.bytes > 0 {
		estimates.Output = traces.Some(wire.EstimateTokens(size.bytes))
		estimates.OutputEstimated = true
		row.Reply.TextBytes = traces.Some(size.bytes)
	}
	row.Reply.Usage = orUsage(row.Reply.Usage, estimates)
	return &row, nil
}

// takeText gives a row the text of another, with all that comes of it.
func takeText(row, from *traces.Row) {
	own := row.Request
	row.Request = from.Request
	row.Request.Model = cmp.Or(from.Request.Model, own.Model)
	row.Request.MaxTokens = cmp.Or(from.Request.MaxTokens, own.MaxTokens)
	row.Request.Stream = from.Request.Stream || own.Stream
	row.Reply.Message = from.Reply.Message

	order := &row.Order
	order.SessionHint = cmp.Or(order.SessionHint, from.Order.SessionHint)
	order.PreviousResponseID = from.Order.PreviousResponseID
	order.SystemHash = from.Order.SystemHash
	order.MessageHashes = from.Order.MessageHashes
	order.ReplyHash = from.Order.ReplyHash
}

// countTokenIDs returns the length of a prompt that is a list of numbers. That of any other is unknown.
func countTokenIDs(prompt rawjson.Value) (n traces.Optional[int64]) {
	for id := range prompt.Elements() {
		_, n.Valid = id.Int()
		if !n.Valid {
			return traces.Optional[int64]{}
		}
		n.Value++
	}
	return n
}

// textSize measures a prompt or a message as it is walked.
type textSize struct {
	bytes    int64
	hasMedia bool
}

func (*textSize) Message(string) {}

func (s *textSize) Part(kind wire.PartKind, value rawjson.Value) {
	if kind == wire.PartMedia {
		s.hasMedia = true
		return
	}
	value.Text(func(piece []byte) { s.bytes += int64(len(piece)) })
}

func measureMessage(message []byte) (size textSize) {
	wire.WalkMessage(message, &size)
	return size
}

// readResponse reads the whole body of a reply in any API's form. It returns a zero row for anything else.
func readResponse(response *object) traces.Row {
	var dialect traces.Dialect
	switch {
	case response.get("choices").IsArray():
		dialect = traces.OpenAIChat
	case response.text("type") == "message" && response.has("content"):
		dialect = traces.AnthropicMessages
	case response.get("output").IsArray():
		dialect = traces.OpenAIResponses
	case response.has("done"):
		dialect = traces.OllamaChat
	default:
		return traces.Row{}
	}
	var row traces.Row
	reply := wire.NewReply(dialect, http.StatusOK, http.Header{"Content-Type": {"application/json"}}, 0)
	reply.Feed(response.raw, 0)
	reply.Finish(&row, false, wire.Ending{})
	if row.Reply.Usage.OutputEstimated {
		row.Reply.Usage.Output = traces.Optional[int64]{}
		row.Reply.Usage.OutputEstimated = false
	}
	return row
}

// takeResponse gives a row what the body of its reply says and the log does not. It returns the reply's message.
func takeResponse(row *traces.Row, response *object) []byte {
	read := readResponse(response)
	row.Order.ResponseID = cmp.Or(row.Order.ResponseID, read.Order.ResponseID)
	row.Reply.FinishReason = cmp.Or(row.Reply.FinishReason, read.Reply.FinishReason)
	row.Reply.ToolCalls = cmp.Or(row.Reply.ToolCalls, read.Reply.ToolCalls)
	row.Reply.Usage = orUsage(row.Reply.Usage, read.Reply.Usage)
	if response.get("error").IsObject() {
		setOutcome(&row.Reply, traces.Failed, 0)
	}
	return read.Reply.Message
}

// maskedText matches what gateways and tracing tools put in the place of text.
var maskedText = regexp.MustCompile(`litellm_truncated|redacted-by-litellm|"__REDACTED__"|<truncated due to size`)

const (
	// leastBytesPerToken is below what any prose or code has, and templateTokens above what a chat template adds. A
	// text that is shorter than they allow is only a part of its prompt.
	leastBytesPerToken = 2
	templateTokens     = 128
)

// addLogged adds a request from a tool that may have logged only some of its prompt, or none. Such text would make a
// replay lighter than the traffic was, so it is left out, and a replay makes up a prompt of the logged length.
func (f *file) addLogged(logged *traces.Row, x exchange) error {
	if x.body == nil {
		return f.addWithoutText(logged)
	}
	if maskedText.Match(x.body) {
		f.texts.partial++
		return f.addWithoutText(logged)
	}
	row, err := f.describe(x, logged)
	if err != nil {
		return err
	}
	var size textSize
	wire.ParseRequest(row.Request.Dialect, x.route, x.body).WalkPrompt(&size)
	input := logged.Reply.Usage.Input
	if input.Valid && !size.hasMedia && row.Order.PreviousResponseID == "" {
		if size.bytes/leastBytesPerToken+templateTokens < input.Value {
			f.texts.partial++
			logged.Request.Model = row.Request.Model
			return f.addWithoutText(logged)
		}
		f.texts.counted += input.Value
		f.texts.requests++
		f.texts.estimated += wire.EstimateTokens(row.Request.Prefix.Length)
	}
	return f.add(row)
}

// addWithoutText adds a request whose prompt is to share with others what its cached count shows.
func (f *file) addWithoutText(row *traces.Row) error {
	if f.format.kind != benchmark {
		row.Request.Prefix = traces.Prefix{Scope: madeUpScope}
		f.batch.links.isNeeded = true
		f.batch.links.sawCached = f.batch.links.sawCached || row.Reply.Usage.Cached.Value > 0
	}
	return f.add(row)
}

// textTally counts how the texts of a log fit its token counts.
type textTally struct {
	// partial counts the requests whose text was left out.
	partial int
	// requests counts the others. counted is their input by the log, and estimated that by their text.
	requests, counted, estimated int64
}

func (t *textTally) add(other textTally) {
	t.partial += other.partial
	t.requests += other.requests
	t.counted += other.counted
	t.estimated += other.estimated
}

func (t *textTally) notes() (notes []string) {
	if t.partial > 0 {
		notes = append(notes, fmt.Sprintf("requests whose logged text is masked, or only a part of the prompt: %d; "+
			"a replay sends synthetic prompts of the same lengths", t.partial))
	}
	if 3*t.estimated < 2*(t.counted-t.requests*templateTokens/2) {
		notes = append(notes, fmt.Sprintf("the logged text seems to cover only about %d of the %d input tokens; "+
			"if the log omits tools or a system prompt, a replay sends less work than the real traffic did",
			t.estimated, t.counted))
	}
	return notes
}
