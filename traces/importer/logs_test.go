package importer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
	"github.com/reprise/reprise/traces/importer"
)

// The figures are those of the data's own README.
func TestPublicLogsGiveTheirFigures(t *testing.T) {
	for name, want := range map[string]totals{
		"claude-code":                        {requests: 83, input: 2_856_814, output: 53_458, cached: 2_455_695},
		"tracelab":                           {requests: 19, input: 514_012, output: 11_335, cached: 473_556},
		"otel-tempo":                         {requests: 2, input: 4648, output: 129},
		"otel-openinference":                 {requests: 6, input: 17_952, output: 7122, cached: 5504},
		"langfuse":                           {requests: 4, input: 1315, output: 209},
		"langfuse/generations-derived.jsonl": {requests: 4, input: 1315, output: 209},
		"envoy-ai-gateway":                   {requests: 1, input: 15, output: 7},
	} {
		rows, _ := opened(t, testenv.Data(t, "traces/"+name))
		if got := totalsOf(rows); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
		hasText := strings.HasPrefix(name, "otel") || strings.HasPrefix(name, "langfuse")
		if slices.ContainsFunc(rows, func(row traces.Row) bool { return (row.Request.Body != nil) != hasText }) {
			t.Errorf("%s: want text in all rows or none: %v", name, hasText)
		}
	}
}

// The counts are those that the mock server sent.
func TestEachInstrumentationGivesTheServersCounts(t *testing.T) {
	for name, want := range map[string]totals{
		"openai-v2-default":     {requests: 4, failed: 1, input: 186, output: 27},
		"openai-v2-latest":      {requests: 4, failed: 1, input: 186, output: 35},
		"openinference":         {requests: 4, failed: 1, input: 186, output: 43, cached: 176},
		"openllmetry-openai":    {requests: 4, failed: 1, input: 186, output: 51, cached: 176},
		"openllmetry-anthropic": {requests: 3, failed: 1, input: 141, output: 75, cached: 32},
	} {
		rows, _ := opened(t, stored("otel/"+name+".json.gz"))
		if got := totalsOf(rows); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
		second := string(rows[1].Request.Body)
		hasCall := strings.Contains(second, `"function":{"name":"get_weather","arguments":`)
		hasResult := strings.Contains(second, `{"role":"tool","content":"sunny","tool_call_id":`)
		if name != "openai-v2-default" && (!hasCall || !hasResult) {
			t.Errorf("%s: the second turn is %s", name, second)
		}
	}
}

// otlpSpan writes a span of one trace that lasts between two milliseconds. Each attribute is NAME=VALUE.
func otlpSpan(id, parent string, start, end int64, attributes ...string) string {
	var list []string
	for _, attribute := range attributes {
		name, value, _ := strings.Cut(attribute, "=")
		list = append(list, fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, name, value))
	}
	const epoch = 1_800_000_000_000
	return fmt.Sprintf(`{"traceId":"t","spanId":%q,"parentSpanId":%q,"name":%[1]q,"startTimeUnixNano":"%[3]d000000",`+
		`"endTimeUnixNano":"%d000000","attributes":[%s]}`, id, parent, epoch+start, epoch+end, strings.Join(list, ","))
}

func otlp(spans ...string) string {
	return `{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Join(spans, ",") + "]}]}]}\n"
}

func TestAnEnginesSpanTakesTheTextOfTheClientsAroundIt(t *testing.T) {
	engine := otlpSpan("c", "b", 10, 1020, "gen_ai.usage.prompt_tokens=12", "gen_ai.usage.completion_tokens=5",
		"gen_ai.latency.time_in_queue=0.05", "gen_ai.latency.time_to_first_token=0.2", "gen_ai.latency.e2e=1")
	client := otlpSpan("a", "root", 0, 1030, "gen_ai.operation.name=chat", "gen_ai.request.model=m",
		"gen_ai.usage.input_tokens=12", "gen_ai.prompt.0.role=user", "gen_ai.prompt.0.content=Hello")
	// The spans come in separate batches, and one of those was exported twice.
	rows := rowsOf(t, otlp(engine)+otlp(otlpSpan("b", "a", 5, 1025), client)+otlp(engine)+
		otlp(otlpSpan("root", "", 0, 2000, "session.id=s")))
	checkOutlines(t, rows, "in 12 out 5 cached - ttft 200ms end 1s ok s m")
	row := rows[0]
	const body = `{"model":"m","messages":[{"role":"user","content":"Hello"}]}`
	if string(row.Request.Body) != body || row.TPOT().Value != 200*time.Millisecond ||
		row.Reply.Engine.Queue.Value != 50*time.Millisecond {
		t.Errorf("got %s in %+v", row.Request.Body, row)
	}
}

func TestACallThatAToolMakesIsASubAgentsOwn(t *testing.T) {
	rows := rowsOf(t, otlp(
		otlpSpan("main", "", 0, 900, "gen_ai.operation.name=invoke_agent", "gen_ai.usage.input_tokens=30"),
		otlpSpan("ask", "main", 0, 800, "gen_ai.usage.input_tokens=10"),
		otlpSpan("tool", "ask", 100, 700, "gen_ai.operation.name=execute_tool"),
		otlpSpan("helper", "tool", 100, 700, "gen_ai.operation.name=invoke_agent"),
		otlpSpan("inner", "helper", 200, 600, "gen_ai.usage.input_tokens=20"),
	))
	sessions, subAgents := threads(rows)
	if got := totalsOf(rows); got != (totals{requests: 2, input: 30}) || sessions != 1 || subAgents != 1 {
		t.Errorf("got %+v in %d sessions with %d sub-agents", got, sessions, subAgents)
	}
}

func TestJaegersTimesAreMicroseconds(t *testing.T) {
	const span = `{"traceID":"t","spanID":%q,"operationName":"chat","references":[{"refType":"CHILD_OF","spanID":%q}],` +
		`"startTime":1800000000000000,"duration":250000,"tags":[{"key":"gen_ai.usage.input_tokens","type":"int64","value":7}%s]}`
	rows := rowsOf(t, `{"total":0,"data":[{"traceID":"t","spans":[`+fmt.Sprintf(span, "a", "x", "")+","+
		fmt.Sprintf(span, "b", "a", `,{"key":"error","type":"bool","value":true}`)+`],"processes":{}}]}`)
	checkOutlines(t, rows, "in 7 out - cached - ttft - end 250ms failed")
	if rows[0].Time.Sent != 1.8e18 {
		t.Errorf("it was sent at %d", rows[0].Time.Sent)
	}
}

func TestLangfusesKindsOfTokensAreSummed(t *testing.T) {
	const generation = `{"id":%q,"type":"GENERATION","sessionId":"s","model":"m","createdAt":"2030-01-01T00:00:00Z",` +
		`"startTime":"2026-01-01T00:00:0%dZ","completionStartTime":"2026-01-01T00:00:0%[2]d.25Z",` +
		`"endTime":"2026-01-01T00:00:0%[2]d.75Z","latency":0.75,"level":%q,"usageDetails":{%s}}`
	rows := rowsOf(t, `{"data":[`+strings.Join([]string{
		fmt.Sprintf(generation, "a", 1, "DEFAULT",
			`"input":100,"input_cached_tokens":900,"output":20,"output_reasoning_tokens":30,"total":1050`),
		fmt.Sprintf(generation, "b", 2, "DEFAULT",
			`"input":5,"cache_read_input_tokens":60,"cache_creation_input_tokens":35,"output":7`),
		fmt.Sprintf(generation, "c", 3, "DEFAULT", `"input":100,"input_cached_tokens":64,"output":7,"total":107`),
		fmt.Sprintf(generation, "d", 4, "ERROR", `"input":0,"output":0`),
	}, ",")+`],"meta":{"page":1}}`)
	checkOutlines(t, rows,
		"in 1000 out 50 cached 900 ttft 250ms end 750ms ok s m",
		"in 100 out 7 cached 60 ttft 250ms end 750ms ok s m",
		"in 100 out 7 cached 64 ttft 250ms end 750ms ok s m",
		"in - out - cached - ttft 250ms end 750ms failed s m")
	if rows[0].TPOT().Valid || !rows[1].TPOT().Valid {
		t.Error("want a TPOT only for the reply without reasoning")
	}
}

func TestTextThatIsOnlyAPartOfThePromptIsLeftOut(t *testing.T) {
	const generation = `{"type":"GENERATION","startTime":"2026-01-01T00:00:0%dZ","input":%q,"usageDetails":{"input":%d}}` + "\n"
	rows, warnings := opened(t, testenv.Write(t, "data", []byte(
		fmt.Sprintf(generation, 1, strings.Repeat("word ", 800), 1000)+
			fmt.Sprintf(generation, 2, "What is in the file?", 1000)+
			fmt.Sprintf(generation, 3, "__REDACTED__", 10))))
	if rows[0].Request.Body == nil || rows[1].Request.Body != nil || rows[2].Request.Body != nil ||
		totalsOf(rows).input != 2010 || !strings.Contains(warnings, "only a part of the prompt: 2") {
		t.Errorf("got %+v and %s", rows, warnings)
	}
}

// The client made 15 calls, of which LiteLLM answered one itself. It logged no counts for a failure and for one stream.
func TestLiteLLMsLogsAgreeInEveryForm(t *testing.T) {
	want := totals{requests: 14, failed: 1, input: 1352, output: 231, cached: 288}
	for _, name := range []string{"standard.jsonl.gz", "spend.jsonl.gz", "spend.csv.gz"} {
		rows, _ := opened(t, stored("litellm/"+name))
		if got := totalsOf(rows); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
		var routes []string
		for _, row := range rows[4:9] {
			routes = append(routes, row.Request.Path)
			body := string(row.Request.Body)
			if strings.Contains(body, "litellm") || strings.Contains(body, "metadata") {
				t.Errorf("%s: LiteLLM's own keys are in %s", name, body)
			}
		}
		const wantRoutes = "/v1/chat/completions /v1/embeddings /v1/completions /v1/responses /v1/messages"
		first := string(rows[0].Request.Body)
		if strings.Join(routes, " ") != wantRoutes || rows[4].Reply.Status != 400 ||
			!strings.Contains(first, `"temperature":0.3`) || !strings.Contains(first, `"name":"get_weather"`) {
			t.Errorf("%s: got the routes %s, and first %s", name, routes, first)
		}
		if rows[0].TTFT().Valid || !rows[2].TTFT().Valid || rows[0].Order.SessionHint != "session-1" {
			t.Errorf("%s: want a session, and a TTFT only for the stream: %s and %s",
				name, outline(rows[0]), outline(rows[2]))
		}
	}
}

func TestEnvoysStatusesAndRowsWithoutUsage(t *testing.T) {
	const line = `{"start_time":"2026-01-01T00:00:0%dZ","duration":1500,"response_code":%d,"response_flags":%q,` +
		`"gen_ai.request.model":%s,"gen_ai.usage.input_tokens":%s,"gen_ai.usage.output_tokens":%[5]s,"session.id":"-"}` + "\n"
	rows := rowsOf(t, fmt.Sprintf(line, 1, 200, "-", "null", "null")+fmt.Sprintf(line, 2, 200, "-", `"m"`, `"9"`)+
		fmt.Sprintf(line, 3, 429, "-", `"m"`, `"-"`)+fmt.Sprintf(line, 4, 0, "DC", `"m"`, "null")+
		fmt.Sprintf(line, 5, 200, "UC", `"m"`, "null"))
	checkOutlines(t, rows,
		"in 9 out 9 cached - ttft - end 1.5s ok m",
		"in - out - cached - ttft - end 1.5s failed m",
		"in - out - cached - ttft - end 1.5s cancelled m",
		"in - out - cached - ttft - end 1.5s failed m")
}

func TestSGLangsMetricsHaveTimesOnlyIfItWroteThem(t *testing.T) {
	rows, _ := opened(t, stored("sglang-metrics/enable-metrics.log.gz"))
	first := rows[0]
	checkOutlines(t, rows[:1], "in 20 out 8 cached 0 ttft 28.817142ms end 99.256751ms ok")
	if first.Time.Sent != 1798844801184786800 || first.Request.Dialect != traces.SGLangGenerate ||
		first.Request.MaxTokens.Value != 8 || strings.Contains(string(first.Request.Body), "rid") {
		t.Errorf("got %s in %+v", first.Request.Body, first)
	}
	untimed, warnings := opened(t, stored("sglang-metrics/plain.log.gz"))
	if totalsOf(untimed) != totalsOf(rows) || untimed[0].Time.Clock != traces.NoClock ||
		!strings.Contains(warnings, "--enable-metrics") {
		t.Errorf("got %+v and %s", untimed[0], warnings)
	}
}

func TestAnEnginesSpanBesideItsClientsIsTheSameCall(t *testing.T) {
	rows := rowsOf(t, otlp(
		otlpSpan("client", "", 0, 500, "gen_ai.operation.name=chat", "gen_ai.response.id=r",
			"error.type=APITimeoutError"),
		otlpSpan("engine", "lost", 10, 910, "gen_ai.usage.prompt_tokens=12", "gen_ai.request.id=r-0"),
	))
	checkOutlines(t, rows, "in 12 out - cached - ttft - end 900ms cancelled t")
}

func TestLangfusesUsageIsCheckedAgainstItsTotal(t *testing.T) {
	const table = "type,start_time,usage_details\nGENERATION,2026-01-01 00:00:00,%q"
	rows := rowsOf(t, fmt.Sprintf(table, `{'input':1000,'output':30,'total':1100}`))
	checkOutlines(t, rows, "in 1000 out 100 cached - ttft - end - ok")
	got := brief(t, fmt.Sprintf(table, "{input=1}"), importer.Options{})
	if !strings.Contains(got, "data:2: usageDetails") {
		t.Errorf("got %s", got)
	}
}
