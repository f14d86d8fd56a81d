package convert

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// request is a row that was sent some time after noon, with 10 tokens of input and 1 of output.
func request(id string, after time.Duration) traces.Row {
	return traces.Row{
		ID:    id,
		Time:  traces.Timing{Clock: traces.UTCClock, Sent: noon.Add(after).UnixNano()},
		Reply: traces.Reply{Usage: traces.Usage{Input: traces.Some[int64](10), Output: traces.Some[int64](1)}},
	}
}

func traceOf(t *testing.T, rows ...traces.Row) *traces.Trace {
	t.Helper()
	var builder traces.Builder
	for i := range rows {
		testenv.Check(t, builder.Add(&rows[i]))
	}
	trace, err := builder.Finish(nil)
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, trace.Close()) })
	return trace
}

// written returns the rows of the Parquet file that a conversion writes.
func written(t *testing.T, c *Conversion) []traces.Row {
	t.Helper()
	var file bytes.Buffer
	testenv.Check(t, c.WriteParquet(&file))
	return testenv.Rows(t, testenv.Write(t, "out.parquet", file.Bytes()))
}

func idsOf(rows []traces.Row) string {
	var ids []string
	for _, row := range rows {
		ids = append(ids, row.ID)
	}
	return strings.Join(ids, " ")
}

func wantNote(t *testing.T, c *Conversion, want string) {
	t.Helper()
	if !strings.Contains(strings.Join(c.Notes(), "\n"), want) {
		t.Errorf("got the notes %q, want %q", c.Notes(), want)
	}
}

func TestParseBound(t *testing.T) {
	for text, want := range map[string]Bound{
		"0":                         {},
		"10m":                       {After: 10 * time.Minute},
		"2d":                        {After: 48 * time.Hour},
		"2026-01-01T13:00:00+01:00": {At: noon},
		"2026-01-01 12:00":          {At: noon},
		"2026-01-01":                {At: noon.Add(-12 * time.Hour)},
	} {
		got, err := ParseBound(text)
		if err != nil || got.After != want.After || !got.At.Equal(want.At) {
			t.Errorf("%s: got %+v and %v, want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "10", "-1m", "01/02/2026"} {
		if got, err := ParseBound(text); err == nil {
			t.Errorf("%q was read as %+v", text, got)
		}
	}
}

// minutes has the rows 0 to 5, one a minute. They alternate between two models, and take turns among three sessions.
func minutes(t *testing.T) *traces.Trace {
	t.Helper()
	var rows []traces.Row
	for i := range 6 {
		row := request(fmt.Sprint(i), time.Duration(i)*time.Minute)
		row.Request.Model = fmt.Sprint("m", i%2)
		row.Order.Session = fmt.Sprint("s", i%3)
		rows = append(rows, row)
	}
	return traceOf(t, rows...)
}

func TestCuts(t *testing.T) {
	for _, test := range []struct {
		name    string
		options Options
		want    string
	}{
		{name: "no option", want: "0 1 2 3 4 5"},
		{name: "from is kept", options: Options{From: &Bound{After: 4 * time.Minute}}, want: "4 5"},
		{name: "to is left out", options: Options{To: &Bound{After: 2 * time.Minute}}, want: "0 1"},
		{
			name:    "dates",
			options: Options{From: &Bound{At: noon.Add(time.Minute)}, To: &Bound{At: noon.Add(3 * time.Minute)}},
			want:    "1 2",
		},
		{name: "a model", options: Options{Models: []string{"m1"}}, want: "1 3 5"},
		{name: "sessions", options: Options{Sessions: []string{"s0", "s2"}}, want: "0 2 3 5"},
		{name: "both", options: Options{Models: []string{"m1"}, Sessions: []string{"s0"}}, want: "3"},
	} {
		c := New(minutes(t), test.options)
		rows := written(t, c)
		read, total := c.Rows()
		if idsOf(rows) != test.want || read != 6 || total != 6 || c.Written != int64(len(rows)) || len(c.Notes()) > 0 {
			t.Errorf("%s: got %q, counted as %d of %d, with the notes %q; want %q of 6 and no note",
				test.name, idsOf(rows), c.Written, read, c.Notes(), test.want)
		}
	}
}

func TestANameThatMatchesNothingIsNoted(t *testing.T) {
	c := New(minutes(t), Options{Models: []string{"m0", "typo"}})
	written(t, c)
	want := []string{`no row that was kept has the model or session "typo"`}
	if !slices.Equal(c.Notes(), want) {
		t.Errorf("got %q, want %q", c.Notes(), want)
	}
}

func TestASampleKeepsWholeSessionsAndVariesWithItsSeed(t *testing.T) {
	const sessions, turns = 400, 2
	var rows []traces.Row
	for i := range sessions * turns {
		row := request(fmt.Sprint(i), time.Duration(i)*time.Second)
		row.Order.Session = fmt.Sprint("s", i%sessions)
		rows = append(rows, row)
	}
	trace := traceOf(t, rows...)
	c := New(trace, Options{Sample: 0.25, Seed: 1})
	sample := written(t, c)
	kept := map[string]bool{}
	for _, row := range sample {
		kept[row.Order.Session] = true
	}
	// A quarter of 400 is 100, with a standard deviation below 9.
	if len(sample) != turns*len(kept) || len(kept) < 73 || len(kept) > 127 {
		t.Errorf("got %d rows of %d sessions, want about 100 whole sessions", len(sample), len(kept))
	}
	wantNote(t, c, "a sample of 25% of the sessions")
	if idsOf(written(t, New(trace, Options{Sample: 0.25, Seed: 2}))) == idsOf(sample) {
		t.Error("another seed gave the same sample")
	}
}

func TestWhatCannotBeWrittenIsRefused(t *testing.T) {
	dated := request("dated", 0)
	relative := traces.Row{ID: "relative", Time: traces.Timing{Clock: traces.RelativeClock}}
	untimed := traces.Row{ID: "untimed", Time: traces.Timing{Clock: traces.NoClock}}
	for _, test := range []struct {
		inputs  []traces.Row
		options Options
		want    string
	}{
		{inputs: []traces.Row{dated, untimed}, want: "others have none"},
		{inputs: []traces.Row{dated, relative}, want: "--align"},
		{inputs: []traces.Row{untimed}, options: Options{To: &Bound{}}, want: "no times to cut by"},
		{inputs: []traces.Row{untimed}, options: Options{Spread: true}, want: "no times to cut by or to spread"},
		{inputs: []traces.Row{relative}, options: Options{From: &Bound{At: noon}}, want: "has no dates"},
		{inputs: []traces.Row{dated}, options: Options{Models: []string{"x"}}, want: "none of the 1 rows is left"},
	} {
		var parts []*traces.Trace
		for _, row := range test.inputs {
			parts = append(parts, traceOf(t, row))
		}
		err := New(traces.Merge(parts...), test.options).WriteParquet(io.Discard)
		if !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestOverlappingInputsLoseOnlyRepeatedIDs(t *testing.T) {
	first := traceOf(t, request("a-1", 0), request("a-2", time.Second))
	second := traceOf(t, request("b-1", 0), request("a-2", time.Second), request("b-2", time.Minute))
	c := New(traces.Merge(first, second), Options{Deduplicate: true})
	if got := idsOf(written(t, c)); got != "a-1 b-1 a-2 b-2" {
		t.Errorf("got %q, want each id once", got)
	}
	wantNote(t, c, "taken from the first: 1")
	wantNote(t, c, "all kept: 1;")
}

func TestTwoLogsOfTheSameRequestsAreBothKept(t *testing.T) {
	failed := request("a-1", 0)
	failed.Reply.Outcome = traces.Failed
	inputs := traces.Merge(traceOf(t, request("a-1", 0)), traceOf(t, failed), traceOf(t, failed))
	if got := idsOf(written(t, New(inputs, Options{Deduplicate: true}))); got != "a-1 a-1+" {
		t.Errorf("got %q, want each result once", got)
	}
}

func TestTextIsKeptUnlessItIsToBeRemoved(t *testing.T) {
	row := request("a", 0)
	row.Request.Dialect = traces.OpenAICompletions
	row.Request.Body = []byte(`{"prompt":"PLAIN"}`)
	trace := traceOf(t, row)
	kept := written(t, New(trace, Options{}))[0].Request.Body
	removed := written(t, New(trace, Options{RemoveText: new(link.PublicKey())}))[0].Request.Body
	if !bytes.Equal(kept, row.Request.Body) || removed != nil {
		t.Errorf("got %q and %q, want the body and then none", kept, removed)
	}
}

func TestSpreadRowsStayInOrderAndBeforeTheNextTick(t *testing.T) {
	const bunch = 20
	ticks := []time.Duration{0, time.Minute, 2 * time.Minute, time.Hour}
	var rows []traces.Row
	for i := range bunch * len(ticks) {
		rows = append(rows, request(fmt.Sprintf("%03d", i), ticks[i/bunch]))
	}
	for _, test := range []struct {
		tick time.Duration
		// widths has, for each bunch, the time over which it should be spread.
		widths []time.Duration
	}{
		{tick: 0, widths: []time.Duration{time.Minute, time.Minute, time.Minute, time.Minute}},
		{tick: time.Second, widths: []time.Duration{time.Second, time.Second, time.Second, time.Second}},
		{tick: time.Hour, widths: []time.Duration{time.Minute, time.Minute, 58 * time.Minute, time.Hour}},
	} {
		spread := written(t, New(traceOf(t, rows...), Options{Spread: true, Tick: test.tick}))
		if idsOf(spread) != idsOf(rows) {
			t.Fatalf("with the tick %v the order became %s", test.tick, idsOf(spread))
		}
		for i, row := range spread {
			delay := time.Duration(row.Time.Sent - rows[i].Time.Sent)
			width := test.widths[i/bunch]
			isLast := i%bunch == bunch-1
			if delay < 0 || delay >= width || isLast && delay < width/2 {
				t.Errorf("with the tick %v row %d moved by %v, want its bunch to fill %v", test.tick, i, delay, width)
			}
		}
	}
}

func TestDistinctTimesAreNotSpread(t *testing.T) {
	c := New(minutes(t), Options{Spread: true})
	for i, row := range written(t, c) {
		if row.Time.Sent != noon.Add(time.Duration(i)*time.Minute).UnixNano() {
			t.Errorf("row %d moved", i)
		}
	}
	wantNote(t, c, "no arrivals were spread")
}

// prompt is a row whose prompt has so many tokens, and a hash for each block of them.
func prompt(tokens, blockSize int64, hashes ...uint64) traces.Row {
	row := request(fmt.Sprint(tokens, hashes), 0)
	row.Reply.Usage.Input.Value = tokens
	row.Request.Prefix = traces.Prefix{Hashes: hashes, Unit: traces.Tokens, BlockSize: blockSize, Length: tokens}
	return row
}

func TestBlocksShareAnIDOnlyIfAllBeforeThemMatches(t *testing.T) {
	inBytes := func(hashes ...uint64) traces.Row {
		row := prompt(1024, 2048, hashes...)
		row.Request.Prefix.Unit = traces.Bytes
		row.Request.Prefix.Length = 4096
		return row
	}
	elsewhere := prompt(512, 512, 1)
	elsewhere.Request.Prefix.Scope = "another tenant"
	for _, test := range []struct {
		name          string
		first, second traces.Row
		want          string
	}{
		{name: "same size", first: prompt(1024, 512, 1, 2), second: prompt(1024, 512, 1, 3), want: "[0 1] [0 2]"},
		{name: "late match", first: prompt(1024, 512, 1, 2), second: prompt(1024, 512, 3, 2), want: "[0 1] [2 3]"},
		{
			name:   "finer",
			first:  prompt(1024, 256, 1, 2, 3, 4),
			second: prompt(1024, 256, 1, 2, 3, 5),
			want:   "[0 1] [0 2]",
		},
		{name: "coarser", first: prompt(1024, 1024, 1), second: prompt(1024, 1024, 1), want: "[0 1] [0 1]"},
		{name: "unhashed end", first: prompt(600, 512, 1), second: prompt(600, 512, 1), want: "[0 1] [0 2]"},
		{name: "no hashes", first: prompt(512, 0), second: prompt(512, 0), want: "[0] [1]"},
		{name: "another scope", first: prompt(512, 512, 1), second: elsewhere, want: "[0] [1]"},
		{name: "four bytes a token", first: inBytes(1, 2), second: inBytes(1, 3), want: "[0 1] [0 2]"},
	} {
		ids, err := newBlockIDs(traceOf(t, test.first))
		testenv.Check(t, err)
		first := ids.of(&test.first)
		second := ids.of(&test.second)
		if got := fmt.Sprint(first, second); got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func TestMooncakeSaysWhatItLoses(t *testing.T) {
	uncounted := request("uncounted", 0)
	uncounted.Reply.Usage = traces.Usage{}
	counted := request("counted", time.Second)
	counted.Order.Session = `"a"`
	counted.Simulated = true
	limited := request("limited", time.Second+1600*time.Microsecond)
	limited.Order.Session = "b"
	limited.Reply.Usage.Output = traces.Optional[int64]{}
	limited.Request.MaxTokens = traces.Some[int64](99)

	c := New(traceOf(t, uncounted, counted, limited), Options{})
	var got strings.Builder
	testenv.Check(t, c.WriteMooncake(&got))
	const want = `{"timestamp": 0, "input_length": 10, "output_length": 1, "hash_ids": [0], ` +
		`"session_id": "\"a\"", "simulated": true}` + "\n" +
		`{"timestamp": 2, "input_length": 10, "output_length": 99, "hash_ids": [1], "session_id": "b"}` + "\n"
	if got.String() != want || c.Written != 2 {
		t.Errorf("got %d rows:\n%swant 2:\n%s", c.Written, &got, want)
	}
	wantNote(t, c, "no token counts: 1")
	wantNote(t, c, "cannot mark: 1")

	err := New(traceOf(t, uncounted), Options{}).WriteMooncake(io.Discard)
	if !strings.Contains(fmt.Sprint(err), "none of the 1 rows has the token counts") {
		t.Errorf("got %v, want a refusal of a trace without counts", err)
	}
}
