package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

const probeTimeout = 15 * time.Second

// ErrUnauthorized means that a target refused the API key, or the lack of one.
var ErrUnauthorized = errors.New("it wants a valid API key")

// Target is an engine to replay against.
type Target struct {
	Name string
	URL  string
	// APIKey, unless empty, is sent with each request. It is never stored.
	APIKey string
	// Model, unless empty, replaces the recorded one. Otherwise a target that
	// serves a single model gets that model's name.
	Model string
}

// Check reports whether the target is up, without making it generate anything.
func (t Target) Check(ctx context.Context) error {
	s, err := connect(ctx, t, nil)
	if err == nil {
		s.disconnect()
	}
	return err
}

// server is a target that has answered.
type server struct {
	Target
	base       *url.URL
	transport  http.RoundTripper
	disconnect func()
	secrets    redact.Secrets
	kind       engine.Kind
	models     []string
}

// connect uses the network if transport is nil.
func connect(ctx context.Context, target Target, transport http.RoundTripper) (*server, error) {
	base, err := engine.ParseURL(target.URL)
	if err != nil {
		return nil, fmt.Errorf("target %s: %w", target.Name, err)
	}
	s := &server{Target: target, base: base, transport: transport, disconnect: func() {}}
	if transport == nil {
		network := engine.NewTransport(base, nil)
		s.transport, s.disconnect = network, network.CloseIdleConnections
	}
	s.secrets.AddUpstream(base)
	s.secrets.AddHeaders(http.Header{"Authorization": {"Bearer " + target.APIKey}})
	if err := s.listModels(ctx); err != nil {
		return nil, fmt.Errorf("target %s at %s: %w", target.Name, redact.URL(base), err)
	}
	return s, nil
}

func (s *server) listModels(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := s.newRequest(http.MethodGet, "/v1/models", nil)
	if err != nil {
		return err
	}
	response, err := s.transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return fmt.Errorf("unreachable (%s); start the engine, or correct the URL", wire.DescribeTransportError(err))
	}
	defer func() { _ = response.Body.Close() }()
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("HTTP %d: %w", status, ErrUnauthorized)
	case status >= http.StatusInternalServerError && status != http.StatusNotImplemented:
		return fmt.Errorf("not ready (HTTP %d for /v1/models); wait until the engine has loaded its model", status)
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // a server need not have a list
	s.kind = engine.Identify(response.Header, gjson.GetBytes(body, "data.0.owned_by").Str)
	for _, id := range gjson.GetBytes(body, "data.#.id").Array() {
		s.models = append(s.models, id.Str)
	}
	return nil
}

func (s *server) newRequest(method, path string, body io.Reader) (*http.Request, error) {
	relative, err := url.ParseRequestURI(path)
	if err != nil {
		return nil, fmt.Errorf("the path %q is not valid", path)
	}
	request, err := http.NewRequest(method, redact.URL(s.base), body)
	if err != nil {
		return nil, err
	}
	request.URL = engine.Resolve(s.base, relative)
	request.Header.Set("User-Agent", "reprise")
	if s.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+s.APIKey)
	}
	engine.Authorize(request, s.base)
	return request, nil
}

// modelFor returns the name to send in place of a recorded one.
func (s *server) modelFor(recorded string) string {
	if s.Model != "" || len(s.models) != 1 || slices.Contains(s.models, recorded) {
		return cmp.Or(s.Model, recorded)
	}
	return s.models[0]
}

func (s *server) describe() traces.Engine {
	return traces.Engine{Name: s.kind.Name, URL: redact.URL(s.base), Model: s.modelFor("")}
}
