// Package transport sends HTTP requests to engines, and builds their URLs.
//
// [ParseURL] checks an engine's address, [Resolve] and [Authorize] point a request at it, and a
// [Transport] sends the request over a pool of connections. [ForStreams] serves the other side of a proxy.
package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"time"
)

const connectTimeout = 10 * time.Second

// Transport speaks HTTP/1.1 to one engine, and to nowhere else: it ignores proxy
// variables, follows no redirect, and changes no byte.
//
// It is only a little faster than [http.Transport], and stands in for it because that one cannot:
//
//   - drop a connection that the reply says to keep, without which requests to llama-server are lost;
//   - send a POST again after a stale connection only if the engine cannot have read it, and count the resend;
//   - promise that a request's body is no longer read once the response is closed;
//   - tell whether some of the body came with the header, as [HasArrived] does.
type Transport struct {
	address string
	// tls is nil for plain HTTP.
	tls  *tls.Config
	pool pool
}

// New returns a transport to the host of base. A nil tlsConfig trusts the system's roots.
func New(base *url.URL, tlsConfig *tls.Config) *Transport {
	t := &Transport{}
	port := "80"
	if base.Scheme == "https" {
		port = "443"
		t.tls = &tls.Config{}
		if tlsConfig != nil {
			t.tls = tlsConfig.Clone()
		}
		t.tls.ServerName = cmp.Or(t.tls.ServerName, base.Hostname())
		t.tls.NextProtos = nil // the server must not choose HTTP/2
	}
	t.address = net.JoinHostPort(base.Hostname(), cmp.Or(base.Port(), port))
	return t
}

type retriesKey struct{}

// CountRetries returns a context whose request adds its resends to retries.
func CountRetries(ctx context.Context, retries *int) context.Context {
	return context.WithValue(ctx, retriesKey{}, retries)
}

// RoundTrip sends a request, and returns when the response's header has arrived. It sends the request once more, on a
// new connection, only if the engine had closed the idle one that it took before any of the request arrived.
//
// A body that has GetBody is not touched after an error, or after the response's body is closed. Any other body
// cannot be sent again, so it gets a new connection.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	var c *connection
	if isRepeatable(request) {
		c = t.pool.take()
	}
	if c != nil {
		response, err := c.roundTrip(request)
		if err == nil || c.answered || ctx.Err() != nil {
			return response, err
		}
		t.pool.noteClosed(c.idleFor)
		if !c.closedFirst {
			return nil, err
		}
		request, err = forResend(request)
		if err != nil {
			return nil, err
		}
	}
	c, err := t.connect(ctx)
	if err != nil {
		return nil, preferContextError(ctx, err)
	}
	return c.roundTrip(request)
}

func isRepeatable(request *http.Request) bool {
	return request.GetBody != nil || request.Body == nil || request.Body == http.NoBody
}

// forResend returns a copy of a request with an unread body, and counts the resend.
func forResend(request *http.Request) (*http.Request, error) {
	ctx := request.Context()
	again := request.WithContext(ctx)
	if request.GetBody != nil {
		body, err := request.GetBody()
		if err != nil {
			return nil, err
		}
		again.Body = body
	}
	if retries, ok := ctx.Value(retriesKey{}).(*int); ok {
		*retries++
	}
	return again, nil
}

// preferContextError returns the context's error if it has ended, and otherwise err. The end of a
// context closes the socket, so err would then name only the effect.
func preferContextError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (t *Transport) connect(ctx context.Context) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", t.address)
	if err != nil {
		return nil, err
	}
	c := newConnection(&t.pool, socket)
	if t.tls == nil {
		return c, nil
	}
	secure := tls.Client(c.stream, t.tls)
	if err := secure.HandshakeContext(ctx); err != nil {
		c.close()
		return nil, err
	}
	c.stream = secure
	c.limit.R = secure
	return c, nil
}

// CloseIdleConnections closes the connections that carry no request.
func (t *Transport) CloseIdleConnections() { t.pool.closeAll() }
