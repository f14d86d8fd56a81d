// Package engine holds what differs between inference engines, and the HTTP
// transport that copes with it.
package engine

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
)

// Kind is one engine's quirks.
type Kind struct {
	Name string
	// An engine is recognised by its Server header or by "owned_by" in /v1/models.
	server, owner string
	// closesAfterStream marks an engine that advertises keep-alive, yet closes
	// the connection as soon as a stream ends.
	closesAfterStream bool
}

var kinds = []Kind{
	{Name: "llama.cpp", server: "llama.cpp", owner: "llamacpp", closesAfterStream: true},
	{Name: "vllm", owner: "vllm"},
	{Name: "sglang", owner: "sglang"},
	{Name: "tensorrt-llm", owner: "tensorrt_llm"},
	{Name: "paddock", owner: "paddock"},
	{Name: "simulated", owner: "reprise-sim"},
}

// Identify returns the zero Kind for a server that it does not know.
func Identify(header http.Header, owner string) Kind {
	server := header.Get("Server")
	for _, kind := range kinds {
		if kind.server != "" && kind.server == server || kind.owner == owner {
			return kind
		}
	}
	return Kind{}
}

// ParseURL checks an engine's address. Its errors do not repeat the text, which
// may hold a key.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("not an http or https URL; give one like http://127.0.0.1:8000")
	}
	return u, nil
}

// Resolve returns the URL of a request, such as "/v1/models?x=1", on the engine
// at base. A base that ends in /v1, as OpenAI clients spell it, does not double it.
func Resolve(base, request *url.URL) *url.URL {
	prefix := strings.TrimSuffix(base.EscapedPath(), "/")
	if strings.HasPrefix(request.Path, "/v1/") {
		prefix = strings.TrimSuffix(prefix, "/v1")
	}
	resolved := &url.URL{Scheme: base.Scheme, Host: base.Host, RawPath: prefix + escapedPath(request), RawQuery: request.RawQuery}
	resolved.Path, _ = url.PathUnescape(resolved.RawPath) // both halves were validly escaped
	if base.RawQuery != "" {
		resolved.RawQuery = strings.TrimSuffix(base.RawQuery+"&"+request.RawQuery, "&")
	}
	return resolved
}

// escapedPath keeps a client's %2F even beside a character that it should have
// escaped, for which EscapedPath would start again from the decoded path.
func escapedPath(u *url.URL) string {
	if u.RawPath == "" {
		return u.EscapedPath()
	}
	segments := strings.Split(u.RawPath, "/")
	for i, segment := range segments {
		decoded, _ := url.PathUnescape(segment) // the URL has been parsed
		if (&url.URL{Path: decoded, RawPath: segment}).EscapedPath() != segment {
			segments[i] = url.PathEscape(decoded)
		}
	}
	return strings.Join(segments, "/")
}

// Authorize sends the credentials in an engine's URL, unless the request has its own.
func Authorize(request *http.Request, base *url.URL) {
	if password, _ := base.User.Password(); base.User != nil && request.Header.Get("Authorization") == "" {
		request.SetBasicAuth(base.User.Username(), password)
	}
}
