package target

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/replay/internal/clock"
	"github.com/reprise/reprise/replay/internal/compose"
	"github.com/reprise/reprise/traces"
)

// These bound the waits for one unmeasured request that is rate limited. Most limits are counted by the minute.
const (
	maxRateLimitWaits = 6
	maxRateLimitDelay = 2 * time.Minute
)

// errRateLimited is no refusal, since it says nothing of what the target can do.
var errRateLimited = errors.New("it is rate limiting this key")

// backoff counts the waits of one request. The zero value has not waited.
type backoff struct {
	waits  int
	waited time.Duration
}

// next returns how long to wait after a 429, or an error if waiting is of no use. message describes that answer.
func (b *backoff) next(header http.Header, message string) (time.Duration, error) {
	delay, wasAsked := retryAfter(header, time.Now())
	if !wasAsked {
		delay = time.Second << b.waits
	}
	switch {
	case !wasAsked && strings.Contains(message, "exceeded your current quota"):
		return 0, fmt.Errorf("%w (%s); its quota is used up, so waiting would not help", errRateLimited, message)
	case b.waits < maxRateLimitWaits && b.waited+delay <= maxRateLimitDelay:
		b.waits++
		b.waited += delay
		return delay, nil
	case b.waits == 0:
		return 0, fmt.Errorf("%w (%s), and asks for a wait of %v; try again then, or raise the limit",
			errRateLimited, message, delay.Round(time.Second))
	default:
		return 0, fmt.Errorf("%w (%s), even after %v of waiting; try again later, or raise the limit",
			errRateLimited, message, b.waited.Round(time.Millisecond))
	}
}

// retryAfter returns the wait that a response asks for: in Azure's milliseconds, in seconds, or as a date.
func retryAfter(header http.Header, now time.Time) (delay time.Duration, wasAsked bool) {
	if delay, ok := parseDelay(header.Get("Retry-After-Ms"), time.Millisecond); ok {
		return delay, true
	}
	if delay, ok := parseDelay(header.Get("Retry-After"), time.Second); ok {
		return delay, true
	}
	date, err := http.ParseTime(header.Get("Retry-After"))
	if err != nil {
		return 0, false
	}
	return min(max(0, date.Sub(now)), longestDelay), true
}

// longestDelay keeps a sum of delays from overflowing.
const longestDelay = 365 * 24 * time.Hour

// parseDelay reads a number of units that is not negative.
func parseDelay(text string, unit time.Duration) (delay time.Duration, ok bool) {
	units, err := strconv.ParseFloat(text, 64)
	if err == nil && units >= 0 {
		return time.Duration(min(units*float64(unit), float64(longestDelay))), true
	}
	return 0, false
}

// responseHeaderKey is the key of the *http.Header in which a context takes the header of its request's response.
type responseHeaderKey struct{}

// keepHeader hands the header of a response to the sender of its request, if that asked for it.
func keepHeader(ctx context.Context, header http.Header) {
	if kept, ok := ctx.Value(responseHeaderKey{}).(*http.Header); ok {
		*kept = header
	}
}

// exchangePatiently sends the request of a probe, and again after a wait for as long as it is rate limited.
func (p *Preflight) exchangePatiently(ctx context.Context, request *compose.Request) (*traces.Row, error) {
	var waits backoff
	var header http.Header
	ctx = context.WithValue(ctx, responseHeaderKey{}, &header)
	for {
		row, err := p.exchange(ctx, request)
		if err != nil || row.Reply.Status != http.StatusTooManyRequests {
			return row, err
		}
		delay, err := waits.next(header, p.server.Secrets.Error(row.Reply.Error))
		if err != nil {
			return nil, err
		}
		p.reportWait(delay)
		if err := clock.Sleep(ctx, delay); err != nil {
			return nil, err
		}
	}
}

// reportWait tells the user of the preflight's first wait.
func (p *Preflight) reportWait(delay time.Duration) {
	if p.hasEnded || p.wasRateLimited || p.needs.OnWait == nil {
		return
	}
	p.wasRateLimited = true
	p.needs.OnWait(fmt.Sprintf("the preflight was rate limited (HTTP 429), and waits %v; "+
		"the requests of the trace are never sent again", delay.Round(time.Millisecond)))
}

// queryPatiently gets a route, and again after a wait for as long as that is rate limited.
func (s *Server) queryPatiently(ctx context.Context, route string) (answer, error) {
	var waits backoff
	for {
		got, err := s.query(ctx, route, nil)
		if err != nil || got.status != http.StatusTooManyRequests {
			return got, err
		}
		delay, err := waits.next(got.header, "HTTP 429 for "+route)
		if err != nil {
			return got, err
		}
		if err := clock.Sleep(ctx, delay); err != nil {
			return got, err
		}
	}
}
