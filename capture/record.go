package capture

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

const (
	defaultMaxBacklog = 256 << 20
	// rowOverhead stands for the goroutine, headers and hashes of a waiting row.
	rowOverhead = 16 << 10
)

// enqueue stores a served request in the background, or drops it if too much is
// waiting for the disk already.
func (p *Proxy) enqueue(x *exchange) {
	held := rowOverhead + int64(len(x.body))
	if x.reply != nil {
		held += x.reply.HeldBytes()
	}
	release := func() {
		x.place.leave()
		p.backlog.Add(-held)
		p.unfinished.Done()
	}
	if p.backlog.Add(held) > p.maxBacklog {
		p.store.CountDropped()
		p.warnDropped("the disk is not keeping up")
		release()
		return
	}
	go func() {
		defer release()
		defer func() {
			// A fault in reading one request must not take the traffic down with it.
			if recover() != nil {
				p.store.CountDropped()
				p.warnDropped("an internal error in reprise")
			}
		}()
		row := p.describe(x)
		p.metrics.observe(row)
		if !p.sampler.keeps(row, x.place) {
			return
		}
		if err := p.store.Append(row); err != nil {
			p.warnDropped(err.Error())
		}
	}()
}

func (p *Proxy) warnDropped(cause string) {
	p.warnings.warn("dropped", fmt.Sprintf("requests served but not recorded so far: %d (%s)", p.store.Manifest().Dropped, cause))
}

// parsedRequest is what can be learned without changing the body.
type parsedRequest struct {
	wire.Request
	// body is decompressed and valid, or else nil and omitted says why.
	body    []byte
	omitted traces.Omission
	size    traces.Optional[int64]
	prompt  *link.Prompt
}

func (p *Proxy) parseRequest(x *exchange) parsedRequest {
	parsed := parsedRequest{Request: wire.Request{Dialect: x.dialect}, omitted: traces.OmittedTooLarge}
	body, encoding := x.body, wire.ContentEncoding(x.header)
	if body == nil {
		parsed.size = traces.Optional[int64]{Value: max(0, x.size), Valid: x.size >= 0 && encoding == ""}
		return parsed
	}
	var err error
	if encoding != "" {
		if body, err = wire.Decompress(encoding, body, p.config.MaxBodyBytes); errors.Is(err, wire.ErrTooLarge) {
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
	parsed.body, parsed.omitted = body, ""
	parsed.Request = wire.ParseRequest(x.dialect, x.url.Path, body)
	parsed.prompt = link.HashPrompt(p.key, parsed.Request, link.BlockBytes)
	return parsed
}

// describe turns an exchange into a row that is fit to be stored.
func (p *Proxy) describe(x *exchange) *traces.Row {
	request := x.parsed()
	row := &traces.Row{
		ID:   strings.ToLower(rand.Text()[:20]),
		Time: traces.Timing{Clock: traces.UTCClock, Sent: x.sent.UnixNano()},
		Request: traces.Request{
			Dialect: request.Dialect, Path: redact.Path(x.url), Model: request.Model, Stream: request.Stream,
			MaxTokens: request.MaxTokens, Bytes: request.size, Omitted: request.omitted,
		},
	}
	if request.prompt != nil {
		request.prompt.Describe(row)
	}
	if x.reply == nil {
		wire.NoReply(row, *x.ending)
	} else {
		x.reply.Finish(row, request.OffersTools, *x.ending)
	}
	row.Reply.Retries = x.retries
	if request.prompt != nil {
		row.Order.ReplyHash = request.prompt.ReplyHash(row.Reply.Message)
	}

	hints := p.hints(x, request.body)
	row.Order.SessionHint, row.Order.AgentHint, row.Order.ParentHint = hints.Session, hints.Agent, hints.Parent
	row.Order.PreviousResponseID = request.PreviousResponseID
	p.redact(row, x, request.body)
	return row
}

func (p *Proxy) hints(x *exchange, body []byte) link.Hints {
	hints := link.HintsOf(x.header, body)
	if name := p.config.SessionHeader; name != "" && x.header.Get(name) != "" {
		if hints.Session = x.header.Get(name); redact.IsCredential(name) {
			hints.Session = p.key.Pseudonym(hints.Session)
		}
	}
	return hints
}

// maxLabelBytes bounds the names and ids that clients and engines choose.
const maxLabelBytes = 512

var finishReasonWord = regexp.MustCompile(`^[A-Za-z_]{1,40}$`)

// redact applies the content policy, and removes the request's secrets from
// whatever text is left.
func (p *Proxy) redact(row *traces.Row, x *exchange, body []byte) {
	var secrets redact.Secrets
	secrets.AddHeaders(x.header)
	secrets.AddURL(x.url)
	secrets.AddUpstream(p.upstream)

	order := &row.Order
	ids := []*string{&order.SessionHint, &order.AgentHint, &order.ParentHint, &order.ResponseID, &order.PreviousResponseID}
	if p.config.Content == Bodies {
		row.Request.Headers = redact.Headers(x.header)
		row.Request.Body = secrets.Body(body)
	} else {
		row.Request.Headers, row.Request.Omitted = redact.ProtocolHeaders(x.header), traces.OmittedByPolicy
	}
	for _, id := range ids {
		if p.config.Content == Hashes || len(*id) > maxLabelBytes || secrets.String(*id) != *id {
			*id = p.key.Pseudonym(*id)
		}
	}

	// Engines quote the request in errors, so those are kept only with a body
	// whose secrets are known. So is the reply.
	if reply := &row.Reply; row.Request.Body != nil {
		reply.Error, reply.Message = secrets.Error(reply.Error), secrets.Text(reply.Message)
	} else {
		reply.Error, reply.Message = wire.ErrorWithoutText(reply, x.ending.Err), nil
	}
	if !finishReasonWord.MatchString(row.Reply.FinishReason) {
		row.Reply.FinishReason = ""
	}
	labels := []*string{&row.Request.Path, &row.Request.Model}
	for i := range row.Request.Headers {
		labels = append(labels, &row.Request.Headers[i])
	}
	for _, label := range labels {
		*label = secrets.String(*label)
		*label = (*label)[:min(len(*label), maxLabelBytes)]
	}
}
