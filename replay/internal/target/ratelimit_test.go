package target_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/testenv"
)

func TestThePreflightWaitsAsARateLimitAsks(t *testing.T) {
	const always = 999
	for _, test := range []struct {
		name string
		// header is "NAME: VALUE", or empty.
		header, message string
		// refusals counts the probes that get a 429.
		refusals  int
		wantWait  time.Duration
		wantError string
	}{
		{name: "seconds", header: "Retry-After: 7", refusals: 2, wantWait: 14 * time.Second},
		{name: "milliseconds", header: "Retry-After-Ms: 250", refusals: 1, wantWait: 250 * time.Millisecond},
		// The fake clock starts at midnight.
		{name: "a date", header: "Retry-After: Sat, 01 Jan 2000 00:01:00 GMT", refusals: 1, wantWait: time.Minute},
		{name: "nonsense", header: "Retry-After: NaN", refusals: 3, wantWait: (1 + 2 + 4) * time.Second},
		{name: "no end", refusals: always, wantWait: 63 * time.Second, wantError: "even after 1m3s of waiting"},
		{name: "too long", header: "Retry-After: 3600", refusals: always, wantError: "asks for a wait of 1h0m0s"},
		{name: "no credit", message: "You exceeded your current quota", refusals: always, wantError: "quota is used up"},
	} {
		run(t, test.name, func(t *testing.T) {
			s := newScene()
			refused := 0
			server := newServer(s.kind, roundTripFunc(func(r *http.Request) (*http.Response, error) {
				if r.Method == http.MethodGet || refused == test.refusals {
					return s.fake.RoundTrip(r)
				}
				refused++
				response := page{status: http.StatusTooManyRequests, body: test.message}.response()
				name, value, _ := strings.Cut(test.header, ": ")
				response.Header.Set(name, value)
				return response, nil
			}))
			testenv.Check(t, server.Detect(t.Context()))
			start := time.Now()
			got, err := server.Check(t.Context(), s.needs)
			if waited := time.Since(start); waited != test.wantWait {
				t.Errorf("waited %v, want %v", waited, test.wantWait)
			}
			if test.wantError != "" {
				if !strings.Contains(fmt.Sprint(err), test.wantError) {
					t.Errorf("got the error %v, want one with %q", err, test.wantError)
				}
				return
			}
			testenv.Check(t, err)
			if len(got.Refusals) > 0 || len(got.Notes) > 0 {
				t.Errorf("learned %v and %q from a rate limit, want nothing", got.Refusals, got.Notes)
			}
		})
	}
}
