package target

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/reprise/reprise/internal/transport"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

const readBufferBytes = 4 << 10

// ErrEngineGone is the cause with which to end a context when the engine has died. The requests in flight then count
// as failed. With any other cause they count as cancelled.
var ErrEngineGone = errors.New("the engine crashed")

// Limits end a request early. Zero means no limit.
type Limits struct {
	// Timeout fails a request that takes longer.
	Timeout time.Duration
	// Stall fails a request that gets no byte for this long.
	Stall time.Duration
	// CancelAfter cancels a request after this long, as a client that leaves does.
	CancelAfter time.Duration
	// CancelChunks cancels a request once its reply has this many chunks.
	CancelChunks int
}

// Exchange sends a request that was due at the given time, and fills in the times and the reply of its row. The row's
// Error and Message are the engine's own words, so they may hold keys. Exchange returns the error that ended the
// transfer, which is nil for a whole reply even if that is a refusal.
func (s *Server) Exchange(
	ctx context.Context, request *http.Request, row *traces.Row, offersTools bool, due time.Time, limits Limits,
) error {
	x := newExchange(ctx, limits)
	defer x.close()
	request = request.WithContext(transport.CountRetries(x.ctx, &row.Reply.Retries))

	x.sent = time.Now()
	row.Time = traces.Timing{Clock: traces.UTCClock, Sent: x.sent.UnixNano(), Due: traces.Some(due.Sub(x.sent))}
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		ending := x.ending(err)
		wire.NoReply(row, ending)
		return ending.Err
	}
	keepHeader(ctx, response.Header)
	reply := wire.NewReply(row.Request.Dialect, response.StatusCode, response.Header, time.Since(x.sent))
	err = x.read(reply, response.Body)
	ending := x.ending(err)
	_ = response.Body.Close() // The body was read to its end, or to an error that is already known.
	reply.Finish(row, offersTools, ending)
	if s.Kind.ReportsZeroCached && !s.countsCached && row.Reply.Usage.Cached.Value == 0 {
		row.Reply.Usage.Cached.Valid = false
	}
	return ending.Err
}

// timeoutError is a timeout that names its limit.
type timeoutError struct {
	what  string
	limit time.Duration
}

func (e timeoutError) Error() string { return e.what + " " + e.limit.String() }

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

// exchange holds one request to its limits.
type exchange struct {
	limits Limits
	// ctx is the request's context, which end ends.
	ctx  context.Context
	end  context.CancelCauseFunc
	sent time.Time
	// Each timer is nil if its limit is not set.
	timeoutTimer, cancelTimer, stallTimer *time.Timer
}

// newExchange starts the timers of the limits. The caller must close the exchange.
func newExchange(ctx context.Context, limits Limits) *exchange {
	x := &exchange{limits: limits}
	x.ctx, x.end = context.WithCancelCause(ctx)
	x.timeoutTimer = x.endAfter(limits.Timeout, timeoutError{"no whole reply within --timeout", limits.Timeout})
	x.cancelTimer = x.endAfter(limits.CancelAfter, context.Canceled)
	x.stallTimer = x.endAfter(limits.Stall, timeoutError{"no byte within --stall-timeout", limits.Stall})
	return x
}

// endAfter returns a timer that ends the request with a cause, or nil if there is no limit.
func (x *exchange) endAfter(limit time.Duration, cause error) *time.Timer {
	if limit <= 0 {
		return nil
	}
	end := x.end
	return time.AfterFunc(limit, func() { end(cause) })
}

func (x *exchange) close() {
	for _, timer := range []*time.Timer{x.timeoutTimer, x.cancelTimer, x.stallTimer} {
		if timer != nil {
			timer.Stop()
		}
	}
	x.end(nil)
}

// read feeds the body to the reply as it arrives. It returns nil at the body's end.
func (x *exchange) read(reply *wire.Reply, body io.Reader) error {
	buf := make([]byte, readBufferBytes)
	for {
		n, err := body.Read(buf)
		reply.Feed(buf[:n], time.Since(x.sent))
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case x.limits.CancelChunks > 0 && reply.Chunks() >= x.limits.CancelChunks:
			return context.Canceled
		case x.stallTimer != nil:
			x.stallTimer.Reset(x.limits.Stall)
		}
	}
}

// ending describes a transfer that has just ended with err. If the context was ended, its cause says more than err.
func (x *exchange) ending(err error) wire.Ending {
	if err != nil {
		cause := context.Cause(x.ctx)
		switch {
		case errors.Is(cause, ErrEngineGone):
			err = io.ErrUnexpectedEOF
		case errors.Is(cause, context.DeadlineExceeded):
			err = cause
		default:
			err = cmp.Or(x.ctx.Err(), err)
		}
	}
	return wire.Ending{At: time.Since(x.sent), Err: err}
}
