package engine

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

const (
	// vLLM, SGLang and TensorRT-LLM close a connection that was idle for 5 s.
	idleTimeout = 3 * time.Second
	// A connection that the engine had already closed fails within a round trip.
	// A later failure may have cost the engine work, and is not hidden by a resend.
	staleWindow = 250 * time.Millisecond
)

// Transport sends requests to one engine, and to nowhere else: it ignores proxy
// variables and follows no redirect. It changes no header and no byte.
type Transport struct {
	pooled, fresh *http.Transport
	// reusable stays false until a reply shows that the engine keeps connections open.
	reusable atomic.Bool
}

// NewTransport uses the system's roots if tlsConfig is nil.
func NewTransport(tlsConfig *tls.Config) *Transport {
	pooled := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: 10 * time.Second,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 4096,
		IdleConnTimeout:     idleTimeout,
	}
	fresh := pooled.Clone()
	fresh.DisableKeepAlives = true
	return &Transport{pooled: pooled, fresh: fresh}
}

// Attempts is what the transport did with one request.
type Attempts struct {
	retries, writing atomic.Int32
}

type attemptsKey struct{}

// Track returns a context whose request is reported to a.
func (a *Attempts) Track(ctx context.Context) context.Context {
	return context.WithValue(ctx, attemptsKey{}, a)
}

// Retries counts the resends.
func (a *Attempts) Retries() int { return int(a.retries.Load()) }

// MayHoldBody reports whether the transport may still be reading the request's
// body, as it can be after an early reply.
func (a *Attempts) MayHoldBody() bool { return a.writing.Load() != 0 }

// RoundTrip sends a request once more, on a new connection, if the engine had
// closed the idle one that it was first sent on.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	attempts, ok := request.Context().Value(attemptsKey{}).(*Attempts)
	if !ok {
		attempts = &Attempts{}
	}
	var reused, answered atomic.Bool
	ctx := httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		GotConn: func(conn httptrace.GotConnInfo) {
			reused.Store(conn.Reused)
			attempts.writing.Add(1)
		},
		WroteRequest:         func(httptrace.WroteRequestInfo) { attempts.writing.Add(-1) },
		GotFirstResponseByte: func() { answered.Store(true) },
	})
	transport := t.fresh
	if t.reusable.Load() {
		transport = t.pooled
	}
	start := time.Now()
	response, err := transport.RoundTrip(request.WithContext(ctx))

	stale := err != nil && reused.Load() && !answered.Load() && ctx.Err() == nil && time.Since(start) < staleWindow
	if stale && request.GetBody != nil {
		again := request.WithContext(ctx)
		if again.Body, err = request.GetBody(); err == nil {
			attempts.retries.Add(1)
			response, err = t.fresh.RoundTrip(again)
		}
	}
	if err == nil {
		t.reusable.Store(!Identify(response.Header, "").closesAfterStream)
	}
	return response, err
}

// CloseIdleConnections frees the pool.
func (t *Transport) CloseIdleConnections() { t.pooled.CloseIdleConnections() }
