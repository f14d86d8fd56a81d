package capture

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/transport"
	"github.com/reprise/reprise/internal/wire"
)

// copyBufferBytes is the size of the buffer that relays a reply. It is small because every open stream holds one.
const copyBufferBytes = 8 << 10

var copyBuffers = sync.Pool{New: func() any { return new([copyBufferBytes]byte) }}

// hopHeaders describe one connection, and are the only ones not forwarded.
var hopHeaders = []string{
	"Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authenticate",
	"Proxy-Authorization", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

// copyEndToEnd copies all headers but those that describe one connection.
func copyEndToEnd(to, from http.Header) {
	maps.Copy(to, from)
	for _, list := range from["Connection"] {
		for name := range strings.SplitSeq(list, ",") {
			to.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range hopHeaders {
		delete(to, name)
	}
}

// outgoing returns the client's request as the engine is to get it.
func (p *Proxy) outgoing(ctx context.Context, in *http.Request) *http.Request {
	out := in.WithContext(ctx)
	out.URL = transport.Resolve(p.upstream, in.URL)
	out.RequestURI = ""
	out.Close = false
	out.Host = p.hosts.forward(in)
	// The empty value keeps Go from sending a name of its own.
	out.Header = http.Header{"User-Agent": {""}}
	copyEndToEnd(out.Header, in.Header)
	out.Header.Del("Expect") // the proxy answers it
	transport.Authorize(out, p.upstream)
	if out.ContentLength == 0 {
		out.Body = nil
	}
	return out
}

// relay sends the response on, each piece as soon as it is read from body. It
// does what [httputil.ReverseProxy] does, but without a timer to flush the
// header, whose goroutine and extra packet would delay the first token.
func relay(w http.ResponseWriter, response *http.Response, body io.Reader) {
	// The engine's word on its connection is dropped, but the proxy's own word on the client's must stay.
	own := w.Header()["Connection"]
	copyEndToEnd(w.Header(), response.Header)
	if own != nil {
		w.Header()["Connection"] = own
	}
	w.WriteHeader(response.StatusCode)
	client := http.NewResponseController(w)
	if !transport.HasArrived(response) { // otherwise the header goes out with the first piece
		abortOn(client.Flush())
	}
	buf := copyBuffers.Get().(*[copyBufferBytes]byte)
	defer copyBuffers.Put(buf)
	for {
		n, readErr := body.Read(buf[:])
		_, err := w.Write(buf[:n])
		abortOn(err)
		abortOn(client.Flush())
		if errors.Is(readErr, io.EOF) {
			break
		}
		abortOn(readErr)
	}
	for name, values := range response.Trailer {
		w.Header()[http.TrailerPrefix+name] = values
	}
}

// abortOn ends the handler and cuts the client's connection if err is not nil, so that a broken reply
// does not look whole.
func abortOn(err error) {
	if err != nil {
		panic(http.ErrAbortHandler)
	}
}

// badGateway answers a request that got no response from the upstream.
func (p *Proxy) badGateway(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() != nil {
		panic(http.ErrAbortHandler) // nobody is there to answer
	}
	p.warnings.warn("upstream",
		fmt.Sprintf("upstream %s: %s; answered 502", redact.URL(p.upstream), wire.DescribeTransportError(err)))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadGateway)
	_, _ = io.WriteString(w,
		`{"error":{"type":"bad_gateway","message":"reprise capture got no response from its upstream"}}`+"\n")
}
