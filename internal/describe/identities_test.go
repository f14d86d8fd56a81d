package describe_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/link"
)

func TestSessionHeadersAreKeptByNameWithPseudonyms(t *testing.T) {
	request := func(user string) []string {
		return []string{"Session-Id: task", "Thread-Id: task", "X-User-Id: " + user, "X-Route: west", "X-Other: x"}
	}
	policy := keepingText()
	policy.Key = link.NewKey()
	policy.SessionHeader = "X-Route"
	stored := func(user string) (names, values []string) {
		row := answered(policy, chat(`{}`, request(user)...), http.StatusOK, completion("hi", "stop"))
		for _, line := range row.Order.SessionHeaders {
			name, value, _ := strings.Cut(line, ": ")
			names = append(names, name)
			values = append(values, value)
		}
		return names, values
	}

	names, ann := stored("ann@example.com")
	_, bob := stored("bob@example.com")
	wantEqual(t, "the names", names, []string{"session-id", "thread-id", "x-user-id", "x-route"})
	wantEqual(t, "the thread that is the session", ann[1], ann[0])
	wantEqual(t, "the session in another request", bob[0], ann[0])
	wantEqual(t, "two users are alike", bob[2] == ann[2], false)
	wantEqual(t, "a value is readable", strings.ContainsAny(strings.Join(ann, ""), "@tw"), false)

	policy.Key = link.PublicKey()
	policy.SessionHeader = ""
	names, _ = stored("ann@example.com")
	wantEqual(t, "the names without a secret key", names, []string{"session-id", "thread-id"})
}
