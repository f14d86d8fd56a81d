package importer

import (
	"cmp"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

const guideLLMName = "GuideLLM"

func init() {
	register(&format{
		name: guideLLMName,
		marks: func(o *object) bool {
			for first := range o.get("benchmarks").Elements() {
				return o.item(first).child("requests").lists("successful")
			}
			return false
		},
		newReader: func(f *file, _ *object) (recordReader, error) { return &guideLLM{file: f}, nil },
		kind:      benchmark,
	})
}

// guideLLM reads GuideLLM's reports, which have a benchmark for each load.
type guideLLM struct {
	*file
	// clock is nil for a benchmark that lists only a sample of its requests, whose load they would understate.
	clock *clock
}

// guideLLMOutcomes has the lists of requests. The incomplete ones were in flight when the time was up.
var guideLLMOutcomes = []struct {
	list    string
	outcome traces.Outcome
}{{"successful", traces.OK}, {"errored", traces.Failed}, {"incomplete", traces.Cancelled}}

func (g *guideLLM) read(report *object) error {
	g.note("reprise's TPOT is what GuideLLM calls inter-token latency; " +
		"GuideLLM's own time per output token includes the first token")
	g.clock = g.newClock(time.Second)
	for _, value := range report.list("benchmarks") {
		benchmark := report.item(value)
		totals := benchmark.child("metrics").child("request_totals")
		made := cmp.Or(totals.count("successful"), benchmark.child("request_totals").count("successful")).Value
		if listed := len(benchmark.child("requests").list("successful")); int64(listed) < made {
			g.clock = nil
			g.note("GuideLLM kept only a sample of the requests, so their times and the throughput are unknown")
		}
	}
	return g.readEach(report, report.get("benchmarks"), g.readBenchmark)
}

func (g *guideLLM) readBenchmark(benchmark *object) error {
	requests := benchmark.child("requests")
	var count int64
	for _, kind := range guideLLMOutcomes {
		count += int64(len(requests.list(kind.list)))
	}
	config := benchmark.child("config", "args")
	strategy := config.child("strategy")
	if !strategy.has("type_") {
		strategy = benchmark.child("scheduler").child("strategy")
	}
	model := cmp.Or(config.child("backend").name("model"), benchmark.child("worker").name("backend_model"))
	g.startTrial(guideLLMName, trial{load: guideLLMLoad(strategy, count), engine: traces.Engine{Model: model}})
	for _, kind := range guideLLMOutcomes {
		readRequest := func(request *object) error { return g.readRequest(request, kind.outcome) }
		if err := g.readEach(benchmark, requests.get(kind.list), readRequest); err != nil {
			return err
		}
	}
	return benchmark.err()
}

func guideLLMLoad(strategy *object, requests int64) string {
	switch strategy.text("type_") {
	case "synchronous":
		return loadName(0, 1, 0)
	case "concurrent":
		return loadName(0, strategy.count("streams").Value, 0)
	case "throughput":
		if most := strategy.count("max_concurrency"); most.Valid && most.Value < requests {
			return loadName(0, most.Value, 0)
		}
		return loadName(0, 0, requests)
	default:
		return loadName(strategy.rate("rate"), 0, 0)
	}
}

func (g *guideLLM) readRequest(request *object, outcome traces.Outcome) error {
	startKeys := []string{"request_start_time", "start_time"}
	if !request.has(startKeys...) && outcome != traces.OK {
		g.passOver("requests that were never sent")
		return nil
	}
	info := request.child("info")
	row := &traces.Row{}
	if g.clock != nil {
		row.Time = request.sentAt(g.clock, startKeys...)
		row.Time.End = request.since(g.clock, row.Time, "request_end_time", "end_time")
	}
	row.Time.End = cmp.Or(request.duration(time.Second, "request_latency"), row.Time.End)
	usage := &row.Reply.Usage
	usage.Input = request.count("prompt_tokens")
	_, code, _ := readStatus(statusOfPhrase(info.text("error") + request.text("error")))
	setOutcome(&row.Reply, outcome, code)
	if outcome == traces.OK {
		usage.Output = request.count("output_tokens")
		usage.Cached = request.count("cached_tokens")
		row.Time.FirstToken = request.duration(time.Millisecond, "time_to_first_token_ms")
		setLastToken(row, request.duration(time.Millisecond, "inter_token_latency_ms"))
	}
	row.Order.SessionHint = info.name("conversation_id")
	x, err := guideLLMText(request)
	if outcome != traces.OK {
		x.reply = nil
	}
	if err := cmp.Or(request.err(), err); err != nil {
		return err
	}
	return g.addLogged(row, x)
}

// guideLLMText returns a request's text, which GuideLLM has kept in three ways over time.
func guideLLMText(request *object) (exchange, error) {
	x := exchange{reply: replyMessage(request.cell("output"))}
	arguments := request.nested("request_args")
	if written := request.text("request_args"); arguments == nil && strings.HasPrefix(written, "{'") {
		arguments = fromPython(written)
	}
	if err := checkCounts(arguments); err != nil {
		return x, err
	}
	body := request.part(arguments).child("body")
	prompt := request.get("prompt")
	switch {
	case routeOfBody(body) != noRoute && routeOfBody(body) != doubtfulRoute:
		x.route = routeOfBody(body)
		x.body = body.raw
	case prompt.IsString() && request.text("request_type") == "text_completions":
		x.route = completionsRoute
		x.body = rawjson.Object{}.With("prompt", prompt).With("stream", rawjson.True).Value()
	case prompt.IsString():
		messages := []rawjson.Value{chatMessage(wire.RoleUser, prompt)}
		x = chatExchange(nil, messages, x.reply, request.count("output_tokens"))
	}
	return x, nil
}
