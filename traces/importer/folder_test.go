package importer_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
	"github.com/reprise/reprise/traces/importer"
)

// folderOf writes files, by their paths in a new folder.
func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		testenv.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		testenv.Check(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return dir
}

func TestLogsThatDifferOnlyInWhatHappenedAreAllRead(t *testing.T) {
	rows, _ := opened(t, folderOf(t, map[string]string{
		"a.csv": withColumns("status", "200"),
		"b.csv": withColumns("status", "500"),
		"c.csv": withColumns("status,latency_ms", "200,5"),
		"d.csv": withColumns("STATUS", "200"),
	}))
	if len(rows) != 3 || rows[0].ID == rows[1].ID || rows[0].ID == rows[2].ID || rows[1].ID == rows[2].ID {
		t.Errorf("got %+v, want three rows with ids of their own", rows)
	}
}

// Stored runs are paired by these ids, which the first release gave.
func TestIDsStayAsTheyWere(t *testing.T) {
	for content, want := range map[string]string{
		withColumns("status,session_id,model", "500,s,m"):                             "smpnpoyazp-1",
		`{"timestamp":5,"input_length":9,"output_length":2,"hash_ids":[7]}`:           "zfnjv4dyui-1",
		`{"prompt":"Hello","output":"Good day"}`:                                      "mc6rmt77ws-1",
		`{"conversations":[{"from":"human","value":"q"},{"from":"gpt","value":"a"}]}`: "3neh44555g-1",
	} {
		if got := rowsOf(t, content)[0].ID; got != want {
			t.Errorf("%s: got %s, want %s", content, got, want)
		}
	}
}

func TestSubfoldersAreReadOnlyWhereTheyHoldTheData(t *testing.T) {
	table := withColumns("model", "a")
	other := withColumns("model", "b")
	const reply = `{"type":"assistant","sessionId":"s","timestamp":"2026-01-01T00:00:00Z",` +
		`"message":{"id":"1","model":"c","usage":{"input_tokens":1}}}`
	for want, files := range map[string]map[string]string{
		"a":  {"log.csv": table, "old/log.csv": other},
		"ab": {"day=1/part.csv": table, "day=2/part.csv": other, "_SUCCESS": ""},
		"de": {"model=d/part.csv": withColumns("x", "1"), "model=e/part.csv": withColumns("x", "1")},
		"c":  {"history.jsonl": `{"prompt":"p"}`, "settings.json": "{}", "projects/p/s.jsonl": reply, "projects/p/t.jsonl": ""},
	} {
		rows, _ := opened(t, folderOf(t, files))
		got := ""
		for _, row := range rows {
			got += row.Request.Model
		}
		if got != want {
			t.Errorf("%v: got the models %s, want %s", files, got, want)
		}
	}
}

func TestAFolderOfRunsIsNoTrace(t *testing.T) {
	for _, dir := range []string{testenv.Testdata("inputs/sweep"), folderOf(t, map[string]string{
		"a/result.json": string(testenv.Read(t, stored("vllm/rate5.json.gz"))),
		"b/result.json": string(testenv.Read(t, stored("vllm/conc4.json.gz"))),
	})} {
		if _, err := importer.Open(dir, importer.Options{}); !errors.Is(err, traces.ErrNoTrace) {
			t.Errorf("got %v", err)
		}
	}
}

func TestASessionsFileSaysThatItsSubAgentsAreElsewhere(t *testing.T) {
	_, warnings := opened(t, stored("claude-code/projects/demo/11111111-1111-4111-8111-111111111111.jsonl"))
	if !strings.Contains(warnings, "give the folder") {
		t.Errorf("got %s", warnings)
	}
}
