package target

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/traces"
)

// hostedKinds lists the hosted APIs that do not take a key, or have their routes, where OpenAI does.
var hostedKinds = []*engine.Kind{engine.Anthropic, engine.Azure}

// adaptToHost gives a request to one of those APIs its address and its headers. relative is the route as OpenAI has it.
func (s *Server) adaptToHost(request *http.Request, base, relative *url.URL, body []byte) {
	switch s.Kind {
	case engine.Anthropic:
		// The bearer token stays, since the route for OpenAI's clients reads that.
		request.Header.Set("Anthropic-Version", engine.AnthropicVersion)
		if s.key != "" {
			request.Header.Set("X-Api-Key", s.key)
		}
	case engine.Azure:
		resolved := engine.ParseAzureAddress(base).Resolve(relative, gjson.GetBytes(body, "model").Str)
		if resolved != nil {
			request.URL = resolved
		}
		if s.key != "" && !isWebToken(s.key) {
			request.Header.Del("Authorization")
			request.Header.Set("Api-Key", s.key)
		}
	}
}

// isWebToken reports whether a key is a JSON Web Token, such as Entra ID gives. Azure takes that as a bearer.
func isWebToken(key string) bool {
	return strings.HasPrefix(key, "eyJ") && strings.Count(key, ".") == 2
}

// findHostedAPI finds out whether a server of an unknown kind is one of those APIs, given its answer to a plain request
// for its models. If so, it sets the server's kind, and returns that API's list.
func (s *Server) findHostedAPI(ctx context.Context, plain answer) (listing answer, found bool) {
	if plain.status == http.StatusOK {
		// Only Anthropic gives each model a type and a name to display, and no owner.
		model := gjson.GetBytes(plain.body, "data.0")
		if model.Get("type").Str == "model" && model.Get("display_name").Exists() && !model.Get("owned_by").Exists() {
			s.Kind = engine.Anthropic
		}
		return plain, s.Kind != nil
	}
	for _, kind := range hostedKinds {
		s.Kind = kind
		got, err := s.queryPatiently(ctx, modelsRoute)
		hasList := got.status == http.StatusOK && gjson.GetBytes(got.body, "data").IsArray()
		// A server that has no list still shows that it took the key, if the same URL is no longer forbidden.
		isSameURL := kind != engine.Azure || strings.HasSuffix(strings.TrimSuffix(s.base.Path, "/"), "/openai/v1")
		tookKey := isSameURL && isUnauthorized(plain.status) && got.status == http.StatusNotFound
		// Azure words its refusal of a key as no other server does.
		wantsOtherKey := kind == engine.Azure && bytes.Contains(got.body, []byte("invalid subscription key"))
		if err == nil && (hasList || tookKey || wantsOtherKey) {
			return got, true
		}
	}
	s.Kind = nil
	return answer{}, false
}

// servedModels returns the names that a request may ask for, as far as they are known. Azure wants the name of a
// deployment, and lists every model that could be deployed.
func (s *Server) servedModels() []string {
	if s.Kind != engine.Azure {
		return s.models
	}
	if deployment := engine.ParseAzureAddress(s.base).Deployment; deployment != "" {
		return []string{deployment}
	}
	if len(s.models) == 1 {
		return s.models
	}
	return nil
}

// isHosted reports whether the target is taken to bill by the token. A server of an unknown kind is, if it refuses the
// sampling fields that the engines have and OpenAI lacks.
func (p *Preflight) isHosted() bool {
	refusesAll := p.Refuses(traces.OpenAIChat, "min_p") && p.Refuses(traces.OpenAIChat, "repetition_penalty")
	return p.Kind.Hosted || p.Kind == engine.Generic && refusesAll
}

// withHint adds to the error of a preflight what the user of a hosted API can do about it.
func (p *Preflight) withHint(err error) error {
	if p.Kind == engine.Azure && hasStatus(err, http.StatusNotFound) {
		return fmt.Errorf("%w; check the deployment, which the URL or --model names, and the api-version", err)
	}
	return err
}
