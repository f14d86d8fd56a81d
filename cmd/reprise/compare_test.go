//go:build linux && !race

package main

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

// fixedEngine returns the URL of an engine that answers every request with one message, of 9 tokens.
func fixedEngine(t *testing.T, message, finishReason string) string {
	t.Helper()
	const reply = `{"choices":[{"message":%s,"finish_reason":%q}],"usage":{"prompt_tokens":50,"completion_tokens":9}}`
	return startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, reply, message, finishReason)
	})
}

func TestABrokenToolParserDoesNotWin(t *testing.T) {
	t.Parallel()
	const (
		request = `{"messages":[{"role":"user","content":"a"}],` +
			`"tools":[{"type":"function","function":{"name":"read"}}]}`
		toolCall = `{"role":"assistant","content":"",` +
			`"tool_calls":[{"type":"function","function":{"name":"read","arguments":"{}"}}]}`
		unparsedCall = `{"content":"<tool_call>read()</tool_call>"}`
	)
	var rows []traces.Row
	for i := range int64(12) {
		row := chatRow(i)
		row.Request.Body = []byte(request)
		row.Reply.Message = []byte(toolCall)
		rows = append(rows, row)
	}
	runs := t.TempDir()
	succeed(t, "replay", testenv.Record(t, rows...), "-o", runs,
		"--no-pin", "--no-preflight", "--cache", "as-is", "--concurrency", "1",
		"--target", "sound="+fixedEngine(t, toolCall, "tool_calls"),
		"--target", "broken="+fixedEngine(t, unparsedCall, "stop"))
	brokenIsFaster := withExactTimes(t, runs,
		engineCosts{target: "sound", decode: 10 * time.Millisecond},
		engineCosts{target: "broken", decode: time.Millisecond})

	got := exitWith(t, exitGate, "compare", brokenIsFaster, "--json", "--gate", "e2e.p50<=+10%")
	for path, want := range map[string]string{
		`equal_work`:    `true`,
		`runs.#.winner`: `[false,false]`,
		`runs.1.measures.#(id=="e2e.p50").verdict`: `"unsound_answers"`,
		`runs.1.answers.source.tool_call`:          `12`,
		`gate.failures.#.reason`:                   `["unsound_answers"]`,
	} {
		wantEqual(t, path, got.query(path), want)
	}
}

// hostileName would act as a formula, a table cell, a link, a script, a mention and a terminal's command.
const hostileName = "=1+1|[x](http://e) </script><img src=x onerror=alert(1)> @all\x1b[2J"

// sweptRun writes a run of 40 requests at each of three loads. Their TTFT is ttft times the load.
func sweptRun(t *testing.T, dir string, ttft time.Duration, outputTokens int64) {
	t.Helper()
	for _, load := range []int{1, 2, 4} {
		level := fmt.Sprint("load=", load)
		recorder, err := traces.NewRecorder(dir, traces.Manifest{
			Command:  "replay",
			Engine:   traces.Engine{Name: "vllm", Model: hostileName},
			Settings: traces.Settings{Target: "t", Workload: hostileName, Load: level, Round: 1},
		}, traces.RecorderOptions{})
		testenv.Check(t, err)
		interval := time.Second / time.Duration(load)
		for i := range 40 {
			row := chatRow(int64(i) * int64(interval))
			row.ID = level + row.ID
			row.Request.Body = []byte(`{"prompt":"PRIVATE"}`)
			row.Trial = traces.Trial{
				SourceID: strconv.Itoa(i),
				Workload: hostileName,
				Load:     level,
				Round:    traces.Some[int64](1),
				Phase:    traces.PhaseMeasured,
			}
			first := ttft*time.Duration(load) + time.Duration(i)*time.Microsecond
			row.Time.FirstToken = traces.Some(first)
			row.Time.Chunks = nil
			for token := range outputTokens {
				row.Time.Chunks = append(
					row.Time.Chunks,
					first+time.Duration(token)*time.Second/time.Duration(outputTokens-1),
				)
			}
			row.Time.End = traces.Some(first + time.Second)
			row.Reply.Usage = traces.Usage{Input: traces.Some(int64(100 + i)), Output: traces.Some(outputTokens)}
			testenv.Check(t, recorder.Append(&row))
		}
		testenv.Check(t, recorder.Close(traces.Complete))
	}
}

// twoSweeps returns a folder with the runs "old" and "new", of which the second is half as fast.
func twoSweeps(t *testing.T) string {
	t.Helper()
	runs := t.TempDir()
	sweptRun(t, filepath.Join(runs, "old"), 100*time.Millisecond, 50)
	sweptRun(t, filepath.Join(runs, "new"), 200*time.Millisecond, 50)
	return runs
}

func TestASweepHasItsCapacity(t *testing.T) {
	t.Parallel()
	runs := twoSweeps(t)
	got := exitWith(t, exitGate, "compare", runs, "--slo", "ttft=500ms", "--gate", "max_load>=-10%")
	wantText(t, got.stdout, "old sustains 2.00 times the load of new", "old meets the SLO at every load, up to load=4",
		"at which new meets the SLO is load=2")
	priced := succeed(t, "compare", runs, "--slo", "ttft.p90=500ms", "--price", "3.6", "--json")
	wantEqual(t, "the capacities", priced.query("capacities.#.[load,winner]"), `[["load=4",true],["load=2",false]]`)
	// At load=4, 2,000 tokens took 11.15 s, and a second costs 0.001.
	wantEqual(t, "the cost there", fmt.Sprintf("%.5s", priced.query("capacities.0.cost")), "5.575")
	strict := succeed(t, "compare", runs, "--slo", "ttft.p99=500ms", "--json")
	wantEqual(t, "99% of 40 requests", strict.query("capacities.0.[load,outcome]"), `["","unproven"]`)
	oneLoad := succeed(t, "compare", runs, "--load", "2", "--json")
	wantEqual(t, "requests at one load", oneLoad.query("runs.#.requests"), "[40,40]")

	halfTheOutput := filepath.Join(t.TempDir(), "short")
	sweptRun(t, halfTheOutput, time.Millisecond, 25)
	got = exitWith(t, exitGate, "compare", filepath.Join(runs, "old"), halfTheOutput,
		"--slo", "ttft=500ms", "--gate", "max_load>=-10%")
	wantText(t, got.stderr, "failed: unequal work")
}

// renderMarkdown prints the HTML of the Markdown file that is its argument.
const renderMarkdown = `
import sys, markdown_it
print(markdown_it.MarkdownIt("commonmark").enable("table").render(open(sys.argv[1]).read()))
`

func TestNamesStayTextInEveryFormat(t *testing.T) {
	t.Parallel()
	runs := twoSweeps(t)
	markdown := filepath.Join(t.TempDir(), "report.md")
	got := exitWith(t, exitGate, "compare", runs, "--slo", "ttft=500ms", "--gate", "max_load>=-10%",
		"--markdown", markdown)
	wantNoText(t, got.stdout+got.stderr, "\x1b")

	records, err := csv.NewReader(strings.NewReader(succeed(t, "compare", runs, "--csv").stdout)).ReadAll()
	testenv.Check(t, err)
	wantEqual(t, "the start of the first cell", records[1][0][:5], "'=1+1")
	wantEqual(t, "the first measure", records[1][7:11], []string{"ttft.p50", "ns", "100019000", "40"})

	html := runProgram(t, testenv.Python(t, "markdown_it"), "-c", renderMarkdown, markdown)
	wantText(t, html, "<td>=1+1|[x](http://e) &lt;/script&gt;")
	wantNoText(t, html, "<img", "<a ", "</script", "@all")
}
