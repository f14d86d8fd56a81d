package kineto_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/reprise/reprise/analyze/internal/gpu/kineto"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/testenv"
)

// tooSmallForAnEvent is a size of block in which nothing is parsed ahead, so that the stream reads every event itself.
const tooSmallForAnEvent = 32

// blockSizes run from less than an event to more than a whole trace.
var blockSizes = []int{61, 300, 4095, 4096, 4500, 5003, 7001, 1 << 16}

// awkwardEvents returns five events for each round, of which one is a kernel. Its args hold an object that looks like
// another kernel, and so does a name.
func awkwardEvents(rounds int) (events []string) {
	for i := range rounds {
		at := float64(100 + 10*i)
		args := fmt.Sprintf(`"args":{"inner":[%s,%s],"correlation":%d}`, aKernel, aKernel, i+1)
		events = append(events,
			event("cuda_runtime", "cudaLaunchKernel", at, 1, `"pid":9,"tid":9,`+args),
			event("kernel", "},"+aKernel+",{},{", at+2, 3, "\n\"pid\":0,\n"+args),
			fmt.Sprintf(`{"dur":2,"ts":%v,"tid":%d,"name":"aten::add","cat":"cpu_op","ph":"X"}`, at, i%3),
			fmt.Sprintf(`{"ph":"X","cat":"python_function","name":"C:\work\x.py(1): f","pid":9,"ts":%v,"dur":1}`, at),
			fmt.Sprintf(`{"ph":"X","cat":"python_function","name":"<a "}(%d)>","pid":9,"ts":%v,"dur":1}`, i, at),
		)
	}
	return events
}

func readInBlocks(t *testing.T, text string, size int) (*timeline.Timeline, error) {
	return kineto.ReadInBlocks(t.Context(), strings.NewReader(text), size)
}

func TestTheSizeOfBlocksChangesNothing(t *testing.T) {
	const rounds = 20
	lines := trace(awkwardEvents(rounds)...)
	want, err := readInBlocks(t, lines, tooSmallForAnEvent)
	testenv.Check(t, err)
	wantEqual(t, "kernels", len(want.GPUs[0].Ops), rounds)
	wantEqual(t, "calls", len(want.Calls), rounds)
	wantEqual(t, "frames", len(want.Frames.Spans), 3*rounds)
	for name, text := range map[string]string{
		"lines":                 lines,
		"one line":              strings.ReplaceAll(lines, "\n", ""),
		"indented":              strings.ReplaceAll(lines, "\n", "\r\n\t  "),
		"commas in front":       strings.ReplaceAll(lines, "},\n{", "}\n,{"),
		"gzip":                  gzipped(t, lines),
		"events in a member":    withMember(`"other":[`+strings.Repeat(aKernel+",", 80)+`1]`, awkwardEvents(rounds)...),
		"many braces in a text": withMember(`"other":"`+strings.Repeat("{", 300)+`"`, awkwardEvents(rounds)...),
	} {
		for _, size := range blockSizes {
			got, err := readInBlocks(t, text, size)
			testenv.Check(t, err)
			wantEqual(t, fmt.Sprint(name, " in blocks of ", size), got, want)
		}
	}
}

func TestDamageIsLocatedInAnyBlock(t *testing.T) {
	// Each round has seven lines, and the first event is on line 2.
	events := awkwardEvents(20)
	for text, want := range map[string]string{
		trace(append(events, `{"ph" "X"}`, aKernel)...):                "line 142: an event is not valid JSON",
		trace(append(events, `{"ph":"X","cat":"kernel"}`, aKernel)...): "line 142: an event of kernel has no time",
		strings.TrimSuffix(trace(events...), "\n]}") + ",":             "the trace is cut short",
	} {
		for _, size := range blockSizes {
			_, err := readInBlocks(t, text, size)
			if err == nil || !strings.HasPrefix(err.Error(), want) {
				t.Errorf("in blocks of %d: got %v, want %q", size, err, want)
			}
		}
	}
}

func TestEventsAreFoundWhereverABlockBegins(t *testing.T) {
	const text = `{x", "args": {"name": "inner"}}, {"name": "a"}, {"name": "b\q"}, {"name": "c"},
		{"name": "d", "args": {"name": "cut`
	wantEqual(t, "found", kineto.FoundIn(text), []string{"a", "c"})
}

func TestARealTraceReadsAlikeInBlocksOfAnySize(t *testing.T) {
	packed := testenv.Read(t, testenv.Data(t, "kineto/block_graph_h100.json.gz"))
	want, err := kineto.ReadInBlocks(t.Context(), bytes.NewReader(packed), tooSmallForAnEvent)
	testenv.Check(t, err)
	for _, size := range blockSizes[1:] {
		got, err := kineto.ReadInBlocks(t.Context(), bytes.NewReader(packed), size)
		testenv.Check(t, err)
		wantEqual(t, fmt.Sprint("in blocks of ", size), got, want)
	}
}

func FuzzParsingAheadChangesNothing(f *testing.F) {
	f.Add(trace(awkwardEvents(1)...), uint16(1000))
	f.Fuzz(func(t *testing.T, text string, size uint16) {
		want, wantErr := readInBlocks(t, text, len("{}")) // Not even that fits, with its comma.
		got, err := readInBlocks(t, text, int(size)+1)
		wantEqual(t, "error", fmt.Sprint(err), fmt.Sprint(wantErr))
		wantEqual(t, "timeline", got, want)
	})
}
