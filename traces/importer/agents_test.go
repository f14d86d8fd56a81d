package importer_test

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/testenv"
)

// The counts are those that a capture in front of the mock server had, and the times are the server's own.
func TestAgentsLogsMatchWhatTheirServerSaw(t *testing.T) {
	for _, test := range []struct {
		folder              string
		want                totals
		sessions, subAgents int
	}{
		{"claude-code", totals{requests: 12, input: 126_073, output: 318, cached: 104_944}, 2, 1},
		{"codex", totals{requests: 17, input: 170_662, output: 493, cached: 133_072}, 3, 2},
		{"codex-0.118", totals{requests: 16, input: 174_105, output: 456, cached: 153_344}, 2, 2},
	} {
		t.Run(test.folder, func(t *testing.T) {
			rows, _ := opened(t, stored(test.folder))
			sessions, subAgents := threads(rows)
			if got := totalsOf(rows); got != test.want || sessions != test.sessions || subAgents != test.subAgents {
				t.Fatalf("got %+v in %d sessions with %d sub-agents", got, sessions, subAgents)
			}
			type times struct{ Arrived, Ended float64 }
			var served []times
			testenv.Check(t, json.Unmarshal(testenv.Read(t, stored(test.folder+"/served.json")), &served))
			for i, row := range rows {
				const tolerance = 0.1 // A reply takes over 0.5 s, and a tool up to 0.9 s.
				sent := float64(row.Time.Sent) / 1e9
				end := sent + row.Time.End.Value.Seconds()
				match := slices.IndexFunc(served, func(s times) bool {
					return math.Abs(sent-s.Arrived) < tolerance && math.Abs(end-s.Ended) < tolerance
				})
				if match < 0 {
					t.Fatalf("request %d is from %.3f to %.3f, and the server had %+v", i, sent, end, served)
				}
				served = slices.Delete(served, match, match+1)
			}
		})
	}
}

func TestARealSessionSharesWhatItsCachedCountsShow(t *testing.T) {
	rows, _ := opened(t, testenv.Data(t, "traces/claude-code"))
	if sessions, subAgents := threads(rows); sessions != 1 || subAgents != 6 {
		t.Errorf("got %d sessions and %d sub-agents, want 1 and 6", sessions, subAgents)
	}
	for i, reuse := range reuses(rows) {
		const block = 64
		if cached := rows[i].Reply.Usage.Cached.Value; reuse < cached-block || reuse > cached+block {
			t.Errorf("request %d shares %d tokens, and had %d cached", i, reuse, cached)
		}
	}
}

// traceLabRounds writes a round for each of some requests, which are a session, an input and a cached count.
func traceLabRounds(requests ...string) (lines string) {
	for i, request := range requests {
		fields := strings.Fields(request)
		lines += fmt.Sprintf(`{"session_id":%q,"input_tokens_total":%s,"prefix_tokens":%s,"output_tokens":1,`+
			`"timing_events":[{"event_type":"tool_result","timestamp":"2026-01-01T00:%02d:00Z"},`+
			`{"event_type":"tool_result","timestamp":"2026-01-01T00:%02[4]d:01Z"},`+
			`{"event_type":"text","timestamp":"2026-01-01T00:%02[4]d:04Z"},`+
			`{"event_type":"usage_report","timestamp":"2026-01-01T00:%02[4]d:09Z"}]}`+"\n", fields[0], fields[1], fields[2], i)
	}
	return lines
}

func TestMadeUpPromptsShareWhatWasCached(t *testing.T) {
	rows := rowsOf(t, traceLabRounds(
		"a 6400 0", "a 12800 6400",
		"b 3200 1280", // It has the same system prompt.
		"a 1920 1280", // Its history was compacted.
		"a 12864 12800", "b 6400 0", "b 9600 6400"))
	if got, want := reuses(rows), []int64{0, 6400, 1280, 1280, 12800, 0, 6400}; !slices.Equal(got, want) {
		t.Errorf("got %d, want %d", got, want)
	}
	checkOutlines(t, rows[:1], "in 6400 out 1 cached 0 ttft - end 3s ok a")
}

func TestWithoutAnyCachedCountAnAgentsPromptsGrow(t *testing.T) {
	var lines string
	for i, input := range []int{640, 1280, 320} {
		lines += fmt.Sprintf(`{"type":"assistant","sessionId":"s","timestamp":"2026-01-01T00:00:0%dZ",`+
			`"message":{"id":"m%[1]d","usage":{"input_tokens":%d,"output_tokens":1}}}`+"\n", i, input)
	}
	if got, want := reuses(rowsOf(t, lines)), []int64{0, 640, 0}; !slices.Equal(got, want) {
		t.Errorf("got %d, want %d", got, want)
	}
}

func TestSubAgentsInASessionsOwnFileStayApart(t *testing.T) {
	line := func(id, parent, kind string, second int) string {
		return fmt.Sprintf(`{"type":%q,"uuid":%q,"parentUuid":%q,"isSidechain":true,"sessionId":"s",`+
			`"timestamp":"2026-01-01T00:00:0%dZ","message":{"id":%[2]q,"usage":{"input_tokens":%[4]d}}}`+"\n",
			kind, id, parent, second)
	}
	rows := rowsOf(t, line("a", "", "user", 1)+line("b", "", "user", 2)+line("c", "b", "assistant", 5)+
		line("d", "a", "assistant", 7))
	checkOutlines(t, rows, "in 7 out - cached - ttft - end 6s ok s", "in 5 out - cached - ttft - end 3s ok s")
	if _, subAgents := threads(rows); subAgents != 2 {
		t.Errorf("got %d sub-agents, want 2", subAgents)
	}
}

// Codex 0.50 writes a reply's items after its counts, when its tools have run.
func TestItemsAfterTheCountsAreOfTheRequestBefore(t *testing.T) {
	var lines string
	for _, line := range []string{
		`0 session_meta "id":"s"`, `1 turn_context "model":"m"`, `2 event_msg "type":"token_count",TOKENS:5}}`,
		`6 response_item "type":"function_call"`, `6 response_item "type":"function_call_output"`,
		`6 response_item "type":"function_call"`, `6 response_item "type":"function_call_output"`,
		`7 turn_context "model":"m"`, `9 event_msg "type":"token_count",TOKENS:11}}`,
	} {
		fields := strings.Fields(line)
		const tokens = `"info":{"last_token_usage":{"input_tokens":5},"total_token_usage":{"total_tokens"`
		lines += fmt.Sprintf(`{"timestamp":"2026-01-01T00:00:0%sZ","type":%q,"payload":{%s}}`+"\n",
			fields[0], fields[1], strings.Replace(fields[2], "TOKENS", tokens, 1))
	}
	checkOutlines(t, rowsOf(t, lines),
		"in 5 out - cached - ttft - end 1s ok s m", "in 5 out - cached - ttft - end 2s ok s m")
}

func TestARetrysWaitIsNoLatencyAndAHalfWrittenLineNoFault(t *testing.T) {
	rows := rowsOf(t, `{"type":"system","uuid":"a","parentUuid":null,"sessionId":"s","retryInMs":30000,`+
		`"timestamp":"2026-01-01T00:00:11Z"}`+"\n"+
		`{"type":"assistant","uuid":"b","parentUuid":"a","sessionId":"s","timestamp":"2026-01-01T00:00:43Z",`+
		`"message":{"id":"m","usage":{"input_tokens":1}}}`+"\n"+`{"type":"user","uu`)
	checkOutlines(t, rows, "in 1 out - cached - ttft - end 2s ok s")
}
