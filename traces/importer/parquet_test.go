package importer_test

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces/importer"
)

// writeWithPyArrow writes a data set and a warehouse's export in the ways that other programs do.
const writeWithPyArrow = `
import datetime, decimal, os, sys, pyarrow as pa, pyarrow.parquet as pq
os.chdir(sys.argv[1])
os.makedirs("set/data")
call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
pq.write_table(pa.Table.from_pylist([
    {"id": 1, "messages": [{"role": "user", "content": "q", "tool_calls": None},
                           {"role": "assistant", "content": None, "tool_calls": [call, call]}]},
    {"id": 2, "messages": [{"role": "user", "content": "r\n\"", "tool_calls": None}]},
]), "set/data/train.parquet", row_group_size=1)
at = datetime.datetime(2026, 1, 1, 0, 0, 1, 250000)
spark = {"use_deprecated_int96_timestamps": True}
for name, unit, options in [("ms", "ms", {}), ("us", "us", {"compression": "zstd"}), ("int96", "ns", spark)]:
    pq.write_table(pa.table({
        "id": ["a"], "outcome": ["failed"], "timestamp": pa.array([at], pa.timestamp(unit)),
        "prompt_tokens": pa.array([decimal.Decimal(1000)], pa.decimal128(38, 0)), "completion_tokens": pa.array([2.0]),
        "latency_ms": pa.array([decimal.Decimal("1.500")], pa.decimal128(9, 3)), "tpot_ms": pa.array([float("nan")]),
        "ttft_ms": pa.array([1250], pa.duration("us")),
        "hash_ids": pa.array([[2**64 - 1, 5]], pa.list_(pa.uint64())),
        "labels": pa.array([[("team", "x")]], pa.map_(pa.string(), pa.string())),
    }), name + ".parquet", **options)
`

func TestParquetFromOtherProgramsReadsAsJSONDoes(t *testing.T) {
	dir := t.TempDir()
	python := testenv.Python(t, "pyarrow")
	output, err := exec.CommandContext(t.Context(), python, "-c", writeWithPyArrow, dir).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, name := range []string{"ms", "us", "int96"} {
		rows, warnings := opened(t, filepath.Join(dir, name+".parquet"))
		checkOutlines(t, rows, "in 1000 out 2 cached - ttft 1.25ms end 1.5ms failed")
		if rows[0].Time.Sent != 1767225601_250_000_000 || rows[0].Request.Prefix.Hashes[0] != 1<<64-1 ||
			!strings.HasSuffix(warnings, "ignored id, labels.team") {
			t.Errorf("%s: got %+v and %s", name, rows[0], warnings)
		}
	}

	rows, _ := opened(t, filepath.Join(dir, "set"))
	const call = `{"id":"c","type":"function","function":{"name":"f","arguments":"{}"}}`
	if len(rows) != 2 || string(rows[0].Reply.Message) != `{"role":"assistant","tool_calls":[`+call+","+call+`]}` ||
		string(rows[1].Request.Body) != `{"messages":[{"role":"user","content":"r\n\""}]}` {
		t.Errorf("got %d rows, with %s and %s", len(rows), rows[0].Reply.Message, rows[1].Request.Body)
	}
}

func parquetOf[T any](tb testing.TB, rows ...T) []byte {
	tb.Helper()
	var file bytes.Buffer
	testenv.Check(tb, parquet.Write(&file, rows))
	return file.Bytes()
}

type lengthsRow struct {
	Input  int64   `parquet:"input_tokens"`
	Output int64   `parquet:"output_tokens"`
	Hashes []int64 `parquet:"hash_ids,list"`
}

func TestAFaultInAParquetFileNamesItsRow(t *testing.T) {
	good := lengthsRow{Input: 1, Output: 1}
	for want, second := range map[string]lengthsRow{
		`data:2: input_tokens: "-1" is not a count`: {Input: -1},
		"data:2: this row is too large":             {Hashes: make([]int64, 1<<22+1)},
	} {
		if got := brief(t, string(parquetOf(t, good, second)), importer.Options{}); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
