// Package identity chooses the headers by which a replayed request names its session, so that a router can keep the
// session on one replica.
//
// No recorded value is sent. Each gets a new one, which is the same throughout one copy of a session in one trial.
package identity

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/reprise/reprise/replay/internal/schedule"
)

// defaultHeader names a session whose header the trace does not record.
const defaultHeader = "x-session-id"

// reservedHeaders authenticate a request or frame it, so a made-up value in one would break the request.
var reservedHeaders = strings.Fields(`
	authorization proxy-authorization x-api-key api-key cookie
	host connection upgrade expect te trailer transfer-encoding accept accept-encoding
	content-length content-type content-encoding anthropic-version anthropic-beta openai-beta`)

// CanCarry reports whether a header of that name can be given a made-up identity.
func CanCarry(name string) bool {
	return httpguts.ValidHeaderFieldName(name) && !slices.Contains(reservedHeaders, strings.ToLower(name))
}

// Namer names the sessions of one trial.
type Namer struct {
	// Salt sets the trial's names apart from those of every other trial.
	Salt uint64
	// Header, unless empty, is sent for every session, beside the headers that were recorded.
	Header string
}

// Headers returns a turn's headers, each as "name: value" with the name in small letters.
func (n Namer) Headers(turn *schedule.Turn) []string {
	var headers []string
	chosen := strings.ToLower(n.Header)
	sendsChosen := false
	for _, line := range turn.Order.SessionHeaders {
		name, recorded, _ := strings.Cut(line, ": ")
		name = strings.ToLower(name)
		// A trace may come from anywhere, and a capture may have told its sessions apart by their API keys.
		if CanCarry(name) {
			headers = append(headers, name+": "+n.rename(recorded, turn.Copy))
			sendsChosen = sendsChosen || name == chosen
		}
	}
	if chosen == "" && len(headers) == 0 && !wasAnonymous(turn) {
		chosen = defaultHeader
	}
	if chosen != "" && !sendsChosen && turn.Session != "" {
		headers = append(headers, chosen+": "+n.rename(turn.Session, turn.Copy))
	}
	return headers
}

// wasAnonymous reports whether a request was recorded with its headers, and named no session. No router could keep
// that session together by a name, so giving it one would flatter the replay.
func wasAnonymous(turn *schedule.Turn) bool {
	return len(turn.Request.Headers) > 0 && turn.Order.SessionHint == "" && turn.Order.AgentHint == ""
}

// rename returns the value that stands for a recorded one in a copy of its session. It has the form of a random UUID,
// as most clients' own values do.
func (n Namer) rename(recorded string, clone int) string {
	id := sha256.Sum256(fmt.Appendf(nil, "%d %d %s", n.Salt, clone, recorded))
	id[6] = id[6]&0x0f | 0x40 // These bits are the UUID's version.
	id[8] = id[8]&0x3f | 0x80 // These are its variant.
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16])
}
