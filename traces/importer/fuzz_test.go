package importer_test

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces/importer"
)

// addStoredFiles seeds a fuzzer with the files of real tools, unpacked. It cuts those of many lines short.
func addStoredFiles(f *testing.F) {
	const seedBytes = 8 << 10
	testenv.Check(f, filepath.WalkDir(stored(""), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content := testenv.Read(f, path)
		if unpacked, err := gzip.NewReader(bytes.NewReader(content)); err == nil {
			content, err = io.ReadAll(unpacked)
			testenv.Check(f, err)
		}
		if end := bytes.IndexByte(content[min(len(content), seedBytes):], '\n'); end >= 0 {
			content = content[:seedBytes+end]
		}
		f.Add(content, true)
		return nil
	}))
}

func FuzzImport(f *testing.F) {
	for _, seed := range []string{
		"title\nTime;Input;Output;latency_ms;status\n1/2/24 3:04 pm +01:00;1.000;2;1,5;200\n\"x\"\"\";;\n",
		`{"chat_id":1,"parent_chat_id":1,"timestamp":1e3,"input_length":17,"output_length":1,"hash_ids":[1,-2]}`,
		`{"block_size":2,"requests":[{"t":1,"in":2,"hash_ids":[1]},{"t":2,"type":"subagent","requests":[{"t":0,"in":0,"api_time":1}]}]}`,
		`{"event":{"schema":"dynamo.x","event_type":"request_end","request":{"request_received_ms":5,"input_tokens":1,"replay":{"trace_block_size":1,"input_sequence_hashes":[1]}}}}`,
		`[{"tools":[{}],"conversations":[{"from":"human","value":"a"},{"from":"gpt","value":"b"}]}]`,
		`{"ts":1715126399,"messages":[],"usage":{"prompt_tokens":1}}` +
			"\n" + `{"ts":1715126399,"body":{"prompt":[1]}}`,
		`{"log":{"entries":[{"startedDateTime":"2025-01-01","request":{"method":"POST","url":"/api/chat"},"response":{"status":200,"content":{"encoding":"base64","text":"e30="}}}]}}`,
		`{"type":"GENERATION","startTime":"2026-01-01T00:00:00Z","input":[{"role":"user","parts":[{"type":"text"}]}],"usageDetails":{"input":1}}`,
		`{"start_time":"2026-01-01T00:00:00Z","response_code":200,"duration":1,"gen_ai.usage.input_tokens":1}`,
		`{"aggregated_metrics":{"num_concurrency":2},"individual_request_metrics":[{"ttft":1,"e2e_latency":2,"num_output_tokens":3}]}`,
		`[{"ttft_s":1,"end_to_end_latency_s":2,"number_input_tokens":3,"error_code":null}]`,
		`{"input_toks":1,"arrival_time":1760000000,"queued_ts":1,"scheduled_ts":2,"first_token_ts":3,"last_token_ts":4}`,
		`{"benchmarks":[{"requests":{"successful":[{"start_time":1,"request_args":"{'body': {'prompt': 'a\'', 'n': None}}"}]}}]}`,
	} {
		f.Add([]byte(seed), true)
	}
	f.Add(parquetOf(f, lengthsRow{Input: 1, Output: 1, Hashes: []int64{1}}), true)
	f.Add([]byte(traceLabRounds("a 640 0", "a 1280 640")), true)
	f.Add([]byte(otlp(otlpSpan("a", "b", 0, 1, "gen_ai.usage.input_tokens=1", "gen_ai.prompt.0.role=user"))), true)
	addStoredFiles(f)
	path := filepath.Join(f.TempDir(), "data")
	f.Fuzz(func(t *testing.T, content []byte, skip bool) {
		testenv.Check(t, os.WriteFile(path, content, 0o600))
		rows, _, err := read(path, importer.Options{SkipBadRows: skip})
		if err != nil && !strings.Contains(err.Error(), "data") {
			t.Fatalf("the error names no file: %v", err)
		}
		ids := map[string]bool{}
		for i, row := range rows {
			if ids[row.ID] || row.ID == "" || i > 0 && row.Time.Sent < rows[i-1].Time.Sent ||
				row.Reply.Usage.Input.Value < 0 {
				t.Fatalf("row %d of %+v", i, rows)
			}
			ids[row.ID] = true
		}
	})
}
