package capture_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/capture"
	"github.com/reprise/reprise/internal/testenv"
)

// sendRaw writes to the proxy. It returns the status of the response, and whether it ends the connection.
func (r *rig) sendRaw(text string) (status int, closes bool) {
	r.t.Helper()
	conn, err := new(net.Dialer).DialContext(r.t.Context(), "tcp", r.server.Listener.Addr().String())
	testenv.Check(r.t, err)
	defer func() { _ = conn.Close() }()
	// An answer must not wait until the proxy gives up on a stalled upload, which it does after 30 s.
	testenv.Check(r.t, conn.SetReadDeadline(time.Now().Add(20*time.Second)))
	_, err = io.WriteString(conn, text)
	testenv.Check(r.t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	testenv.Check(r.t, err)
	testenv.Check(r.t, response.Body.Close())
	return response.StatusCode, response.Close
}

func TestTheEnginesCheckOfHostStillProtectsIt(t *testing.T) {
	engine := func(w http.ResponseWriter, r *http.Request) {
		if r.Host != fmt.Sprint(r.Context().Value(http.LocalAddrContextKey)) {
			w.WriteHeader(http.StatusForbidden)
		}
	}
	for _, path := range []string{chatPath, "/api/tags"} {
		r := start(t, capture.Config{Upstream: serveEngine(t, engine), AllowedHosts: []string{"llm.example"}})
		for host, want := range map[string]int{"localhost:8080": 200, "llm.example": 200, "evil.example": 403} {
			got, _ := r.sendRaw("POST " + path + " HTTP/1.1\r\nHost: " + host + "\r\nContent-Length: 2\r\n\r\n{}")
			if got != want {
				t.Errorf("%s for %s: got %d, want %d", path, host, got, want)
			}
		}
		r.stop()
		if len(r.warnings) != 1 || !strings.Contains(r.warnings[0], "--allow-host") {
			t.Errorf("%s: got the warnings %q", path, r.warnings)
		}
	}
}

func TestARefusalReachesAClientThatIsStillUploading(t *testing.T) {
	engine := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	}
	for _, path := range []string{chatPath, "/v1/files"} {
		r := start(t, capture.Config{Upstream: serveEngine(t, engine), MaxBodyBytes: 1000})
		status, closes := r.sendRaw("POST " + path + " HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100000\r\n\r\n{")
		if status != http.StatusRequestEntityTooLarge || !closes {
			t.Errorf("%s: got %d, and closing is %v", path, status, closes)
		}
		r.stop()
		r.wantNoMemoryUsed()
	}
}
