package capture

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

// A body over this size is hashed while the engine works on it, so that its row
// is stored as promptly as any other.
const hashEarlyBytes = 1 << 20

// exchange is one recorded request on its way through the proxy.
type exchange struct {
	dialect traces.Dialect
	url     *url.URL
	header  http.Header
	// body is nil if it was too large to hold; size is then what the client declared.
	body []byte
	size int64
	// usageEdit is set if the proxy asked for usage on the client's behalf.
	usageEdit *wire.Edit
	parsed    func() parsedRequest

	sent     time.Time
	attempts engine.Attempts
	reply    *wire.Reply
	ending   *wire.Ending

	sampler *sampler
	place   place
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

func (p *Proxy) serveRecorded(w http.ResponseWriter, r *http.Request, dialect traces.Dialect) {
	x := &exchange{dialect: dialect, url: r.URL, header: r.Header, size: r.ContentLength, sampler: p.sampler}
	x.parsed = sync.OnceValue(func() parsedRequest { return p.parseRequest(x) })
	p.unfinished.Add(1)
	p.metrics.inFlight.Inc()
	// Deferred, because a broken stream ends the handler with a panic.
	defer func() {
		x.end(context.Canceled) // unless it has ended: then only the client can have failed
		p.metrics.inFlight.Dec()
		p.enqueue(x)
	}()

	r = r.WithContext(x.attempts.Track(context.WithValue(r.Context(), exchangeKey{}, x)))
	err := x.readBody(r, p.config.MaxBodyBytes)
	x.sent = time.Now()
	if err != nil {
		http.Error(w, "the request's body was cut short", http.StatusBadRequest)
		return
	}
	if p.config.AskUsage && wire.ContentEncoding(r.Header) == "" {
		if edit, ok := wire.AskForUsage(dialect, x.body); ok && rawjson.Valid(x.body) {
			x.usageEdit = &edit
		}
	}
	if len(x.body) > hashEarlyBytes {
		go func() {
			defer func() { _ = recover() }() // parsed panics again when the row is made
			x.parsed()
		}()
	}
	p.forwarder.ServeHTTP(w, r)
}

// readBody takes in the whole body before anything is sent, so that a slow
// upload is not counted as the engine's latency. A body over the limit is left
// to stream through.
func (x *exchange) readBody(r *http.Request, limit int64) error {
	if r.ContentLength > limit {
		return nil
	}
	if r.ContentLength >= 0 {
		x.body = make([]byte, r.ContentLength)
		n, err := io.ReadFull(r.Body, x.body)
		x.body = x.body[:n]
		return err
	}
	start, err := io.ReadAll(io.LimitReader(r.Body, limit+1))
	if int64(len(start)) > limit {
		r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), r.Body))
	} else {
		x.body = start
	}
	return err
}

// prepare gives the outgoing request the body that the exchange holds.
func (x *exchange) prepare(out *http.Request) {
	if x.body == nil {
		return
	}
	out.Header.Del("Expect") // the proxy has answered it
	out.ContentLength, out.TransferEncoding = int64(len(x.body)), nil
	body := func() io.Reader { return bytes.NewReader(x.body) }
	if edit := x.usageEdit; edit != nil {
		out.Header.Del("Accept-Encoding") // a chunk cannot be taken out of a compressed stream
		out.ContentLength += int64(len(edit.Text) - (edit.End - edit.Start))
		body = func() io.Reader {
			return io.MultiReader(bytes.NewReader(x.body[:edit.Start]), strings.NewReader(edit.Text), bytes.NewReader(x.body[edit.End:]))
		}
	}
	if out.ContentLength > 0 {
		out.Body = io.NopCloser(body())
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(body()), nil }
	}
}

// end keeps the first ending that it is told of.
func (x *exchange) end(err error) {
	if x.ending == nil {
		x.ending, x.place = &wire.Ending{At: time.Since(x.sent), Err: err}, x.sampler.queueUp()
	}
}

func watchResponse(response *http.Response) error {
	ctx := response.Request.Context()
	x := exchangeOf(ctx)
	if x == nil || response.StatusCode == http.StatusSwitchingProtocols {
		return nil
	}
	x.reply = wire.NewReply(x.dialect, response.StatusCode, response.Header, time.Since(x.sent))
	var body io.Reader = &tap{ctx: ctx, body: response.Body, exchange: x}
	if x.usageEdit != nil && wire.IsEventStream(response.Header) && wire.ContentEncoding(response.Header) == "" {
		body = wire.HideUsage(body)
		response.ContentLength = -1
		response.Header.Del("Content-Length")
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	return nil
}

// tap shows the exchange each piece of the reply as it passes.
type tap struct {
	ctx      context.Context
	body     io.Reader
	exchange *exchange
}

func (t *tap) Read(p []byte) (int, error) {
	n, err := t.body.Read(p)
	x := t.exchange
	x.reply.Feed(p[:n], time.Since(x.sent))
	switch {
	case errors.Is(err, io.EOF):
		x.end(nil)
	case err != nil && t.ctx.Err() != nil:
		x.end(context.Canceled)
	case err != nil:
		x.end(err)
	}
	return n, err
}
