package importer

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

func init() {
	register(&format{
		name: "Envoy AI Gateway",
		marks: func(o *object) bool {
			isGenAI := func(m rawjson.Member) bool { return strings.HasPrefix(m.Name, "genai") }
			return o.lists("start_time", "response_code") && slices.ContainsFunc(o.members, isGenAI)
		},
		newReader: func(f *file, _ *object) (recordReader, error) { return &envoy{file: f, clock: f.newClock(0)}, nil },
		inTables:  true,
	})
}

// envoy reads the access logs of Envoy AI Gateway. They have no text, and no time of the first token.
type envoy struct {
	*file
	clock *clock
}

func (e *envoy) read(o *object) error {
	row := &traces.Row{}
	row.Request.Model = o.name("gen_ai.request.model", "genai_model_name", "gen_ai.response.model")
	row.Reply.Usage = loggedCounts{
		input:      o.count("gen_ai.usage.input_tokens", "genai_tokens_input"),
		output:     o.count("gen_ai.usage.output_tokens", "genai_tokens_output"),
		total:      o.count("gen_ai.usage.total_tokens", "genai_tokens_total"),
		cacheRead:  o.count("gen_ai.usage.cached_input_tokens", "gen_ai.usage.cache_read.input_tokens"),
		cacheWrite: o.count("gen_ai.usage.cache_creation_input_tokens"),
		reasoning:  o.count("gen_ai.usage.reasoning_tokens"),
		isPrompt:   true,
	}.usage()
	path, _, _ := strings.Cut(o.text("x-envoy-origin-path", "path"), "?")
	dialect, takesPrompt := wire.Route(cmp.Or(o.name("method"), http.MethodPost), path)
	if !takesPrompt && row.Request.Model == "" && !row.Reply.Usage.Input.Valid {
		e.passOver("requests to MCP servers and other routes")
		return o.err()
	}
	row.Time = o.sentAt(e.clock, "start_time")
	row.Time.End = o.duration(time.Millisecond, "duration")
	row.Order.SessionHint = o.name("session.id")
	if wire.Embeds(dialect) {
		row.Request.Dialect = dialect
	}
	o.need("response_code")
	readEnvoyOutcome(&row.Reply, o.text("response_code"), strings.Split(o.text("response_flags"), ","))
	if o.err() != nil {
		return o.err()
	}
	return e.addWithoutText(row)
}

// brokenStreamFlags has the flags of a reply that broke off, perhaps after its status was sent.
var brokenStreamFlags = []string{"UC", "UR", "UT", "SI", "UPE", "UMSDR", "DT"}

func readEnvoyOutcome(reply *traces.Reply, status string, flags []string) {
	outcome, code, known := readStatus(status)
	isBroken := slices.ContainsFunc(flags, func(flag string) bool { return slices.Contains(brokenStreamFlags, flag) })
	switch {
	case slices.Contains(flags, "DC"): // The client left.
		outcome = traces.Cancelled
	case !known || isBroken: // The status is 0 if there was none.
		outcome = traces.Failed
	}
	setOutcome(reply, outcome, code)
}
