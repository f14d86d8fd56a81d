// Package target talks to the engine that a replay measures.
//
// A [Server] is the engine at an address. [Server.Detect] finds out what kind it is and whether it is ready, and
// [Server.Check] then runs a [Preflight], which learns what it can do. During a trial, [Server.Exchange] sends each
// request and times its reply, and [Server.Sample] reads the engine's metrics.
package target

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/transport"
	"github.com/reprise/reprise/traces"
)

// These bound a query, which is a small request that makes the engine generate nothing.
const (
	queryTimeout  = 15 * time.Second
	maxQueryBytes = 16 << 20
)

// Server is an engine at an address. Once [Server.Detect] has returned, it may be used concurrently.
type Server struct {
	// Kind is the kind of engine. It is nil until it was given or detected.
	Kind *engine.Kind
	// Secrets holds the credentials of the key and the address, which must be kept out of all that is stored.
	Secrets redact.Secrets

	base      *url.URL
	key       string
	transport http.RoundTripper
	// headers are the user's own, which replace any others of their names.
	headers http.Header
	// models and version are what Detect found. Either is empty if the engine does not say.
	models  []string
	version string
	// countsCached is set once the engine has reported a cache hit, so that a count of 0 means none.
	countsCached bool
	// untriedHosts lists the hosted APIs that the server may yet turn out to be.
	untriedHosts []*engine.Kind
	// answers, unless nil, keeps the answer of each route that was read. Only a copy for one goroutine has it.
	answers map[string]answer
}

// New returns the server at base, without reaching it. An empty key means that none is sent, a nil kind that it is
// detected, and a nil roundTripper that requests go over the network.
func New(base *url.URL, key string, kind *engine.Kind, roundTripper http.RoundTripper) *Server {
	s := &Server{Kind: kind, base: base, key: key, transport: roundTripper}
	if roundTripper == nil {
		s.transport = transport.New(base, nil)
	}
	s.Secrets.AddUpstream(base)
	s.Secrets.AddHeaders(http.Header{"Authorization": {"Bearer " + key}})
	return s
}

// SetHeaders gives the headers that every request carries. Their values count as keys, whatever their names.
func (s *Server) SetHeaders(headers http.Header) {
	s.headers = headers
	s.Secrets.AddHeaders(headers)
	for _, values := range headers {
		s.Secrets.AddHeaders(http.Header{"Authorization": values})
	}
}

// addOwnHeaders puts the user's headers on a request.
func (s *Server) addOwnHeaders(request *http.Request) {
	maps.Copy(request.Header, s.headers)
	request.Host = cmp.Or(s.headers.Get("Host"), request.Host)
}

// Disconnect closes the idle connections. The server can still be used.
func (s *Server) Disconnect() {
	if network, ok := s.transport.(*transport.Transport); ok {
		network.CloseIdleConnections()
	}
}

// Describe returns what is known of the engine without a preflight.
func (s *Server) Describe() traces.Engine {
	described := traces.Engine{URL: redact.URL(s.base), Version: s.version}
	if s.Kind != nil {
		described.Name = s.Kind.Name
	}
	return described
}

// newRequest returns a request with the credentials. A nil body means none.
func (s *Server) newRequest(method, path string, body []byte) (*http.Request, error) {
	relative, err := url.ParseRequestURI(path)
	if err != nil {
		return nil, fmt.Errorf("the path %q is not valid", path)
	}
	var content io.Reader
	if body != nil {
		content = bytes.NewReader(body)
	}
	request, err := http.NewRequest(method, redact.URL(s.base), content)
	if err != nil {
		return nil, err
	}
	request.URL = transport.Resolve(s.base, relative)
	request.Header.Set("User-Agent", "reprise")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if s.key != "" {
		request.Header.Set("Authorization", "Bearer "+s.key)
	}
	s.adaptToHost(request, s.base, relative, body)
	transport.Authorize(request, s.base)
	s.addOwnHeaders(request)
	request.Close = s.Kind != nil && s.Kind.ClosesAfterStream
	return request, nil
}

// NewRequest returns the HTTP request for a described one, and leaves in described only the headers that are sent. It
// checks those against the allow-list again, since a trace may come from anywhere.
func (s *Server) NewRequest(described *traces.Request) (*http.Request, error) {
	request, err := s.newRequest(http.MethodPost, described.Path, described.Body)
	if err != nil {
		return nil, err
	}
	stored := redact.ParseHeaders(described.Headers)
	stored.Set("Content-Type", "application/json")
	if described.Dialect == traces.AnthropicMessages {
		if stored.Get("Anthropic-Version") == "" {
			stored.Set("Anthropic-Version", engine.AnthropicVersion)
		}
		if s.key != "" {
			request.Header.Set("X-Api-Key", s.key)
		}
	}
	described.Headers = redact.ProtocolHeaders(stored)
	maps.Copy(request.Header, redact.ParseHeaders(described.Headers))
	s.addOwnHeaders(request)
	return request, nil
}

// answer is the response to a query.
type answer struct {
	status int
	header http.Header
	body   []byte
}

// query posts the body to a route, or gets the route if the body is nil.
func (s *Server) query(ctx context.Context, path string, body []byte) (answer, error) {
	if s.answers == nil || body != nil {
		return s.queryAfresh(ctx, path, body)
	}
	if got, ok := s.answers[path]; ok {
		return got, nil
	}
	// A failure is kept as an answer without a status, so that a route that hangs is waited for once.
	got, err := s.queryAfresh(ctx, path, nil)
	s.answers[path] = got
	return got, err
}

func (s *Server) queryAfresh(ctx context.Context, path string, body []byte) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := s.newRequest(method, path, body)
	if err != nil {
		return answer{}, err
	}
	response, err := s.transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return answer{}, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxQueryBytes))
	return answer{status: response.StatusCode, header: response.Header, body: text}, err
}

// Post calls one of the engine's own routes, and copies the body of its answer to reply. It sets no time limit, since
// an engine may write a large profile before it answers.
func (s *Server) Post(ctx context.Context, path, body string, reply io.Writer) error {
	request, err := s.newRequest(http.MethodPost, path, []byte(body))
	if err != nil {
		return err
	}
	response, err := s.transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return fmt.Errorf("%s got no answer: %s", path, s.Secrets.Error(err.Error()))
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered HTTP %d", path, response.StatusCode)
	}
	_, err = io.Copy(reply, response.Body)
	return err
}
