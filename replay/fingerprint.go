package replay

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/url"
	"strings"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/transport"
	"github.com/reprise/reprise/traces"
)

// A digest reads the text and the lists of only the start of a trace, so that the replay of a large one begins at once.
const (
	digestedRows  = 100_000
	digestedBytes = 32 << 20
)

// fingerprint holds all that must be equal for two trials of a workload on a target to be pooled.
type fingerprint []condition

// condition is one thing that a trial was measured under.
type condition struct {
	// name completes "replayed with ...", for a trial that had another value.
	name string
	// value is stored only as a hash.
	value string
}

// newFingerprint returns the conditions of a workload's trials on a host. Keys are not among them, and may change.
func newFingerprint(w *workload, h *host, start sharedStart) fingerprint {
	var addresses []string
	for _, replica := range h.target.replicaURLs() {
		addresses = append(addresses, comparableAddress(replica))
	}
	address := strings.Join(addresses, ",")
	if start.isSharded() {
		address = "" // Each shard may have its own way to the engine.
	}
	command, env := h.spec.Redacted()
	return fingerprint{
		{"another trace, or other settings for reading it", w.digest},
		{"another URL, --routing, --session-header or --header", address + howAddressed(&h.target)},
		{"another --model or --engine", fmt.Sprintf("%q %q", h.target.Model, h.target.Engine)},
		{"another launch command or environment", fmt.Sprintf("%q %q", command, env)},
		{"another --timeout or --stall-timeout", fmt.Sprint(w.Timeout, w.StallTimeout)},
		{"other options for sending it", unsetOptions.Replace(fmt.Sprintf("%+v", w.measuredOptions()))},
	}
}

// howAddressed returns what, beside its URLs, decides where a target's requests end up. It is empty for a plain target,
// so that a run from before these settings can be resumed. Headers count by their names, since a value may be a key.
func howAddressed(t *Target) string {
	settings := t.headerNames()
	if t.SessionHeader != "" {
		settings = append(settings, "session:"+strings.ToLower(t.SessionHeader))
	}
	if t.IsFleet() {
		settings = append(settings, "routing:"+string(t.routingPolicy()))
	}
	if len(settings) == 0 {
		return ""
	}
	return " " + strings.Join(settings, " ")
}

// measuredOptions returns the options without those that a resumed plan may change. A new option thus counts as
// changing what is measured, unless it is listed here.
func (o Options) measuredOptions() Options {
	// These choose which trials are run, and do not change any.
	o.Speeds, o.Loads, o.Concurrencies = nil, nil, nil
	o.Profile, o.ProfileRequests, o.SLOShare, o.Repeats = false, 0, 0, 0
	// These change only what is stored or checked.
	o.KeepText, o.IgnoreContext = false, false
	// These are a condition of their own.
	o.Timeout, o.StallTimeout = 0, 0
	return o
}

// unsetOptions leaves out the options that stored runs of format 1 lack, unless they are set, so that those runs can be
// resumed.
var unsetOptions = strings.NewReplacer(" Repeats:0", "", " SLOPercentiles:[]", "")

// comparableAddress returns a URL without its keys, and spelled alike with and without a final / or /v1.
func comparableAddress(base *url.URL) string {
	route := transport.Resolve(base, &url.URL{Path: "/v1/"})
	route.Host = strings.ToLower(route.Host)
	return new(redact.Secrets).Line(route.String())
}

// String returns the form that a manifest stores: a short hash of each condition, with dashes between them.
func (f fingerprint) String() string {
	var hashes []string
	for _, c := range f {
		sum := sha256.Sum256([]byte(c.value))
		hashes = append(hashes, fmt.Sprintf("%x", sum[:6]))
	}
	return strings.Join(hashes, "-")
}

// differences names the conditions that a stored fingerprint does not share.
func (f fingerprint) differences(stored string) (names []string) {
	before := strings.Split(stored, "-")
	if len(before) != len(f) {
		return []string{"another version of reprise, whose record of the settings cannot be compared"}
	}
	for i, now := range strings.Split(f.String(), "-") {
		if now != before[i] {
			names = append(names, f[i].name)
		}
	}
	return names
}

// digestTrace returns a hash of what a replay takes from a trace. Any setting of an import that matters shows in it,
// and neither the trace's path nor the way in which its files are split does.
func digestTrace(ctx context.Context, trace *traces.Trace) (string, error) {
	shape := sha256.New()
	var encoded []byte
	for row, err := range untilDone(ctx, trace.RowsWithoutLists()) {
		if err != nil {
			return "", err
		}
		encoded = appendShape(encoded[:0], &row)
		shape.Write(encoded)
	}

	text := sha256.New()
	rows, bytes := 0, 0
	for row, err := range untilDone(ctx, trace.RowsWithText()) {
		if err != nil {
			return "", err
		}
		text.Write(row.Request.Body)
		text.Write(row.Reply.Message)
		encoded = appendLinks(encoded[:0], &row)
		shape.Write(encoded)
		rows++
		bytes += len(row.Request.Body) + len(encoded)
		if rows == digestedRows || bytes >= digestedBytes {
			break
		}
	}
	// One byte notices nearly every edit that keeps the lengths. More would let a run confirm a guess at the text.
	return fmt.Sprintf("%x %x", shape.Sum(nil), text.Sum(nil)[0]), nil
}

// appendShape appends what a row says of a request's time, lengths and session.
func appendShape(encoded []byte, row *traces.Row) []byte {
	request, order, usage := &row.Request, &row.Order, &row.Reply.Usage
	encoded = appendStrings(encoded, row.ID, string(request.Dialect), request.Model, string(row.Reply.Outcome),
		order.Session, order.Agent, order.SessionHint, order.AgentHint, order.ParentHint, order.PreviousResponseID)
	for _, number := range []int64{row.Time.Sent, request.Prefix.BlockSize, request.Prefix.Length} {
		encoded = binary.AppendVarint(encoded, number)
	}
	encoded = appendOptionals(encoded, usage.Input, usage.Output, usage.Cached, request.MaxTokens, request.Bytes)
	return appendOptionals(encoded, row.Time.End, order.Think)
}

// appendLinks appends the turns that a row waits for and, if it has no text to show that, the blocks that it shares.
func appendLinks(encoded []byte, row *traces.Row) []byte {
	encoded = appendStrings(encoded, row.Order.DependsOn...)
	// A row with a dialect was hashed from text, with a key that may be another at each import.
	if row.Request.Dialect == "" {
		for _, hash := range row.Request.Prefix.Hashes {
			encoded = binary.BigEndian.AppendUint64(encoded, hash)
		}
	}
	return append(encoded, '\n')
}

func appendStrings(encoded []byte, values ...string) []byte {
	for _, value := range values {
		encoded = append(append(encoded, value...), 0)
	}
	return encoded
}

func appendOptionals[T ~int64](encoded []byte, values ...traces.Optional[T]) []byte {
	for _, value := range values {
		if !value.Valid {
			value.Value = -1
		}
		encoded = binary.AppendVarint(encoded, int64(value.Value))
	}
	return encoded
}
