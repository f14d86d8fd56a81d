// Package describe turns an HTTP request and its reply into a row that is fit to
// be stored, whether they pass through the proxy or lie in a file.
package describe

import (
	"bytes"
	"errors"
	"net/http"
	"net/url"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

// Policy says what rows keep.
type Policy struct {
	Key        link.Key
	BlockBytes int
	KeepText   bool
	// MaxBodyBytes bounds what a compressed body may unpack to.
	MaxBodyBytes int64
	// SessionHeader and Upstream may be zero.
	SessionHeader string
	Upstream      *url.URL

	// numbering makes the stand-ins of credentials if Key is public. So one policy serves one trace.
	numbering redact.Numbering
}

// Request is a request as it was received.
type Request struct {
	Dialect traces.Dialect
	URL     *url.URL
	Header  http.Header
	// Body is nil if it was too large to hold. DeclaredBytes is then its size, or -1.
	Body          []byte
	DeclaredBytes int64
	// Outline, unless nil, is a [wire.Outline] of the body that was too large.
	Outline []byte
}

// Parsed is what can be learned of a request without changing its body.
type Parsed struct {
	policy   *Policy
	received Request
	asked    wire.Request
	// body is decompressed and valid, or else nil and omitted says why.
	body    []byte
	omitted traces.Omission
	size    traces.Optional[int64]
	prompt  *link.Prompt
}

// Parse reads and hashes a request.
func (p *Policy) Parse(r Request) *Parsed {
	parsed := &Parsed{policy: p, received: r, asked: wire.Request{Dialect: r.Dialect}, omitted: traces.OmittedTooLarge}
	body := r.Body
	encoding := wire.ContentEncoding(r.Header)
	if body == nil {
		parsed.size = traces.Optional[int64]{
			Value: max(0, r.DeclaredBytes),
			Valid: r.DeclaredBytes >= 0 && encoding == "",
		}
		if rawjson.Valid(r.Outline) {
			parsed.asked = wire.ParseRequest(r.Dialect, r.URL.Path, r.Outline)
		}
		return parsed
	}
	var err error
	if encoding != "" {
		body, err = wire.Decompress(encoding, body, p.MaxBodyBytes)
		if errors.Is(err, wire.ErrTooLarge) {
			return parsed
		}
	}
	parsed.size = traces.Optional[int64]{Value: int64(len(body)), Valid: err == nil}
	body = bytes.TrimPrefix(body, []byte("\xef\xbb\xbf"))
	// What cannot be parsed cannot be redacted, so it is not kept.
	if err != nil || !rawjson.Parse(body).IsObject() || !utf8.Valid(body) || !rawjson.Valid(body) {
		parsed.omitted = traces.OmittedUnreadable
		return parsed
	}
	parsed.body = body
	parsed.omitted = ""
	parsed.asked = wire.ParseRequest(r.Dialect, r.URL.Path, body)
	parsed.prompt = link.HashPrompt(p.Key, parsed.asked, p.BlockBytes)
	return parsed
}

// Row returns the row, without its id and send time. reply is nil if there was
// no response. It overwrites the request's body, so it may be called once.
func (p *Parsed) Row(reply *wire.Reply, end wire.Ending) *traces.Row {
	row := p.request()
	if reply == nil {
		wire.NoReply(row, end)
	} else {
		reply.Finish(row, p.asked.OffersTools, end)
	}
	return p.finish(row, end.Err)
}

// RowWithoutResponse is Row for a source that lists prompts, and perhaps the
// reply as a JSON chat message. Its input count is an estimate.
func (p *Parsed) RowWithoutResponse(message []byte) *traces.Row {
	row := p.request()
	row.Reply.Message = message
	wire.EstimateInput(row)
	return p.finish(row, nil)
}

func (p *Parsed) request() *traces.Row {
	row := &traces.Row{Request: traces.Request{
		Dialect: p.asked.Dialect, Model: p.asked.Model, Stream: p.asked.Stream,
		MaxTokens: p.asked.MaxTokens, Bytes: p.size, Omitted: p.omitted,
	}}
	if p.prompt != nil {
		p.prompt.Describe(row)
	}
	header := p.received.Header
	hints := link.HintsOf(header, p.body)
	if p.body == nil && rawjson.Valid(p.received.Outline) {
		hints = link.HintsOf(header, p.received.Outline)
	}
	if name := p.policy.SessionHeader; name != "" && header.Get(name) != "" {
		hints.Session = header.Get(name)
		if redact.IsCredential(name) {
			hints.Session = p.policy.Key.Pseudonym(hints.Session)
		}
	}
	row.Order.SessionHint = hints.Session
	row.Order.AgentHint = hints.Agent
	row.Order.ParentHint = hints.Parent
	row.Order.PreviousResponseID = p.asked.PreviousResponseID
	return row
}

// finish takes the error that the transfer ended with.
func (p *Parsed) finish(row *traces.Row, cause error) *traces.Row {
	if p.prompt != nil {
		row.Order.ReplyHash = p.prompt.ReplyHash(row.Reply.Message)
	}
	p.removeSecrets(row, cause)
	if !p.policy.KeepText {
		RemoveText(row, p.policy.Key)
	}
	return row
}
