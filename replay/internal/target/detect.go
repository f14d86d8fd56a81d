package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
)

// These are the causes for which [Server.Detect] fails.
var (
	ErrUnreachable  = errors.New("unreachable")
	ErrNotReady     = errors.New("not ready")
	ErrUnauthorized = errors.New("it wants a valid API key")
)

const (
	// modelsRoute lists a server's models. A server need not have it.
	modelsRoute = "/v1/models"
	// maxFactBytes bounds what a server can put in a manifest.
	maxFactBytes = 256
)

// Detect finds out what the engine is and whether it is ready, without making it generate anything.
func (s *Server) Detect(ctx context.Context) error {
	if s.Kind == nil && engine.ParseAzureAddress(s.base).Certain {
		s.Kind = engine.Azure
	}
	listing, err := s.getIfReady(ctx, modelsRoute)
	isGuess := s.Kind == nil
	if isGuess && (err == nil || errors.Is(err, ErrUnauthorized)) {
		if hosted, found := s.findHostedAPI(ctx, listing); found {
			listing = hosted
			err = nil
		}
	}
	// The key of a deployment need not open the resource's list.
	if err != nil && (s.Kind != engine.Azure || !errors.Is(err, ErrUnauthorized)) {
		return err
	}
	s.models = nil
	for _, id := range gjson.GetBytes(listing.body, "data.#.id").Array() {
		s.models = append(s.models, id.Str)
	}
	kind := s.Kind
	if kind == nil {
		kind = s.identify(ctx, listing)
	}
	if kind.Ready != "" {
		// A key for the API need not open the health route.
		_, err := s.getIfReady(ctx, kind.Ready)
		if err != nil && !errors.Is(err, ErrUnauthorized) {
			return err
		}
	}
	s.Kind = kind
	if isGuess && kind == engine.Generic && s.key != "" {
		s.untriedHosts = hostedKinds
	}
	s.version = s.lookUpText(ctx, kind.Version, "")
	return ctx.Err()
}

// getIfReady gets a route, and fails if the answer shows that the engine cannot be used yet. A missing route does not.
func (s *Server) getIfReady(ctx context.Context, route string) (answer, error) {
	got, err := s.queryPatiently(ctx, route)
	switch {
	case errors.Is(err, errRateLimited):
		return got, err
	case err != nil:
		cause := wire.DescribeTransportError(err)
		return got, fmt.Errorf("%w (%s); start the engine, or correct the URL", ErrUnreachable, cause)
	case isUnauthorized(got.status):
		return got, fmt.Errorf("HTTP %d: %w", got.status, ErrUnauthorized)
	case got.status >= http.StatusInternalServerError && got.status != http.StatusNotImplemented:
		return got, fmt.Errorf("%w (HTTP %d for %s); wait until the engine has loaded its model",
			ErrNotReady, got.status, route)
	}
	return got, nil
}

func isUnauthorized(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

// identify returns the kind of engine, given its list of models. A wrapper's marker counts first, since the list is
// that of the engine inside. Other markers count last, since engines imitate one another's routes.
func (s *Server) identify(ctx context.Context, listing answer) *engine.Kind {
	for _, kind := range engine.Kinds {
		if kind.Wraps && s.hasMarker(ctx, kind) {
			return kind
		}
	}
	owner := gjson.GetBytes(listing.body, "data.0.owned_by").Str
	if kind := engine.Identify(listing.header, owner); kind != engine.Generic {
		return kind
	}
	for _, kind := range engine.Kinds {
		if !kind.Wraps && s.hasMarker(ctx, kind) {
			return kind
		}
	}
	return engine.Generic
}

func (s *Server) hasMarker(ctx context.Context, kind *engine.Kind) bool {
	return kind.Marker.Route != "" && s.lookUp(ctx, []engine.Fact{kind.Marker}, "").Exists()
}

// lookUp returns the first of the facts that the engine has about a model. The result does not exist if it has none.
func (s *Server) lookUp(ctx context.Context, facts []engine.Fact, model string) gjson.Result {
	for _, fact := range facts {
		got, err := s.query(ctx, fact.Route, nil)
		if err != nil || got.status != http.StatusOK || !rawjson.Valid(got.body) {
			continue
		}
		path := strings.ReplaceAll(fact.Path, "MODEL", string(rawjson.Quote(model)))
		if found := gjson.GetBytes(got.body, path); found.Type != gjson.Null {
			return found
		}
	}
	return gjson.Result{}
}

// lookUpText is lookUp for a text that will be stored. It removes the keys, and cuts what is too long.
func (s *Server) lookUpText(ctx context.Context, facts []engine.Fact, model string) string {
	text := s.Secrets.String(s.lookUp(ctx, facts, model).String())
	return strings.ToValidUTF8(text[:min(len(text), maxFactBytes)], "")
}

// IsGone reports whether the engine refuses connections, or says that it is broken. One that is merely too busy to
// answer is not gone. The server's kind must be known.
func (s *Server) IsGone(ctx context.Context) bool {
	got, err := s.query(ctx, cmp.Or(s.Kind.Ready, modelsRoute), nil)
	if err != nil {
		return ctx.Err() == nil && errors.Is(err, syscall.ECONNREFUSED)
	}
	return got.status == http.StatusInternalServerError || got.status == http.StatusBadGateway
}
