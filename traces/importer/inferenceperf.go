package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/reprise/reprise/traces"
)

const inferencePerfName = "inference-perf"

func init() {
	register(&format{
		name: inferencePerfName,
		marks: func(o *object) bool {
			return o.lists("start_time", "end_time", "error") && (o.lists("info") || o.lists("computed_metrics"))
		},
		newReader: newInferencePerf,
		kind:      benchmark,
	})
	registerSummary(inferencePerfName, "its per_request_lifecycle_metrics.json", func(o *object) bool {
		return o.lists("load_summary", "successes", "failures")
	})
}

// inferencePerf reads inference-perf's report of each request. That holds all the stages of a run, and does not say
// which a request is of. They run one after the other, so the counts in their own reports tell.
type inferencePerf struct {
	*file
	stages []stage
}

type stage struct {
	// start is the first send of the stage, on the tool's monotonic clock.
	start time.Duration
	part  *part
}

func newInferencePerf(f *file, _ *object) (recordReader, error) {
	f.note("inference-perf's own report times only the chunks with content, " +
		"and counts output tokens with its own tokenizer; reprise uses the server's counts if the server sent them")
	var starts []time.Duration
	f.scan(func(request *object) {
		if start := request.stamp("start_time"); start.Valid {
			starts = append(starts, start.Value)
		}
	})
	slices.Sort(starts)

	r := &inferencePerf{file: f}
	var counted int64
	for number := 0; counted < int64(len(starts)) && number < maxTrials; number++ {
		load := f.sibling(fmt.Sprintf("stage_%d_lifecycle_metrics.json", number)).child("load_summary")
		if !load.has("count") {
			break
		}
		name := loadName(load.rate("requested_rate"), 0, 0)
		if concurrency := load.count("concurrency"); concurrency.Value > 0 {
			name = loadName(0, concurrency.Value, 0)
		}
		t := trial{load: name, scenario: fmt.Sprintf("stage %d", number)}
		r.stages = append(r.stages, stage{start: starts[counted], part: f.startTrial(inferencePerfName, t)})
		counted += load.count("count").Value
	}
	if counted != int64(len(starts)) || len(starts) == 0 {
		f.note("the stage reports are missing from the file's folder or do not match its requests, " +
			"so all stages are treated as one")
		starts = append(starts, 0)
		r.stages = []stage{{start: starts[0], part: f.startTrial(inferencePerfName, trial{})}}
	}
	return r, nil
}

func (r *inferencePerf) read(request *object) error {
	request.need("start_time")
	start := request.stamp("start_time").Value
	later := sort.Search(len(r.stages), func(i int) bool { return r.stages[i].start > start })
	s := r.stages[max(0, later-1)]
	r.current = s.part

	row := &traces.Row{Time: traces.Timing{Clock: traces.RelativeClock, Sent: int64(start - s.start)}}
	if end := request.stamp("end_time"); end.Value >= start {
		row.Time.End = traces.Some(end.Value - start)
	}
	if request.has("error") {
		setFailed(&row.Reply, statusOfPhrase(request.child("error").text("error_type")))
	} else {
		setOutcome(&row.Reply, traces.OK, 0)
		readInferencePerfInfo(request.child("info"), start, row)
	}
	var x exchange
	if body := request.child("request"); routeOfBody(body) != noRoute && routeOfBody(body) != doubtfulRoute {
		x = exchange{route: routeOfBody(body), body: body.raw}
	}
	if request.err() != nil {
		return request.err()
	}
	return r.addLogged(row, x)
}

// readInferencePerfInfo reads the counts and the token times, which newer versions nest more deeply.
func readInferencePerfInfo(info *object, start time.Duration, row *traces.Row) {
	response := info
	if info.has("response_metrics", "response_info") {
		response = info.child("response_metrics", "response_info")
	}
	row.Reply.Usage = orUsage(response.readUsage("server_usage"), traces.Usage{
		Input:  cmp.Or(info.child("request_metrics").child("text").count("input_tokens"), info.count("input_tokens")),
		Output: response.count("output_tokens"),
	})
	chunks := response.stamps("chunk_times")
	if len(chunks) == 0 { // The tokens of one chunk have the same time.
		chunks = slices.Compact(response.stamps("output_token_times"))
	}
	for i := range chunks {
		chunks[i] -= start
	}
	if len(chunks) > 0 && chunks[0] >= 0 && slices.IsSorted(chunks) {
		setChunks(row, chunks)
	} else if len(chunks) > 0 {
		info.fail(errors.New("its token times are out of order, or come before its start"))
	}
}
