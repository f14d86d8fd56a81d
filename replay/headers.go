package replay

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/reprise/reprise/replay/internal/identity"
)

// framingHeaders say how a request or its reply is carried, which the replayer must decide itself.
var framingHeaders = []string{
	"Accept-Encoding", "Connection", "Content-Encoding", "Content-Length", "Expect", "Transfer-Encoding", "Upgrade",
}

// checkHeaders checks the target's own headers. Its errors repeat no value, since that may be a key.
func (t *Target) checkHeaders() error {
	if t.SessionHeader != "" && !identity.CanCarry(t.SessionHeader) {
		return errors.New("--session-header takes only the name of a header, such as X-User-Id, " +
			"and not one that authenticates a request or describes its body")
	}
	for _, line := range t.Headers {
		name, value, hasValue := strings.Cut(line, ":")
		switch {
		case !hasValue || !httpguts.ValidHeaderFieldName(name):
			return errors.New("give each --header as 'Name: value', such as 'X-Tenant: blue'")
		case strings.TrimSpace(value) == "":
			return errors.New("a --header has no value; is the variable that should hold it set?")
		case !httpguts.ValidHeaderFieldValue(value):
			return errors.New("a --header holds a line break or another character that a header cannot")
		case slices.Contains(framingHeaders, http.CanonicalHeaderKey(name)):
			return fmt.Errorf("--header cannot set %s, which reprise needs in order to time a reply", name)
		case strings.EqualFold(name, t.SessionHeader):
			return fmt.Errorf("--header would give every session the same %s, which --session-header names", name)
		}
	}
	return nil
}

// header returns the headers of a target that has passed its check. Of several with one name, the last counts.
func (t *Target) header() http.Header {
	header := http.Header{}
	for _, line := range t.Headers {
		name, value, _ := strings.Cut(line, ":")
		header.Set(name, strings.TrimSpace(value))
	}
	return header
}

func (t *Target) headerNames() []string { return slices.Sorted(maps.Keys(t.header())) }

// keys returns what may be a key in the target's addresses and headers, and its API key. Some may be empty.
func (t *Target) keys() []string {
	keys := []string{t.APIKey}
	for _, address := range slices.Concat(t.replicaURLs(), t.metricsURLs()) {
		password, _ := address.User.Password()
		keys = append(keys, password, address.RawQuery)
	}
	for _, values := range t.header() {
		keys = append(keys, values...)
	}
	return keys
}
