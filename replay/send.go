package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

const readBufferBytes = 4 << 10

// send makes one request and records it, however it ends.
func (r *replayer) send(ctx context.Context, j *job, due time.Time) {
	ctx, cancel := context.WithTimeout(ctx, r.options.Timeout)
	defer cancel()
	row := &j.row
	request := j.request.WithContext(engine.CountRetries(ctx, &row.Reply.Retries))
	r.update(func(p *Progress) { p.Sent++ })

	sent := time.Now()
	row.Time = traces.Timing{Clock: traces.UTCClock, Sent: sent.UnixNano(), Due: traces.Some(due.Sub(sent))}
	ending := func(err error) wire.Ending {
		if err != nil {
			err = cmp.Or(ctx.Err(), err)
		}
		return wire.Ending{At: time.Since(sent), Err: err}
	}
	var end wire.Ending
	if response, err := r.server.transport.RoundTrip(request); err != nil {
		end = ending(err)
		wire.NoReply(row, end)
	} else {
		reply := wire.NewReply(row.Request.Dialect, response.StatusCode, response.Header, time.Since(sent))
		end = ending(readReply(reply, response.Body, sent))
		_ = response.Body.Close() // it was read to its end or to an error
		reply.Finish(row, j.offersTools, end)
	}
	r.record(row, end.Err)
}

func readReply(reply *wire.Reply, body io.Reader, sent time.Time) error {
	buf := make([]byte, readBufferBytes)
	for {
		n, err := body.Read(buf)
		reply.Feed(buf[:n], time.Since(sent))
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (r *replayer) record(row *traces.Row, cause error) {
	enginesWords := row.Reply.Error
	row.Reply.Error, row.Reply.Message = wire.ErrorWithoutText(&row.Reply, cause), nil
	if err := r.recorder.Append(row); err != nil {
		r.abort(fmt.Errorf("writing the run: %w", err))
	}
	r.update(func(p *Progress) {
		p.Finished, p.Simulated = p.Finished+1, p.Simulated || row.Simulated
		switch row.Reply.Outcome {
		case traces.Failed:
			if p.Failed++; p.Failed == 1 {
				p.FirstError = r.server.secrets.Error(enginesWords)
			}
		case traces.Cancelled:
			p.Cancelled++
		case traces.OK:
		}
	})
}
