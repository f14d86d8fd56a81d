package importer_test

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
	"github.com/reprise/reprise/traces/importer"
)

func read(path string, options importer.Options) (rows []traces.Row, warnings []string, err error) {
	trace, err := importer.Open(path, options)
	if err != nil {
		return nil, nil, err
	}
	for row, err := range trace.RowsWithText() {
		if err != nil {
			return nil, nil, err
		}
		rows = append(rows, row)
	}
	return rows, trace.Warnings(), trace.Close()
}

func rowsOf(t *testing.T, content string) []traces.Row {
	t.Helper()
	rows, _, err := read(testenv.Write(t, "data", []byte(content)), importer.Options{})
	testenv.Check(t, err)
	return rows
}

// brief is each row's time and counts, or the error.
func brief(t *testing.T, content string, options importer.Options) string {
	t.Helper()
	rows, _, err := read(testenv.Write(t, "data", []byte(content)), options)
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, row := range rows {
		when := map[traces.Clock]string{
			traces.UTCClock:      time.Unix(0, row.Time.Sent).UTC().Format("2006-01-02T15:04:05.999999999"),
			traces.RelativeClock: time.Duration(row.Time.Sent).String(),
		}[row.Time.Clock]
		lines = append(lines, strings.TrimSpace(fmt.Sprint(when, " ",
			row.Reply.Usage.Input.Value, row.Reply.Usage.Output.Value, " ", row.Request.Model)))
	}
	return strings.Join(lines, "; ")
}

func gzipped(t *testing.T, content string) string {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(content))
	testenv.Check(t, cmp.Or(err, w.Close()))
	return packed.String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const want = "2024-05-07T23:59:59.5 4808 10 café; 2024-05-13T00:00:01.25 1000 8 b"
	const table = "time,input_tokens,output_tokens,model\n2024-05-07 23:59:59.5,4808,10,café\n2024-05-13 00:00:01.25,1000,8,b\n"
	const lines = `{"timestamp":1715126399.5,"input_tokens":4808,"output_tokens":10,"model":"café"}` + "\n" +
		`{"timestamp":1715558401.25,"input_tokens":1000,"output_tokens":8,"model":"b"}`
	dated := func(first, second string) string {
		return fmt.Sprintf("Time,Prompt Tokens,Completion Tokens,Model\n%q,4808,10,café\n%q,1000,8,b", first, second)
	}
	variants := map[string]string{
		"semicolons":         "sep=;\nTIME;INPUT_TOKENS;OUTPUT_TOKENS;MODEL;\n07.05.2024 23:59:59,5;4.808;10,0;café;\n13.05.2024 00:00:01,25;1.000;8;b;",
		"title, blank rows":  "Usage, May\n\ntime\tinput\toutput\tmodel\n\t\t\t\n2024-05-13T02:00:01.25+02:00\t1,000\t8\tb\n\n 2024-05-07T23:59:59.5Z \t 4 808 \t10\t'café\n",
		"joined files":       "time,input,output,model\n1715126399500,4808,10,café\n\ufefftime,input,output,model\n1715558401250,1000,8,b",
		"date beside time":   "date,time,input,output,model\n2024-05-07,23:59:59.5,4808,10,café\n2024-05-13,00:00:01.25,1000,8,b",
		"month first":        dated("5/7/2024 11:59:59.5 PM", "5/13/2024 12:00:01.25 AM"),
		"day first":          dated("07/05/24 23:59:59.500", "13/05/24 00:00:01.250"),
		"month names":        dated("Tue, 07 May 2024 23:59:59.5 GMT", "May 12, 2024 at 7:30:01.25 pm -04:30"),
		"thousands by tabs":  "time\tinput\toutput\tmodel\n7.5.2024 23.59.59,5\t4.808\t10\tcafé\n13.5.2024 00.00.01,25\t1.000\t8\tb",
		"US with semicolons": "time;input;output;model\n2024-05-07 16:59:59.5 PDT;4,808;10;café\nMon May 13 2024 02:00:01.25 GMT+0200 (Central European Summer Time);1,000;8;b",
		"East Asian":         dated("2024/5/7 下午 11:59:59.5", "2024년 5월 13일 오전 12:00:01.25"),
		"logs":               dated("07/May/2024:23:59:59.5 +0000", "20240513T000001.25Z"),
		"a JSON array":       "[\n" + strings.NewReplacer("\n", ",\n", ",", ",\n  ").Replace(lines) + "]",
		"other keys": strings.NewReplacer("timestamp", "TimeStamp",
			"input_tokens", "inputTokens", "4808", `"4808"`, "\n", "\n\n").Replace(lines),
	}
	zstdWriter, err := zstd.NewWriter(nil)
	testenv.Check(t, err)
	for kind, clean := range map[string]string{"CSV": table, "JSONL": lines} {
		variants[kind] = clean
		variants[kind+", BOM and CRLF"] = "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")
		variants[kind+", CR"] = strings.ReplaceAll(clean, "\n", "\r")
		variants[kind+", zstd"] = string(zstdWriter.EncodeAll([]byte(clean), nil))
		variants[kind+", UTF-16BE"], _ = unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		variants[kind+", UTF-16 and gzip"] = gzipped(t, wide)
	}
	for name, content := range variants {
		if got := brief(t, content, importer.Options{}); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
	clean := rowsOf(t, table)
	saved := rowsOf(t, variants["semicolons"])
	if clean[1].ID != saved[1].ID {
		t.Errorf("the way of saving changed an id from %s to %s", clean[1].ID, saved[1].ID)
	}
}

func TestDoubtsAreErrorsThatAnOptionSettles(t *testing.T) {
	for _, test := range []struct {
		content, doubt string
		options        importer.Options
		want           string
	}{
		{
			"time,input,output\n12.5,1,2", `data:2: time: the unit of the time "12.5"`,
			importer.Options{TimeUnit: time.Millisecond}, "12.5ms 1 2",
		},
		{
			"time,input,output\n1/2/2024 3:04,1,2",
			"data:2: time: \"1/2/2024 3:04\" could have the day or the month first",
			importer.Options{DateOrder: importer.DayFirst}, "2024-02-01T03:04:00 1 2",
		},
		{
			"time_s\tinput\toutput\n1,500\t1\t2", "may or may not have decimals",
			importer.Options{DecimalMark: ','}, "1.5s 1 2",
		},
		{"when,a,b\n00:01:02,1,2",
			`"when", "a", "b", name the columns with --time-column, --input-column, --output-column`,
			importer.Options{TimeColumn: "When", InputColumn: "a", OutputColumn: "b"}, "1m2s 1 2"},
		{
			"time_s;input;output\n1;2,000;2", "may or may not have decimals",
			importer.Options{DecimalMark: '.'}, "1s 2000 2",
		},
		{
			"time,input,output\n45304.5,1,2", "d for a spreadsheet",
			importer.Options{TimeUnit: 24 * time.Hour}, "2024-01-13T12:00:00 1 2",
		},
		{
			"time,input,output\n24/01/13 1:00,1,2\n24/01/14 1:00,1,2", "--date-order ymd",
			importer.Options{DateOrder: importer.YearFirst}, "2024-01-13T01:00:00 1 2; 2024-01-14T01:00:00 1 2",
		},
		{"input,output\n1,2", "--time-column", importer.Options{TimeColumn: importer.NoColumn}, "1 2"},
		{
			"timestamp_s,start_time_s,input,output\n9,3,1,2", "could be the same thing",
			importer.Options{TimeColumn: "start_time_s"}, "3s 1 2",
		},
		{
			`{"timestamp":5,"input_length":32,"output_length":2,"hash_ids":[1,2]}`,
			"--block-size", importer.Options{BlockSize: 16}, "5ms 32 2",
		},
		{
			"time_s,input,output\n1,1,2\n\n2,many,2\n3,1", `data:4: input: "many" is not a count`,
			importer.Options{SkipBadRows: true}, "1s 1 2",
		},
		{
			`{"input_length":1,"output_len` + "\n" + `{"input_length":1,"output_length":2}`,
			"data:1: not valid JSON", importer.Options{SkipBadRows: true}, "1 2",
		},
	} {
		if got := brief(t, test.content, importer.Options{}); !strings.Contains(got, test.doubt) {
			t.Errorf("%q: got %s, want %s", test.content, got, test.doubt)
		}
		if got := brief(t, test.content, test.options); got != test.want {
			t.Errorf("%q with %+v: got %s, want %s", test.content, test.options, got, test.want)
		}
	}
	_, warnings, err := read(testenv.Write(t, "data", []byte("time_s,input,output\n1,1,2\n2,-1,2\n3,1.5,2")),
		importer.Options{SkipBadRows: true})
	testenv.Check(t, err)
	if len(warnings) != 2 || !strings.Contains(warnings[1], "bad rows left out: 2; the first: data:3:") {
		t.Errorf("got %q", warnings)
	}
}

func TestFaultsThatNoSkippingCures(t *testing.T) {
	long := gzipped(t, "time_s,input,output\n"+strings.Repeat("1,2,3\n", 100_000))
	for want, content := range map[string]string{
		"is empty":                      " \n",
		"holds no requests":             "time,input,output\n",
		"not a trace":                   "\x00\x01\x02\x03\x04\x05",
		"save it as CSV":                "PK\x03\x04",
		"cut short or damaged":          long[:len(long)-20],
		"data:2: the JSON object":       "[{\"input_length\":1,\"output_length\":2},\n{\"input_length\":",
		"ends inside an array":          `[{"input_length":1,"output_length":2}`,
		"nested over 512 deep":          `{"a":` + strings.Repeat("[", 1<<20),
		"on another day":                "time,input,output\n23:59:59,1,2\n00:00:01,1,2",
		"data:1: this looks like a row": "1,2,3\ntime_s,input,output\n4,5,6",
		"not a date and time":           "time,input,output\n2024/1/13 μμ 1:05:00,1,2",
		"more cached tokens":            "time_s,input,output,cached_tokens\n1,4,2,900",
		"lost its last digits":          "time,input,output\n1.71513E+12,1,2",
		"data:2: extraneous or mis":     "time_s,input,output\n1,\"2,3\n4,5,6\n",
		// A gzip file may have any number of members.
		"over the limit of 256 MiB": gzipped(t, `{"prompt":"a"}`+"\n") +
			strings.Repeat(gzipped(t, strings.Repeat("a", 1<<20)), 4000),
	} {
		if got := brief(t, content, importer.Options{SkipBadRows: true}); !strings.Contains(got, want) {
			t.Errorf("got %.200s, want %s", got, want)
		}
	}
}

func TestBurstGPT(t *testing.T) {
	rows := rowsOf(t, "Timestamp,Session ID,Elapsed time,Model,Request tokens,Response tokens,Total tokens,Log Type\n"+
		"5,s1,2.5,ChatGPT,472,18,490,Conversation log\n45,,1,GPT-4,1087,0,1087,API log\n")
	a, b := rows[0], rows[1]
	if a.Time.Sent != 5e9 || a.Time.End.Value != 2500*time.Millisecond ||
		a.Order.SessionHint != "s1" || !a.Succeeded() ||
		b.Order.SessionHint != "" || b.Reply.Outcome != traces.Failed {
		t.Errorf("got %+v", rows)
	}
}

func TestWhatALogSaysBesideItsLengths(t *testing.T) {
	for content, want := range map[string]string{
		"time_s,input,output,status\n1,1,2,429 Too Many Requests":                                      "1s 1 0 failed 0s",
		"time_s,input,output,status\n1,1,2,rate_limited":                                               "1s 1 0 failed 0s",
		"time_s,input_tokens,output,cache_read_input_tokens,cache_creation_input_tokens\n1,4,2,200,30": "1s 234 200  0s",
		`{"timestamp":1705151100,"input_length":1,"output_length":2}`:                                  "473653h5m0s 1 0  0s",
		`{"time_s":1,"status":500,"latency_ms":1200,"request":"{\"messages\":[]}","response":{"usage":{"prompt_tokens":9,"prompt_tokens_details":{"cached_tokens":8}}}}`: "1s 9 8 failed 1.2s",
		`{"messages":[],"usage":{"input_tokens":4,"cache_read_input_tokens":20}}`:                                                                                        "0s 24 20  0s",
		`{"model":"m","prompt":[10000,20000,30000]}`:                                                                                                                     "0s 3 0  0s",
	} {
		rows := rowsOf(t, content)
		row, usage := rows[0], rows[0].Reply.Usage
		got := fmt.Sprintf("%v %d %d %s %v", time.Duration(row.Time.Sent), usage.Input.Value,
			usage.Cached.Value, row.Reply.Outcome, row.Time.End.Value)
		if strings.TrimSpace(got) != want || usage.InputEstimated {
			t.Errorf("%s: got %q, want %q", content, got, want)
		}
	}
}

func TestBailianSessionsAndWideHashes(t *testing.T) {
	rows := rowsOf(t, `{"chat_id":7,"parent_chat_id":5,"timestamp":9.25,"input_length":20,"output_length":1,"hash_ids":[18446744073709551615,18446744073709551614]}
{"chat_id":5,"parent_chat_id":2,"timestamp":3,"input_length":1,"output_length":1,"hash_ids":[1]}
{"chat_id":2,"parent_chat_id":-1,"timestamp":0.1,"input_length":1,"output_length":1,"hash_ids":[1]}
{"chat_id":3,"parent_chat_id":-1,"timestamp":0.1,"input_length":1,"output_length":1,"hash_ids":[1]}`)
	last := rows[3]
	if last.Time.Sent != 9.25e9 || last.Order.Session != rows[0].ID ||
		rows[1].Order.Session != rows[1].ID || !slices.Equal(last.Order.DependsOn, []string{rows[2].ID}) ||
		last.Request.Prefix.BlockSize != 16 ||
		!slices.Equal(last.Request.Prefix.Hashes, []uint64{1<<64 - 1, 1<<64 - 2}) {
		t.Errorf("got %+v", rows)
	}
}

func TestWekaSubAgentsOnEitherClock(t *testing.T) {
	const session = `{"id":"w","block_size":64,"requests":[{"t":0,"type":"n","in":1,"api_time":2},
		{"t":10,"type":"subagent","agent_id":"a","requests":[{"t":%d,"type":"n","in":2},{"t":%d,"type":"n","in":3,"api_time":4}]},
		{"t":14,"type":"n","in":4},{"t":30,"type":"s","in":5}]}`
	for _, base := range []int{0, 10} {
		var got []string
		rows := rowsOf(t, fmt.Sprintf(session, base, base+3))
		for _, row := range rows {
			var after []int
			for _, id := range row.Order.DependsOn {
				after = append(after, slices.IndexFunc(rows, func(other traces.Row) bool { return other.ID == id }))
			}
			got = append(got, fmt.Sprint(row.Time.Sent/1e9, row.Order.Session, row.Order.Agent, after))
		}
		if want := "0w[] 10wa[0] 13wa[1] 14w[0] 30w[3 2]"; strings.Join(got, " ") != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRecordsWithText(t *testing.T) {
	for content, want := range map[string]string{
		`{"timestamp":1715126399,"session_id":"s","model":"m","user":"SECRET","messages":[]}`: `s /v1/chat/completions {"model":"m","messages":[]}`,
		`{"prompt":"p","output":"12345678"}`:                                                  ` /v1/chat/completions {"messages":[{"role":"user","content":"p"}],"stream":true,"max_tokens":2}`,
		`{"model":"m","prompt":"p"}`:                                                          ` /v1/completions {"model":"m","prompt":"p"}`,
		`{"custom_id":"c","url":"/v1/embeddings?key=SECRET","body":{"input":"p"}}`:            ` /v1/embeddings {"input":"p"}`,
		`[{"system":"s","tools":"[{\"name\":\"f\"}]","conversations":[{"from":"Human","value":"q"}]}]`: ` /v1/chat/completions ` +
			`{"tools":[{"type":"function","function":{"name":"f"}}],"messages":[{"role":"system","content":"s"},{"role":"user","content":"q"}],"stream":true}`,
		`{"log":{"entries":[{"request":{"method":"GET","url":"https://h/"}},{"startedDateTime":"2025-01-01T00:00:00Z","time":5,
			"request":{"method":"POST","url":"https://h/v1/messages?key=SECRET","headers":[{"name":"x-api-key","value":"SECRET"},{"name":"x-session-id","value":"s"}],
			"postData":{"text":"{\"metadata\":{\"user_id\":\"SECRET\"}}"}},"response":{"status":401,"content":{"text":"bad key SECRET"}}}]}}`: `s /v1/messages {}`,
	} {
		row := rowsOf(t, content)[0]
		got := fmt.Sprintf("%s %s %s", row.Order.SessionHint, row.Request.Path, row.Request.Body)
		if got != want || strings.Contains(fmt.Sprint(row), "SECRET") {
			t.Errorf("got %s in %+v, want %s", got, row, want)
		}
	}
}

func TestAFolderKeepsItsFilesApartAndSaysWhatItLeftOut(t *testing.T) {
	const line = `{"timestamp":%d,"input_length":9,"output_length":1,"hash_ids":[0]}`
	dir := t.TempDir()
	for name, content := range map[string]string{
		"a.jsonl":    fmt.Sprintf(line, 2),
		"a.jsonl.gz": gzipped(t, fmt.Sprintf(line, 2)),
		"b":          fmt.Sprintf(line, 1),
		"README.md":  "notes",
		".DS_Store":  "x",
	} {
		testenv.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	rows, warnings, err := read(dir, importer.Options{})
	testenv.Check(t, err)
	if len(rows) != 2 || rows[0].Time.Sent != 1e6 ||
		rows[0].Request.Prefix.Scope == rows[1].Request.Prefix.Scope || len(warnings) != 2 {
		t.Errorf("got %+v and %q", rows, warnings)
	}
}
