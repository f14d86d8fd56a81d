package describe

import (
	"net/http"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/redact"
)

// agentHeaders are those that [link.HintsOf] reads.
var agentHeaders = []string{
	"x-claude-code-session-id", "x-claude-code-agent-id", "x-claude-code-parent-agent-id",
	"session-id", "session_id", "thread-id", "x-codex-parent-thread-id",
	"x-opencode-session-id", "x-session-id", "x-parent-session-id",
}

// affinityHeaders are others by which routers commonly keep requests together. They may name a person or a team, so
// they do not make a session.
var affinityHeaders = []string{
	"x-user-id", "x-tenant-id", "x-conversation-id", "x-correlation-id", "x-session-affinity", "x-smg-routing-key",
}

// sessionHeaders returns the headers that a router may have routed by, each as "name: pseudonym".
func (p *Policy) sessionHeaders(header http.Header, cleaner *redact.Cleaner) []string {
	names := agentHeaders
	// A public pseudonym would let anybody test a guess at a person's id.
	if !p.Key.IsPublic() {
		names = slices.Concat(names, affinityHeaders)
	}
	chosen := strings.ToLower(p.SessionHeader)
	if chosen != "" && !slices.Contains(names, chosen) {
		names = slices.Concat(names, []string{chosen})
	}
	var lines []string
	for _, name := range names {
		value := header.Get(name)
		if p.Key.IsPublic() {
			// The same goes for a credential in the value. A copy of the cleaner does not count that once more.
			value = new(*cleaner).Label(value)
		}
		if value != "" {
			lines = append(lines, name+": "+p.Key.Pseudonym(value))
		}
	}
	return lines
}

// concealValues returns the headers with a keyed pseudonym for each value.
func concealValues(lines []string, key link.Key) []string {
	var concealed []string
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		concealed = append(concealed, name+": "+key.Pseudonym(value))
	}
	return concealed
}
