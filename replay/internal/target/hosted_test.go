package target_test

import (
	"net/url"
	"testing"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/replay/internal/target"
	"github.com/reprise/reprise/traces"
)

func TestAzureHasEachRouteInItsOwnPlace(t *testing.T) {
	const (
		host       = "http://engine.invalid"
		deployment = "/openai/deployments/d?api-version=1"
		recorded   = "/openai/deployments/old/chat/completions?api-version=0"
	)
	for _, test := range []struct{ base, path, want string }{
		{base: deployment, path: "/v1/embeddings", want: "/openai/deployments/d/embeddings?api-version=1"},
		{base: deployment, path: "/v1/responses", want: "/openai/responses?api-version=1"},
		{base: deployment, path: recorded, want: recorded},
		{base: "/team" + deployment, path: "/v1/models", want: "/team/openai/models?api-version=1"},
		{base: "/openai?api-version=1", path: completionsPath, want: "/openai/deployments/m/completions?api-version=1"},
		{base: "/openai/v1?api-version=next", path: "/v1/responses", want: "/openai/v1/responses?api-version=next"},
	} {
		base, err := url.Parse(host + test.base)
		testenv.Check(t, err)
		server := target.New(base, apiKey, engine.Azure, nil)
		request, err := server.NewRequest(&traces.Request{Path: test.path, Body: []byte(`{"model":"m"}`)})
		testenv.Check(t, err)
		if got := request.URL.String(); got != host+test.want {
			t.Errorf("%s on %s goes to %s, want %s", test.path, test.base, got, test.want)
		}
	}
}

func TestAzureGetsAnEntraTokenAsABearer(t *testing.T) {
	const token = "eyJhbGciOiJub25lIn0.e30.c2ln"
	server := target.New(&url.URL{Scheme: "http", Host: "engine.invalid"}, token, engine.Azure, nil)
	request, err := server.NewRequest(&traces.Request{Path: chatPath})
	testenv.Check(t, err)
	if request.Header.Get("Authorization") != "Bearer "+token || request.Header.Get("Api-Key") != "" {
		t.Errorf("the headers are %v, want the token as a bearer alone", request.Header)
	}
}
