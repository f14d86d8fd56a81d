package traces_test

import (
	"bytes"
	"errors"
	"os"
	"reflect"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

// streamedRows returns rows with up to six chunks, of which some come in a burst.
func streamedRows(count int) []traces.Row {
	rows := make([]traces.Row, count)
	for i := range rows {
		row := &rows[i]
		row.ID = strconv.Itoa(i)
		row.Time = traces.Timing{Clock: traces.UTCClock, Sent: int64(i)}
		row.Order.Session = strconv.Itoa(i % 5)
		row.Request.Prefix.Hashes = []uint64{1, uint64(i)}
		row.Reply.Usage.Output = traces.Some[int64](10)
		for chunk := range i % 7 {
			row.Time.Chunks = append(row.Time.Chunks, time.Second+time.Duration(chunk*(i%3))*time.Millisecond)
		}
	}
	return rows
}

// openInterleaved deals rows out to three files and a builder, and returns their merge.
func openInterleaved(t *testing.T, rows []traces.Row) *traces.Trace {
	t.Helper()
	var hands [4][]traces.Row
	for i, row := range rows {
		hands[i%len(hands)] = append(hands[i%len(hands)], row)
	}
	var builder traces.Builder
	for _, row := range hands[0] {
		testenv.Check(t, builder.Add(&row))
	}
	built, err := builder.Finish(nil)
	testenv.Check(t, err)
	parts := []*traces.Trace{built}
	for _, hand := range hands[1:] {
		parts = append(parts, testenv.Open(t, testenv.Record(t, hand...)))
	}
	return traces.Merge(parts...)
}

var copyingScan = traces.Scan[[]time.Duration]{NewDigest: func() func(*traces.Row) []time.Duration {
	return func(row *traces.Row) []time.Duration { return slices.Clone(row.Time.Chunks) }
}}

func TestAScanGivesEachRowItsMetricsAndItsDigest(t *testing.T) {
	rows := streamedRows(100)
	read := 0
	for scanned, err := range copyingScan.Rows(openInterleaved(t, rows)) {
		testenv.Check(t, err)
		got, want := scanned.Row, &rows[read]
		if got.ID != want.ID || !reflect.DeepEqual(got.Request, want.Request) || got.Time.Chunks != nil {
			t.Fatalf("got %+v, want %+v without its chunks", got, want)
		}
		if !slices.Equal(scanned.Digest, want.Time.Chunks) {
			t.Errorf("row %s has the digest %v, want %v", got.ID, scanned.Digest, want.Time.Chunks)
		}
		if got.TPOT() != want.TPOT() || got.Time.Buffered() != want.Time.Buffered() ||
			got.Time.Stream().Chunks != len(want.Time.Chunks) {
			t.Errorf("row %s has a TPOT of %v and the stream %+v", got.ID, got.TPOT(), got.Time.Stream())
		}
		read++
	}
	if read != len(rows) {
		t.Errorf("got %d rows, want %d", read, len(rows))
	}
}

func TestAScanThatStopsLeavesNoDigestRunning(t *testing.T) {
	var digested atomic.Int64
	var counts []*int
	scan := traces.Scan[int]{WithoutLists: true, NewDigest: func() func(*traces.Row) int {
		count := new(int)
		counts = append(counts, count)
		return func(*traces.Row) int {
			*count++
			return int(digested.Add(1))
		}
	}}
	trace := testenv.Open(t, testenv.Record(t, streamedRows(20)...))
	later := testenv.Open(t, testenv.Record(t, streamedRows(50)[20:]...))
	for scanned, err := range scan.Rows(traces.Merge(trace, later)) {
		testenv.Check(t, err)
		if scanned.Row.Request.Prefix.Hashes != nil {
			t.Error("the row has its hashes")
		}
		break
	}
	// The second file was read ahead. The race detector sees if that still goes on.
	total := 0
	for _, count := range counts {
		total += *count
	}
	if total != 50 {
		t.Errorf("%d rows were digested, want 50", total)
	}
}

func TestAScanOfAClosedTraceFails(t *testing.T) {
	trace, err := traces.Open(testenv.Record(t, streamedRows(20)...))
	testenv.Check(t, err)
	testenv.Check(t, trace.Close())
	var last error
	for _, err := range copyingScan.Rows(trace) {
		last = err
	}
	for _, err := range []error{last, copyingScan.Digest(trace)} {
		if !errors.Is(err, os.ErrClosed) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAFileWithoutRowsScansToNothing(t *testing.T) {
	var file bytes.Buffer
	testenv.Check(t, traces.Write(&file, func(func(traces.Row, error) bool) {}, nil))
	for scanned, err := range copyingScan.Rows(testenv.Open(t, testenv.Write(t, "empty.parquet", file.Bytes()))) {
		t.Errorf("got %+v, %v", scanned, err)
	}
}
