package trials

import (
	"net/http"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

// WereRateLimited completes the sentence "3 of 9 requests ...", for a replay and for a report alike.
const WereRateLimited = "were rate limited (HTTP 429), so the latencies leave them out, " +
	"and throughput measures the rate limit rather than the engine; lower the load, or raise the limit"

// IsRateLimited reports whether a request was turned away for coming too often.
func IsRateLimited(reply *traces.Reply) bool {
	return reply.Outcome == traces.Failed && reply.Status == http.StatusTooManyRequests
}

// OnlyReasoned reports whether a streamed reply reached its limit in hidden reasoning, and so never showed a token.
func OnlyReasoned(row *traces.Row) bool {
	reply := &row.Reply
	showedNothing := row.Request.Stream && !row.Time.FirstToken.Valid
	return showedNothing && row.Succeeded() && reply.Usage.Reasoning.Value > 0 && wire.CutByLimit(reply.FinishReason)
}
