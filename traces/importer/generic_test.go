package importer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/charmap"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
	"github.com/reprise/reprise/traces/importer"
)

// withColumns returns a table of one request, with more columns.
func withColumns(names, cells string) string {
	return "time_s,input_tokens,output_tokens," + names + "\n1,9,2," + cells + "\n"
}

func TestAFieldThatLooksNeededIsNotIgnored(t *testing.T) {
	for _, test := range []struct{ content, field, looksLike string }{
		{withColumns("first_byte_ms", "20"), "first_byte_ms", "a time"},
		{withColumns("finished", "x") + "2,9,2,x\n", "", ""},
		{withColumns("image_tokens", "800"), "image_tokens", "a count"},
		{withColumns("num_requests", "40"), "num_requests", "a count"},
		{withColumns("upstream_status", "503"), "upstream_status", "a status"},
		{withColumns("last_error", "boom"), "last_error", "a status"},
		{withColumns("latency", "1.5"), "latency", "no unit"},
		{withColumns("status", "purple"), "status", "means success"},
		{withColumns("user_id,cost_usd,cache_status,time_zone", "1760000000,0.1,HIT,UTC"), "", ""},
		{withColumns("country_code,updated_at,retry_count", "49,2026-01-01,1"), "", ""},
		{withColumns("took,level,cache_read", "1,ERROR,5"), "took,level,cache_read", "a time"},
		{`{"input_tokens":9,"output_tokens":2,"seen":"2026-01-01T00:00:00Z"}`, "seen", "a time"},
		{`{"prompt":"a"}` + "\n" + `{"prompt":"b","history":[["q","a"]]}`, "history", "a part of the prompt"},
		{`{"prompt":"a","background":"` + strings.Repeat("long ", 50) + `"}`, "background", "a part of the prompt"},
		{`{"prompt":"a","meta":{"timing":{"delay_ms":5}}}`, "meta.timing.delay_ms", "a time"},
		{`{"prompt":"a","source":"web","solution":"` + strings.Repeat("long ", 50) + `"}`, "", ""},
	} {
		_, _, err := read(testenv.Write(t, "data", []byte(test.content)), importer.Options{})
		if test.field == "" {
			testenv.Check(t, err)
			continue
		}
		advice := fmt.Sprintf("--ignore-column %q", test.field)
		if err == nil || !strings.Contains(err.Error(), test.looksLike) || !strings.Contains(err.Error(), advice) {
			t.Errorf("%s: got %v, want %q and %s", test.content, err, test.looksLike, advice)
		}
		_, _, err = read(
			testenv.Write(t, "data", []byte(test.content)),
			importer.Options{IgnoreColumn: "x," + test.field},
		)
		testenv.Check(t, err)
	}
}

func TestTheGenericReaderSaysWhatItTookAndIgnored(t *testing.T) {
	_, warnings := opened(t, testenv.Write(t, "data", []byte(withColumns("latency_ms,region", "5,eu"))))
	const want = "no known format: read time_s as the time in s, input_tokens as the input tokens, " +
		"output_tokens as the output tokens, latency_ms as the end-to-end time in ms; ignored region"
	if warnings != want {
		t.Errorf("got %q", warnings)
	}
}

func TestARefusalListsOnlyTheFilesOwnFields(t *testing.T) {
	got := brief(t, `{"a":1,"b":2}`, importer.Options{})
	if !strings.Contains(got, `among "a", "b", name the columns`) {
		t.Errorf("got %s", got)
	}
}

func TestAUnitComesOnlyFromItsOwnField(t *testing.T) {
	for content, want := range map[string]string{
		`{"timestamp_s":60,"input_length":9,"output_length":2}`:               "1m0s 9 2",
		`{"timestamp":60,"input_length":9,"output_length":2}`:                 "60ms 9 2",
		`{"time":60,"input_length":9,"output_length":2,"hash_ids":[1]}`:       "--time-unit",
		`{"timestamp":60,"input_length":9,"output_tokens":2}`:                 "--time-unit",
		`{"timestamp":7000.5,"input_length":9,"output_length":2}`:             "--time-unit s or --time-unit ms",
		`{"timestamp":60,"input_tokens":9,"output_tokens":2,"latency_ms":20}`: "--time-unit",
		`{"input_tokens":812.125,"output_tokens":2}`:                          `"812.125" is not a count`,
		`{"time_s":812.125,"input_tokens":812.000,"output_tokens":2}`:         "13m32.125s 812 2",
	} {
		if got := brief(t, content, importer.Options{}); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", content, got, want)
		}
	}
}

func TestOutcomesInAnyOfTheirFields(t *testing.T) {
	for _, test := range []struct {
		names, cells string
		want         traces.Outcome
	}{
		{"status", "no_error", traces.OK},
		{"status", "Client Closed", traces.Cancelled},
		{"status", "DeadlineExceeded", traces.Failed},
		{"success", "False", traces.Failed},
		{"success", "1", traces.OK},
		{"response_code", "503", traces.Failed},
		{"error", "", ""},
		{"error", "false", traces.OK},
		{"error", "it broke", traces.Failed},
		{"status_code,error_message", "200,stream reset", traces.Failed},
		{"finish_reason", "abort", traces.Failed},
	} {
		if got := rowsOf(t, withColumns(test.names, test.cells))[0].Reply.Outcome; got != test.want {
			t.Errorf("%s of %s: got %q, want %q", test.names, test.cells, got, test.want)
		}
	}
}

func TestCountsAndTimesBesideTheLengths(t *testing.T) {
	for content, want := range map[string]string{
		withColumns("session_id,model", "(null),NULL"):                      "in 9 out 2 cached - ttft - end -",
		withColumns("end_time_s,ttft_ms", "3.5,40"):                         "in 9 out 2 cached - ttft 40ms end 2.5s",
		withColumns("reasoning_tokens,total_tokens", "40,51"):               "in 9 out 42 cached - ttft - end -",
		withColumns("cache_read_input_tokens,total_tokens", "8,11"):         "in 9 out 2 cached 8 ttft - end -",
		withColumns("cache_read_input_tokens,total_tokens", "8,19"):         "in 17 out 2 cached 8 ttft - end -",
		`{"usage":{"prompt_tokens":"9","completion_tokens":2},"model":"m"}`: "in 9 out 2 cached - ttft - end - m",
		`{"request":{"messages":[]},"response":{"usage":{"prompt_tokens":2500,"completion_tokens":30,` +
			`"total_tokens":2530,"cache_read_input_tokens":2400}}}`: "in 2500 out 30 cached 2400 ttft - end -",
	} {
		checkOutlines(t, rowsOf(t, content), want)
	}
}

func TestEveryPartOfAPromptIsSent(t *testing.T) {
	const start = `{"messages":[`
	for content, want := range map[string]string{
		`{"input":"q","context":"c","answers":["a"],"length":3}`: start + `{"role":"user","content":"c\n\nq"}]`,
		`{"instruction":"i","input":"","output":"o"}`:            start + `{"role":"user","content":"i"}]`,
		`{"instruction":"Say hello","output":"Hi","text":"### Say hello ### Hi"}`: start +
			`{"role":"user","content":"Say hello"}]`,
		`{"prompt":"42"}`: start + `{"role":"user","content":"42"}]`,
		`{"prompt":[{"role":"user","content":"q"}],"label":true}`: start + `{"role":"user","content":"q"}]}`,
		"system,question\ns,\" q, \"":                             start + `{"role":"system","content":"s"},{"role":"user","content":" q, "}]`,
	} {
		if got := string(rowsOf(t, content)[0].Request.Body); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", content, got, want)
		}
	}
	rows, _, err := read(
		testenv.Write(t, "data", []byte(`{"ask":"q","doc":"d"}`)),
		importer.Options{PromptColumn: "doc,ask"},
	)
	testenv.Check(t, err)
	if got := string(rows[0].Request.Body); !strings.Contains(got, `"d\n\nq"`) {
		t.Errorf("got %s", got)
	}
}

func TestAFineTuningFilesRepliesAreOutput(t *testing.T) {
	const messages = `"messages":[{"role":"user","content":"q"},{"role":"assistant","content":"12345678"},` +
		`{"role":"user","content":"r"},{"role":"assistant","content":"123456789012"}]`
	for beside, want := range map[string][]int64{
		`"label":true`:               {2, 3},
		`"timestamp":1760000000`:     {3},
		`"model":"m","max_tokens":5`: {0}, // This request starts its answer.
	} {
		var got []int64
		rows := rowsOf(t, "{"+beside+","+messages+"}")
		for _, row := range rows {
			got = append(got, row.Reply.Usage.Output.Value)
		}
		sendsReply := strings.Contains(string(rows[len(rows)-1].Request.Body), "123456789012")
		if !slices.Equal(got, want) || sendsReply != (want[0] == 0) {
			t.Errorf("beside %s: got the outputs %d, want %d; the last reply is sent: %v",
				beside, got, want, sendsReply)
		}
	}
}

func TestABodyGoesToItsOwnAPI(t *testing.T) {
	for content, want := range map[string]string{
		`{"model":"text-embedding-3-small","input":"a"}`:                   "/v1/embeddings",
		`{"model":"m","input":["a","b"]}`:                                  "/v1/embeddings",
		`{"model":"m","input":"a","max_output_tokens":5}`:                  "/v1/responses",
		`{"model":"m","input":[{"role":"user","content":"a"}]}`:            "/v1/responses",
		`{"model":"m","input":"a","endpoint":"/v1/embeddings"}`:            "/v1/embeddings",
		`{"model":"m","messages":[],"tools":[{"input_schema":{}}]}`:        "/v1/messages",
		`{"model":"m","messages":[{"content":[{"type":"tool_result"}]}]}`:  "/v1/messages",
		`{"model":"m","messages":[],"options":{"num_predict":5}}`:          "/api/chat",
		`{"model":"m","prompt":"a","system":"s","options":{"num_ctx":99}}`: "/api/generate",
		`{"inputs":"a","parameters":{"max_new_tokens":5}}`:                 "/generate",
		`{"text":"a","sampling_params":{"max_new_tokens":5}}`:              "/generate",
	} {
		if got := rowsOf(t, content)[0].Request.Path; got != want {
			t.Errorf("%s: got %s, want %s", content, got, want)
		}
	}
	const doubtful = `{"model":"m","input":"a"}`
	rows, _, err := read(testenv.Write(t, "data", []byte(doubtful)), importer.Options{Route: "/v1/embeddings"})
	testenv.Check(t, err)
	if got := brief(t, doubtful, importer.Options{}); !strings.Contains(got, "--route") ||
		rows[0].Request.Dialect != traces.OpenAIEmbeddings {
		t.Errorf("got %s, and with a route %+v", got, rows[0])
	}
}

func TestALogsOwnKeysAreNotSent(t *testing.T) {
	for content, want := range map[string]string{
		`{"model":"m","messages":[],"top_a":1}`:                                     `{"model":"m","messages":[],"top_a":1}`,
		`{"timestamp":1760000000,"model":"m","messages":[],"seed":1,"region":"eu"}`: `{"model":"m","messages":[],"seed":1}`,
	} {
		if got := string(rowsOf(t, content)[0].Request.Body); got != want {
			t.Errorf("%s: got %s, want %s", content, got, want)
		}
	}
}

// AIPerf sends prompts of 300, 490 and 660 tokens for these.
func TestADelayIsThinkTimeAndItsTurnGrowsTheHistory(t *testing.T) {
	const later = `{"session_id":"s","delay":2000,"input_length":150,"output_length":20}` + "\n"
	for _, start := range []string{"", `"timestamp":5,`} {
		rows := rowsOf(t, `{`+start+`"session_id":"s","input_length":300,"output_length":40}`+"\n"+later+later)
		last := rows[2]
		if totalsOf(rows).input != 1450 || last.Order.Think.Value != 2*time.Second ||
			!slices.Equal(last.Order.DependsOn, []string{rows[1].ID}) ||
			!slices.Equal(reuses(rows), []int64{0, 256, 448}) {
			t.Errorf("got %+v", rows)
		}
	}
}

func TestATableInWindows1252KeepsItsCountsTimesAndSessions(t *testing.T) {
	table, err := charmap.Windows1252.NewEncoder().String("time (µs);input;output;session;prompt\n" +
		"1\u00a0500;4\u00a0808;10;café;é\n2000;1’000;8;cafè;é\n")
	testenv.Check(t, err)
	rows := rowsOf(t, table)
	checkOutlines(t, rows,
		`in 4808 out 10 cached - ttft - end - caf\xe9`,
		`in 1000 out 8 cached - ttft - end - caf\xe8`,
	)
	if rows[0].Time.Sent != 1_500_000 {
		t.Errorf("the first was sent at %d ns", rows[0].Time.Sent)
	}
}

func TestAPromptThatIsNotUTF8NeedsItsEncoding(t *testing.T) {
	for _, content := range []string{
		`{"prompt":"a"}` + "\n" + `{"prompt":"caf` + "\xe9" + `"}`,
		"prompt\ncaf\xe9",
		"\n" + `{"conversations":[{"from":"human","value":"caf` + "\xe9" + `"}]}`,
	} {
		got := brief(t, content, importer.Options{})
		if !strings.Contains(got, "data:2: its text is not UTF-8") || !strings.Contains(got, "--encoding") {
			t.Errorf("%q: got %s", content, got)
		}
		rows, _, err := read(testenv.Write(t, "data", []byte(content)), importer.Options{Encoding: "windows-1252"})
		testenv.Check(t, err)
		if body := string(rows[len(rows)-1].Request.Body); !strings.Contains(body, "café") {
			t.Errorf("%q: got %s", content, body)
		}
	}
	if got := brief(t, "", importer.Options{Encoding: "klingon"}); !strings.Contains(got, `"klingon" is not known`) {
		t.Errorf("got %s", got)
	}
}

func TestAConversationsOtherFieldsAreRead(t *testing.T) {
	const turns = `"conversation":[{"role":"user","content":"q"},{"role":"assistant","content":"a"}]`
	rows := rowsOf(t, `{"timestamp":1760000000,"input_tokens":900,"output_tokens":30,"status":500,`+turns+"}")
	checkOutlines(t, rows, "in 900 out 30 cached - ttft - end - failed")
	if got := brief(t, `{"context":"c",`+turns+"}", importer.Options{}); !strings.Contains(got, `"context" looks like`) {
		t.Errorf("got %s", got)
	}
}
