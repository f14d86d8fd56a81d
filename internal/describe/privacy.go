package describe

import (
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

// maxLabelBytes bounds the names and ids that clients and engines choose.
const maxLabelBytes = 512

var finishReasonWord = regexp.MustCompile(`^[A-Za-z_]{1,40}$`)

// chosenIDs are the ids that somebody other than reprise made up.
func chosenIDs(o *traces.Order) []*string {
	return []*string{
		&o.SessionHint, &o.AgentHint, &o.ParentHint, &o.ResponseID, &o.PreviousResponseID, &o.Session, &o.Agent,
	}
}

// standIns returns what makes the stand-ins of credentials. A public key would let anybody test a guess against them.
func (p *Policy) standIns() redact.StandIns {
	if p.Key.IsPublic() {
		return &p.numbering
	}
	return p.Key
}

// removeSecrets gives the row its path, body and headers, and takes the credentials out of all its text.
func (p *Parsed) removeSecrets(row *traces.Row, cause error) {
	cleaner := redact.NewCleaner(redact.Secrets{}, p.policy.standIns())
	cleaner.AddHeaders(p.received.Header)
	cleaner.AddURL(p.received.URL)
	if p.policy.Upstream != nil {
		cleaner.AddUpstream(p.policy.Upstream)
	}
	request, reply := &row.Request, &row.Reply
	request.Path = cleaner.Path(p.received.URL)
	request.Headers = redact.Headers(p.received.Header)
	// Engines quote the request in errors, so those are kept only with a body
	// whose secrets are known. So is the reply.
	if p.policy.KeepText && p.body != nil {
		request.Body = cleaner.Body(p.body)
		reply.Message = cleaner.JSON(reply.Message)
		reply.Error = cleaner.Error(reply.Error)
	} else {
		reply.Error = wire.ErrorWithoutText(reply, cause)
		reply.Message = nil
	}
	for _, id := range chosenIDs(&row.Order) {
		if p.policy.Key.IsPublic() {
			*id = cleaner.Label(*id) // A public pseudonym would let anybody test a guess at a credential in it.
		}
		if len(*id) > maxLabelBytes || cleaner.Repeats(*id) {
			*id = p.policy.Key.Pseudonym(*id)
		}
	}
	row.Order.SessionHeaders = p.policy.sessionHeaders(p.received.Header, cleaner)
	if !finishReasonWord.MatchString(reply.FinishReason) || cleaner.Repeats(reply.FinishReason) {
		reply.FinishReason = ""
	}
	finishCleaning(row, cleaner)
	for _, label := range labels(request) {
		*label = (*label)[:min(len(*label), maxLabelBytes)]
	}
}

// labels returns the short texts that a client chose.
func labels(request *traces.Request) []*string {
	all := []*string{&request.Path, &request.Model}
	for i := range request.Headers {
		all = append(all, &request.Headers[i])
	}
	return all
}

// finishCleaning cleans a row's labels and ids, counts what the cleaner took out, and mends the hashes.
func finishCleaning(row *traces.Row, cleaner *redact.Cleaner) {
	for _, label := range slices.Concat(labels(&row.Request), chosenIDs(&row.Order)) {
		*label = cleaner.Label(*label)
	}
	row.Request.Redacted += cleaner.Count
	if cleaner.Count > 0 && hasPublicHashes(row) && row.Request.Body != nil {
		rehash(row)
	}
}

// rehash makes a row's public hashes anew from its clean text. Those of the original would let anybody test a guess at
// a credential, and even find it piece by piece where it crosses the end of a block.
func rehash(row *traces.Row) {
	request := &row.Request
	scope := request.Prefix.Scope
	blockBytes := int(max(1, request.Prefix.BlockSize))
	prompt := link.HashPrompt(
		link.PublicKey(),
		wire.ParseRequest(request.Dialect, request.Path, request.Body),
		blockBytes,
	)
	prompt.Describe(row)
	request.Prefix.Scope = scope
	row.Order.ReplyHash = prompt.ReplyHash(row.Reply.Message)
}

// RemoveText leaves a row only its lengths, times, links and keyed hashes.
func RemoveText(row *traces.Row, key link.Key) {
	request, order := &row.Request, &row.Order
	if request.Omitted == "" { // else its error has none of the engine's words
		row.Reply.Error = wire.ErrorWithoutText(&row.Reply, nil)
	}
	if request.Dialect != "" {
		request.Omitted = traces.OmittedByPolicy
	}
	request.Body = nil
	row.Reply.Message = nil
	request.Headers = redact.ProtocolHeaders(redact.ParseHeaders(request.Headers))
	for _, id := range chosenIDs(order) {
		*id = key.Pseudonym(*id)
	}
	order.SessionHeaders = concealValues(order.SessionHeaders, key)
	request.Path = redact.BarePath(request.Path)
	ConcealHashes(row, key)
}

// ConcealHashes keys those hashes of a row that were made without a secret, as an imported file's are. Anybody could
// test a guess at the text against them.
func ConcealHashes(row *traces.Row, key link.Key) {
	if !hasPublicHashes(row) {
		return
	}
	prefix, order := &row.Request.Prefix, &row.Order
	prefix.Hashes = key.Conceal(prefix.Hashes)
	prefix.Scope = key.Scope() + "-concealed" + strings.TrimPrefix(prefix.Scope, publicScope)
	order.MessageHashes = key.Conceal(order.MessageHashes)
	for _, hash := range []*traces.Optional[uint64]{&order.SystemHash, &order.ReplyHash} {
		if hash.Valid {
			hash.Value = key.Conceal([]uint64{hash.Value})[0]
		}
	}
}

var publicScope = link.PublicKey().Scope()

// hasPublicHashes reports whether a row's hashes were made without a secret. A run adds its salt to their scope.
func hasPublicHashes(row *traces.Row) bool {
	return strings.HasPrefix(row.Request.Prefix.Scope, publicScope)
}
