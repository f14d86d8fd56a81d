package traces_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

func newRecorder(t *testing.T, dir string, options traces.RecorderOptions) *traces.Recorder {
	t.Helper()
	r, err := traces.NewRecorder(dir, traces.Manifest{Command: "capture"}, options)
	testenv.Check(t, err)
	t.Cleanup(func() { _ = r.Close(traces.Complete) }) // most tests have closed it
	return r
}

func rowAt(sent int) *traces.Row {
	return &traces.Row{
		ID: fmt.Sprint(sent), Time: traces.Timing{Clock: traces.UTCClock, Sent: int64(sent)},
		Order:   traces.Order{SessionHint: fmt.Sprint(sent % 3)},
		Request: traces.Request{Body: fmt.Appendf(nil, `{"n":%d}`, sent)},
	}
}

func glob(t *testing.T, dir, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	testenv.Check(t, err)
	return paths
}

// fill draws every field by reflection, so that a field without a column fails the round trip.
func fill(t *rapid.T, v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				fill(t, v.Field(i))
			}
		}
		if valid := v.FieldByName("Valid"); valid.IsValid() && !valid.Bool() {
			v.SetZero()
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			v.SetBytes(append([]byte(nil), strings.Repeat(rapid.String().Draw(t, "text"),
				rapid.SampledFrom([]int{1, 1, 1, 20000}).Draw(t, "times"))...))
			return
		}
		for i := range rapid.IntRange(0, 3).Draw(t, "length") {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			fill(t, v.Index(i))
		}
	case reflect.String:
		v.SetString(rapid.String().Draw(t, "string"))
	case reflect.Bool:
		v.SetBool(rapid.Bool().Draw(t, "bool"))
	case reflect.Uint8:
		v.SetUint(rapid.Uint64Range(1, 2).Draw(t, "clock"))
	case reflect.Uint64:
		v.SetUint(rapid.Uint64().Draw(t, "hash"))
	default:
		v.SetInt(rapid.Int64().Draw(t, "integer"))
	}
}

func TestRoundTrip(t *testing.T) {
	testenv.Property(t, func(rt *rapid.T) {
		dir := t.TempDir()
		r := newRecorder(t, dir, traces.RecorderOptions{})
		want := make([]traces.Row, rapid.IntRange(1, 4).Draw(rt, "rows"))
		for i := range want {
			fill(rt, reflect.ValueOf(&want[i]).Elem())
			want[i].ID, want[i].Time.Sent = want[i].ID+"-", want[i].Time.Sent/2
			testenv.Check(t, r.Append(&want[i]))
		}
		slices.SortStableFunc(want, func(a, b traces.Row) int { return int(a.Time.Sent - b.Time.Sent) })
		if got := testenv.Rows(t, dir); !reflect.DeepEqual(got, want) {
			rt.Fatalf("from the journal:\n got %+v\nwant %+v", got, want)
		}
		testenv.Check(t, r.Close(traces.Complete))
		if got := testenv.Rows(t, glob(t, dir, "*.parquet")[0]); !reflect.DeepEqual(got, want) {
			rt.Fatalf("from Parquet:\n got %+v\nwant %+v", got, want)
		}
		if got := testenv.Rows(t, build(t, want)); !reflect.DeepEqual(got, want) {
			rt.Fatalf("from a builder:\n got %+v\nwant %+v", got, want)
		}
	})
}

// build writes rows as one file, by way of a builder.
func build(t *testing.T, rows []traces.Row) string {
	t.Helper()
	var b traces.Builder
	for i := range rows {
		testenv.Check(t, b.Add(&rows[i]))
	}
	trace, err := b.Finish(nil)
	testenv.Check(t, err)
	var file bytes.Buffer
	testenv.Check(t, errors.Join(traces.Write(&file, trace.RowsWithText(), trace.Warnings), trace.Close()))
	return testenv.Write(t, "built.parquet", file.Bytes())
}

func TestRowsWithoutTimesKeepTheirOrderThroughDiskAndGroups(t *testing.T) {
	padding := bytes.Repeat([]byte("x"), 2000) // so that the builder spills
	rows := make([]traces.Row, 20_000)
	for i := range rows {
		rows[i] = *rowAt(i)
		rows[i].Time, rows[i].Reply.Message = traces.Timing{}, padding
	}
	if !reflect.DeepEqual(testenv.Rows(t, build(t, rows)), rows) {
		t.Error("the rows changed")
	}
}

func checkSequence(t *testing.T, rows []traces.Row, n int) {
	t.Helper()
	if len(rows) != n {
		t.Fatalf("got %d rows, want %d", len(rows), n)
	}
	for i, row := range rows {
		if want := rowAt(i); !reflect.DeepEqual(&row, want) {
			t.Fatalf("row %d is %+v", i, row)
		}
	}
}

func TestRowsComeInArrivalOrderAcrossWritersAndSegments(t *testing.T) {
	const n = 40_000 // enough for several row groups and batches of text
	dir := t.TempDir()
	writers := []*traces.Recorder{
		newRecorder(t, dir, traces.RecorderOptions{}),
		newRecorder(t, dir, traces.RecorderOptions{SegmentBytes: 400_000}),
	}
	for _, sent := range rand.New(rand.NewPCG(1, 1)).Perm(n) {
		testenv.Check(t, writers[sent%2].Append(rowAt(sent)))
	}
	checkSequence(t, testenv.Rows(t, dir), n) // while segments are being sealed
	for _, w := range writers {
		testenv.Check(t, w.Close(traces.Complete))
	}
	checkSequence(t, testenv.Rows(t, dir), n)

	trace := testenv.Open(t, dir)
	rows, span := trace.Extent()
	if rows != n || span != n-1 || len(trace.Warnings()) > 0 || len(glob(t, dir, "journal/*")) > 0 {
		t.Errorf("got %d rows over %d, warnings %q, leftovers %q",
			rows, span, trace.Warnings(), glob(t, dir, "journal/*"))
	}
	for row := range trace.Rows() {
		if row.Request.Body != nil {
			t.Fatal("a body was loaded unasked")
		}
	}
	testenv.Check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && path != dir && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestAGrowingHistoryIsStoredOnce(t *testing.T) {
	const sessions, turns = 8, 16
	random := rand.New(rand.NewPCG(1, 1))
	histories := make([][]byte, sessions)
	var rows []traces.Row
	unique := 0
	for i := range sessions * turns {
		history := &histories[i%sessions]
		for added := max(100_000-len(*history), 2000); added > 0; added -= 16 {
			*history = fmt.Appendf(*history, "%016x", random.Uint64())
			unique += 16
		}
		row := rowAt(i)
		row.Order = traces.Order{MessageHashes: []uint64{uint64(i % sessions)}}
		row.Request.Body = *history
		rows = append(rows, *row)
	}
	// Random hexadecimal packs to half its size at best.
	if stored := len(testenv.Read(t, glob(t, testenv.Record(t, rows...), "*.parquet")[0])); stored > unique*3/4 {
		t.Errorf("%d bytes of new text took %d", unique, stored)
	}
}

func writeParquet[T comparable](t *testing.T, row T, options ...parquet.WriterOption) string {
	t.Helper()
	var file bytes.Buffer
	testenv.Check(t, parquet.Write(&file, []T{row}, options...))
	return testenv.Write(t, "other.parquet", file.Bytes())
}

func TestColumnsAreReadByName(t *testing.T) {
	type rewritten struct {
		Novel   float64 `parquet:"added_later"`
		Outcome string  `parquet:"outcome"`
		Status  int32   `parquet:"status"`
		SentAt  int64   `parquet:"sent_at,timestamp(microsecond)"`
		ID      string  `parquet:"id"`
	}
	got := testenv.Rows(t, writeParquet(t, rewritten{1, "ok", 200, 5, "a"}))
	want := traces.Row{
		ID:    "a",
		Time:  traces.Timing{Clock: traces.UTCClock, Sent: 5000},
		Reply: traces.Reply{Status: 200, Outcome: traces.OK},
	}
	if !reflect.DeepEqual(got, []traces.Row{want}) {
		t.Errorf("got %+v", got)
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	type foreign struct {
		Name string `parquet:"name"`
	}
	type mistyped struct {
		ID      float64 `parquet:"id"`
		Outcome string  `parquet:"outcome"`
	}
	good := testenv.Read(t, glob(t, testenv.Record(t, *rowAt(1)), "*.parquet")[0])
	for want, path := range map[string]string{
		"does not exist":      filepath.Join(t.TempDir(), "missing"),
		"holds no trace":      t.TempDir(),
		"is empty":            testenv.Write(t, "f", nil),
		"cut short":           testenv.Write(t, "f", good[:len(good)/2]),
		"not a reprise trace": writeParquet(t, foreign{}),
		"column id has type":  writeParquet(t, mistyped{}),
		`format "2" is newer`: writeParquet(t, foreign{}, parquet.KeyValueMetadata("reprise.format_version", "2")),
	} {
		_, err := traces.Open(path)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want %q and the path", err, want)
		}
	}
}

func TestDamagedParquetNeverPanics(t *testing.T) {
	good := testenv.Read(t, glob(t, testenv.Record(t, *rowAt(0), *rowAt(1)), "*.parquet")[0])
	path := testenv.Write(t, "f", nil)
	random := rand.New(rand.NewPCG(1, 1))
	refused := 0
	for range 500 {
		damaged := bytes.Clone(good)
		damaged[random.IntN(len(damaged))] ^= 1 << random.IntN(8)
		testenv.Check(t, os.WriteFile(path, damaged, 0o600))
		trace, err := traces.Open(path)
		if err == nil {
			for _, rowErr := range trace.RowsWithText() {
				err = errors.Join(err, rowErr)
			}
			testenv.Check(t, trace.Close())
		}
		if err != nil {
			refused++
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func TestMetrics(t *testing.T) {
	const ms = time.Millisecond
	row := traces.Row{
		Time: traces.Timing{
			Due:        traces.Some(-ms),
			FirstToken: traces.Some(2000 * ms),
			Chunks:     []time.Duration{2000 * ms, 2400 * ms, 3000 * ms},
			End:        traces.Some(3001 * ms),
		},
		Reply: traces.Reply{Outcome: traces.OK, Usage: traces.Usage{
			Input: traces.Some[int64](1000), Cached: traces.Some[int64](600), Output: traces.Some[int64](101),
		}},
	}
	if row.TPOT().Value != 10*ms || row.Lateness().Value != ms ||
		row.PrefillSpeed().Value != 500 || row.UncachedPrefillSpeed().Value != 200 {
		t.Errorf("got %v %v %v %v", row.TPOT(), row.Lateness(), row.PrefillSpeed(), row.UncachedPrefillSpeed())
	}
	for slo, want := range map[traces.SLO]bool{
		{TTFT: 2000 * ms, TPOT: 10 * ms}: true,
		{TPOT: 9 * ms}:                   false,
		{EndToEnd: 3000 * ms}:            false,
	} {
		if slo.Met(&row) != want {
			t.Errorf("%+v: got %v", slo, !want)
		}
	}
	for name, change := range map[string]func(*traces.Row){
		"one token":     func(r *traces.Row) { r.Reply.Usage.Output.Value = 1 },
		"one chunk":     func(r *traces.Row) { r.Time.Chunks = r.Time.Chunks[:1] },
		"hidden tokens": func(r *traces.Row) { r.Reply.TokensHidden = true },
		"two choices":   func(r *traces.Row) { r.Reply.Choices = 2 },
	} {
		changed := row
		change(&changed)
		if changed.TPOT().Valid {
			t.Errorf("a reply with %s has a TPOT", name)
		}
	}
}

func TestEveryColumnIsDocumented(t *testing.T) {
	data := testenv.Read(t, glob(t, testenv.Record(t, *rowAt(0)), "*.parquet")[0])
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	testenv.Check(t, err)
	manual := string(testenv.Read(t, "../docs/trace-format.md"))
	for _, field := range file.Schema().Fields() {
		if !strings.Contains(manual, "`"+field.Name()+"`") {
			t.Errorf("docs/trace-format.md lacks %s", field.Name())
		}
	}
}
