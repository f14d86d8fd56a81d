package analyze_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

// jitteredRows returns streams of many lengths with ties, outliers and rows that do not count, and the gaps that do.
func jitteredRows() (rows []traces.Row, gaps []int64) {
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 600 {
		row := traces.Row{
			ID:    strconv.Itoa(i),
			Time:  traces.Timing{Clock: traces.UTCClock, Sent: int64(i) * int64(time.Second)},
			Order: traces.Order{Session: strconv.Itoa(i % 7)},
			Reply: traces.Reply{Outcome: traces.OK},
		}
		switch i % 20 {
		case 1:
			row.Reply.Outcome = traces.Failed
		case 2:
			row.Reply.Choices = 2
		case 3:
			row.Time.SlowClient = true
		case 4:
			row.Trial.Phase = traces.PhaseWarmup
		}
		counts := i%20 == 0 || i%20 > 4
		at := time.Duration(0)
		for chunk := range i % 90 {
			gap := 19*time.Millisecond + time.Duration(random.Int64N(2e6))
			switch {
			case chunk%3 == 0:
				gap = 20 * time.Millisecond
			case chunk == 88:
				gap = 1000 * time.Hour
			}
			at += gap
			row.Time.Chunks = append(row.Time.Chunks, at)
			if counts && chunk > 0 {
				gaps = append(gaps, int64(gap))
			}
		}
		rows = append(rows, row)
	}
	return rows, gaps
}

// bySorting describes values in the plainest way.
func bySorting(values []int64) analyze.Distribution {
	slices.Sort(values)
	count := len(values)
	var sum int64
	for _, value := range values {
		sum += value
	}
	at := func(percent int) int64 { return values[(count*percent+99)/100-1] }
	return analyze.Distribution{
		Count: count, Min: values[0], P50: at(50), P90: at(90), P99: at(99), Max: values[count-1],
		Mean: int64(math.Round(float64(sum) / float64(count))),
	}
}

func chunkGapsOf(t *testing.T, trace *traces.Trace) analyze.Distribution {
	t.Helper()
	summary, err := analyze.Summarize(trace, analyze.SummaryOptions{})
	testenv.Check(t, err)
	return *summary.ChunkGap
}

// openInFiles returns a trace that has its rows in several files, which are read at once.
func openInFiles(t *testing.T, rows []traces.Row) *traces.Trace {
	t.Helper()
	var parts []*traces.Trace
	for part := range slices.Chunk(rows, 130) {
		parts = append(parts, testenv.Open(t, testenv.Record(t, part...)))
	}
	return traces.Merge(parts...)
}

func TestChunkGapsOfSeveralFilesAreExact(t *testing.T) {
	rows, gaps := jitteredRows()
	expectFigure(t, "the gaps", chunkGapsOf(t, openInFiles(t, rows)), bySorting(gaps))
}

func TestEachRequestOfSeveralFilesIsExplainedByItsOwnChunks(t *testing.T) {
	rows, _ := jitteredRows()
	d, err := analyze.Profile(t.Context(), nil, analyze.ProfileOptions{Run: openInFiles(t, rows)})
	testenv.Check(t, err)
	rows = slices.DeleteFunc(rows, func(row traces.Row) bool {
		return !row.Succeeded() || row.Time.SlowClient || row.Trial.Phase != "" || len(row.Time.Chunks) == 0
	})
	if len(d.Requests) != len(rows) {
		t.Fatalf("got %d requests, want %d", len(d.Requests), len(rows))
	}
	for i, got := range d.Requests {
		chunks := rows[i].Time.Chunks
		if got.ID != rows[i].ID || got.Decode.Total != chunks[len(chunks)-1]-chunks[0] {
			t.Errorf("got %+v for row %s", got, rows[i].ID)
		}
	}
}

func TestChunkGapsOfFormat1AreExact(t *testing.T) {
	for _, folder := range []string{"trace", "journal", "run"} {
		path := testenv.Testdata("format1/" + folder)
		var gaps []int64
		for _, row := range testenv.Rows(t, path) {
			for i := 1; i < len(row.Time.Chunks) && !row.Time.Buffered(); i++ {
				gaps = append(gaps, int64(row.Time.Chunks[i]-row.Time.Chunks[i-1]))
			}
		}
		expectFigure(t, folder, chunkGapsOf(t, testenv.Open(t, path)), bySorting(gaps))
	}
}

// resave has DuckDB and Arrow write a trace again in their own ways, and prints DuckDB's percentiles of its gaps.
const resave = `
import duckdb, pyarrow as pa, pyarrow.parquet as pq, sys
source, out = sys.argv[1:]
duckdb.sql("set enable_progress_bar = false")
duckdb.sql(f"copy (from '{source}') to '{out}/duckdb.parquet'")
duckdb.sql(f"copy (from '{source}' order by id desc) to '{out}/duckdb-v2.parquet' (parquet_version v2)")
table = pq.read_table(source)
pq.write_table(table, f"{out}/dictionaries.parquet")
pq.write_table(table, f"{out}/small-groups.parquet", row_group_size=70, use_dictionary=False, compression="gzip")
pq.write_table(table, f"{out}/small-pages.parquet", data_page_size=200, write_batch_size=7,
               dictionary_pagesize_limit=1000, data_page_version="2.0")
holes = [[None] + chunks + [None] if chunks else None for chunks in table["chunk_ns"].to_pylist()]
table = table.set_column(table.column_names.index("chunk_ns"), "chunk_ns", pa.array(holes, pa.list_(pa.int64())))
pq.write_table(table, f"{out}/nulls.parquet", data_page_size=200, write_batch_size=7, use_dictionary=False)
print(duckdb.sql(f"""
    select quantile_disc(gap, [0.5, 0.9, 0.99]) from (
        select unnest(chunk_ns[2:]) - unnest(chunk_ns[:-2]) as gap from '{source}'
        where outcome = 'ok' and choices is null and not slow_client and phase is null)""").fetchall()[0][0])
`

func TestChunkGapsAreExactInFilesOfOtherWriters(t *testing.T) {
	python := testenv.Python(t, "duckdb, pyarrow")
	rows, gaps := jitteredRows()
	want := bySorting(gaps)
	segments, err := filepath.Glob(filepath.Join(testenv.Record(t, rows...), "*.parquet"))
	testenv.Check(t, err)
	out := t.TempDir()
	printed, err := exec.CommandContext(t.Context(), python, "-c", resave, segments[0], out).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, printed)
	}
	var byDuckDB [3]int64
	testenv.Check(t, json.Unmarshal(printed, &byDuckDB))
	expectFigure(t, "DuckDB's percentiles", byDuckDB, [3]int64{want.P50, want.P90, want.P99})

	for _, name := range []string{"duckdb", "duckdb-v2", "dictionaries", "small-groups", "small-pages", "nulls"} {
		path := filepath.Join(out, name+".parquet")
		expectFigure(t, name, chunkGapsOf(t, testenv.Open(t, path)), want)
		sameRow := func(a, b traces.Row) bool {
			return a.ID == b.ID && a.Order.Session == b.Order.Session && slices.Equal(a.Time.Chunks, b.Time.Chunks)
		}
		if !slices.EqualFunc(testenv.Rows(t, path), rows, sameRow) {
			t.Errorf("%s has other rows", name)
		}
	}
}
