package importer

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

func init() {
	register(&format{
		name: "LiteLLM",
		marks: func(o *object) bool {
			return o.lists("startTime", "call_type") ||
				o.lists("startTime", "completionStartTime", "prompt_tokens") && !o.lists("type")
		},
		newReader: func(f *file, _ *object) (recordReader, error) {
			return &liteLLM{file: f, clock: f.newClock(0)}, nil
		},
		inTables: true,
	})
}

// liteLLMRoutes has the route of each type of call that takes a prompt. An empty one is told by the messages, and a
// failed call may have no type.
var liteLLMRoutes = map[string]string{
	"": "", "completion": chatRoute, "acompletion": chatRoute,
	"text_completion": completionsRoute, "atext_completion": completionsRoute,
	"embedding": embeddingsRoute, "aembedding": embeddingsRoute,
	"responses": responsesRoute, "aresponses": responsesRoute,
	"anthropic_messages": anthropicRoute, "aanthropic_messages": anthropicRoute,
}

// liteLLM reads what LiteLLM's loggers write, and the rows of its spend logs.
type liteLLM struct {
	*file
	clock *clock
}

func (l *liteLLM) read(o *object) error {
	row := &traces.Row{Time: o.sentAt(l.clock, "startTime")}
	row.Time.End = o.since(l.clock, row.Time, "endTime")
	row.Reply.Usage = liteLLMUsage(o)
	route, takesPrompt := liteLLMRoutes[o.text("call_type")]
	if o.isTrue("cache_hit") || !takesPrompt && !row.Reply.Usage.Output.Valid {
		l.passOver("calls that reached no model")
		return o.err()
	}
	// A reply that was not streamed starts at its end.
	first := o.since(l.clock, row.Time, "completionStartTime")
	if first.Value < row.Time.End.Value-time.Millisecond {
		setStreamTimes(row, first)
	}

	metadata := o.child("metadata")
	row.Request.Model = o.name("model_group", "model")
	setOutcome(&row.Reply, traces.OK, 0)
	if strings.EqualFold(cmp.Or(o.text("status"), metadata.text("status")), "failure") {
		code := cmp.Or(
			o.child("error_information").text("error_code"),
			metadata.child("error_information").text("error_code"),
		)
		setFailed(&row.Reply, code)
		row.Reply.Usage = traces.Usage{} // Its counts are LiteLLM's own guess.
	}
	if route == embeddingsRoute {
		row.Request.Dialect = traces.OpenAIEmbeddings
		row.Reply.Usage.Output = traces.Optional[int64]{}
	}

	request := &loggedRequest{model: row.Request.Model, route: route, settings: o.nested("model_parameters")}
	request.takeInput(o.cell("proxy_server_request"))
	if len(request.messages) == 0 {
		request.takeInput(o.cell("messages"))
	}
	x := request.exchange()
	x.reply = takeResponse(row, o.child("response"))
	if x.reply == nil && o.nested("response") == nil {
		x.reply = replyMessage(o.cell("response"))
	}
	if row.Reply.Usage.Input.Value == 0 { // The response repeats the zeros of counts that LiteLLM lacks.
		row.Reply.Usage = traces.Usage{}
	}
	if o.err() != nil {
		return o.err()
	}
	// LiteLLM makes up a session for a call that names none. So, as with a trace of spans, one counts only if it has
	// several calls.
	names := spanNames{trace: o.name("session_id", "trace_id")}
	if call := o.name("litellm_call_id"); call != "" {
		names.id = call + string(row.Reply.Outcome) // A call that fell back to another model has both.
	} else if id := o.name("id", "request_id"); id != "" {
		names.id = fmt.Sprint(id, row.Time.Sent/int64(time.Millisecond))
	}
	l.addSpan(names, callSpan, row)
	return l.addLogged(row, x)
}

// liteLLMUsage reads the token counts. The prompt's count includes the cache, whichever provider served it.
func liteLLMUsage(o *object) traces.Usage {
	usage := traces.Usage{Input: o.count("prompt_tokens"), Output: o.count("completion_tokens")}
	if usage.Input.Value == 0 && usage.Output.Value == 0 {
		return traces.Usage{}
	}
	metadata := o.child("metadata")
	details := orUsage(
		wire.ReadUsage(metadata.nested("usage_object")),
		wire.ReadUsage(o.child("response").nested("usage")),
	)
	usage = orUsage(details, usage)
	usage.Cached = cmp.Or(usage.Cached, wire.ReadUsage(metadata.nested("additional_usage_values")).Cached)
	return usage
}
