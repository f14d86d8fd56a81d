package remote

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"
)

// Meter counts the bytes of some transfers. It may be read while they go on.
type Meter struct{ moved, total atomic.Int64 }

type meterKey struct{}

// WithMeter returns a context whose transfers the meter counts.
func WithMeter(ctx context.Context) (context.Context, *Meter) {
	meter := &Meter{}
	return context.WithValue(ctx, meterKey{}, meter), meter
}

// Bytes returns how many bytes have moved, and the size of all the files that are known so far. The first counts the
// protocol's own bytes too, so it can pass the second.
func (m *Meter) Bytes() (moved, total int64) { return m.moved.Load(), m.total.Load() }

// expect adds the size of a file to the total of the context's meter, if it has one.
func expect(ctx context.Context, size int64) {
	if meter, ok := ctx.Value(meterKey{}).(*Meter); ok {
		meter.total.Add(size)
	}
}

// meteredTransport counts the bodies of a request and its response in the meter of the request's context.
type meteredTransport struct{ http.RoundTripper }

func (t meteredTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	meter, ok := request.Context().Value(meterKey{}).(*Meter)
	if !ok {
		return t.RoundTripper.RoundTrip(request)
	}
	if request.ContentLength > 0 {
		request = request.Clone(request.Context())
		request.Body = meteredBody{ReadCloser: request.Body, meter: meter}
	}
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body = meteredBody{ReadCloser: response.Body, meter: meter}
	return response, nil
}

type meteredBody struct {
	io.ReadCloser
	meter *Meter
}

func (b meteredBody) Read(buffer []byte) (int, error) {
	count, err := b.ReadCloser.Read(buffer)
	b.meter.moved.Add(int64(count))
	return count, err
}
