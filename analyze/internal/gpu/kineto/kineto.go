// Package kineto reads the traces of the PyTorch profiler, CUDA or ROCm, into a timeline.
//
// The file is read in blocks, in which every core parses whatever looks like an event. One stream then goes through
// the blocks in order. It takes each event that was parsed ahead at just its position, and reads the others itself.
package kineto

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/rawjson"
)

// ErrNotATrace means that a file is not Chrome trace JSON.
var ErrNotATrace = errors.New("not a PyTorch profiler trace")

// Read reads a trace that is plain or gzipped. The timeline's times count from the first event.
func Read(ctx context.Context, file io.Reader) (*timeline.Timeline, error) {
	return readInBlocks(ctx, file, blockBytes)
}

// readInBlocks is [Read] with blocks of any size.
func readInBlocks(ctx context.Context, file io.Reader, size int) (*timeline.Timeline, error) {
	text, err := decode(file)
	if err != nil {
		return nil, err
	}
	ahead := readBlocks(text, size)
	defer ahead.stop()
	r := &reader{
		ctx:       ctx,
		stream:    stream{blocks: ahead, line: 1},
		Timeline:  timeline.New(),
		first:     timeline.MaxTime,
		gpus:      map[device]*pile[timeline.Op]{},
		threads:   map[threadKey]timeline.Thread{},
		rankOfPID: map[string]timeline.Process{},
		callers:   map[timeline.Thread]string{},
	}
	if err := r.read(); err != nil {
		return nil, err
	}
	r.Calls = r.calls.take()
	if err := r.checkRanks(); err != nil {
		return nil, err
	}
	r.finish()
	return r.Timeline, nil
}

// reader fills a timeline from a stream.
type reader struct {
	ctx context.Context
	stream
	*timeline.Timeline
	kernels, apis timeline.Names
	calls         pile[timeline.Call]
	frames        pile[timeline.Span]
	// gpus holds the operations of each GPU.
	gpus    map[device]*pile[timeline.Op]
	threads map[threadKey]timeline.Thread
	// lastThread is the thread that was last looked up, by lastKey.
	lastKey    threadKey
	lastThread timeline.Thread
	// ranks numbers the labels of the ranks, and rankOfPID holds that number for each pid that is a string.
	ranks     timeline.Names
	rankOfPID map[string]timeline.Process
	// callers holds the pid of each thread that calls CUDA.
	callers map[timeline.Thread]string
	stalls  []stall
	sources timeline.Names
	// categories holds each category in lower case.
	categories memo[string]
	// These hold the index that each recorded name has in the timeline.
	kernelNames, callNames, functions, operators memo[int32]
	// devices is the trace's deviceProperties.
	devices []rawjson.Object
	// events counts the events of every phase. A file with none is not a trace.
	events int
	// first is the earliest time so far, apart from 0.
	first int64
	// startsAtZero is set if some event is at 0.
	startsAtZero bool
}

func (r *reader) read() error {
	first, err := r.peek()
	switch {
	case err != nil:
	case first == '[':
		err = r.each(']', r.readEvent)
	case first == '{':
		err = r.each('}', r.member)
	}
	// Many a log begins with a bracket too.
	if r.events == 0 && (err == nil || first == '[') {
		return ErrNotATrace
	}
	if err != nil {
		return err
	}
	return r.checkEnd()
}

// checkEnd reads on to the end of the file, since only the end of a gzip stream shows damage inside it.
func (r *reader) checkEnd() error {
	_, err := r.peek()
	if err == nil {
		return fmt.Errorf("line %d: more follows the trace; give each trace a file", r.line)
	}
	if errors.Is(err, errCutShort) {
		return nil
	}
	return err
}

// member reads one member of the trace's outer object.
func (r *reader) member() error {
	key, err := r.next()
	if err != nil {
		return err
	}
	name := key.String()
	if c, _ := r.peek(); name == "traceEvents" && c == '[' {
		return r.each(']', r.readEvent)
	}
	value, err := r.next()
	switch name {
	case "baseTimeNanoseconds":
		base, _ := strconv.ParseUint(string(value), 10, 61) // older traces have none, and times from 1970
		r.Epoch = int64(base)
	case "deviceProperties":
		for device := range rawjson.Value(bytes.Clone(value)).Elements() {
			r.devices = append(r.devices, device.Object())
		}
	case "distributedInfo":
		r.readGroups(value)
	case "vllm_version":
		r.Version = value.String()
	case "with_stack":
		if string(value) != "0" && !value.IsFalse() {
			r.Notes = append(r.Notes, "Python stacks were traced, which slows the host a great deal: "+
				"its idle time and findings are inflated; profile with with_stack=False to price them")
		}
	}
	return err
}

// finish lists what was gathered, and makes the times count from the first event.
func (r *reader) finish() {
	r.Frames.Spans = r.frames.take()
	r.Kernels = r.kernels.List
	r.APIs = r.apis.List
	r.Sources = r.sources.List
	r.PyTorch = true
	r.Merged = len(r.ranks.List) > 1
	r.ListsGPUs = len(r.devices) > 0
	for _, on := range slices.SortedFunc(maps.Keys(r.gpus), compareDevices) {
		r.addGPU(timeline.GPU{ID: int(on.id), Ops: r.gpus[on].take()})
	}
	r.NumberGPUsApart()
	r.rebase()
	r.addStalls()
}

// addGPU adds a GPU with its properties. If the trace's clock began long ago, an operation at 0 has no time.
func (r *reader) addGPU(gpu timeline.GPU) {
	if r.first > int64(time.Hour) {
		recorded := len(gpu.Ops)
		gpu.Ops = slices.DeleteFunc(gpu.Ops, func(op timeline.Op) bool { return op.Start == 0 })
		r.Untimed += recorded - len(gpu.Ops)
	}
	// ROCm numbers a host's CPUs and GPUs together, but its GPUs are alike.
	for i, properties := range r.devices {
		listed, _ := properties.Get("id").Int()
		if listed != int64(gpu.ID) && i > 0 {
			continue
		}
		gpu.Name = cmp.Or(properties.Get("name").String(), gpu.Name)
		gpu.MemoryBytes, _ = properties.Get("totalGlobalMem").Int()
		if strings.HasPrefix(gpu.Name, "NVIDIA") || strings.HasPrefix(gpu.Name, "Tesla") {
			major, _ := properties.Get("computeMajor").Int()
			minor, _ := properties.Get("computeMinor").Int()
			gpu.Capability = int(10*major + minor)
		}
	}
	r.GPUs = append(r.GPUs, gpu)
}

// rebase makes the times count from the first event.
func (r *reader) rebase() {
	origin := r.first
	if origin == timeline.MaxTime || r.startsAtZero && origin <= int64(time.Hour) {
		origin = min(origin, 0)
	}
	r.Epoch += origin
	move := func(i *timeline.Interval) {
		i.Start -= origin
		i.End -= origin
	}
	for _, gpu := range r.GPUs {
		for i := range gpu.Ops {
			move(&gpu.Ops[i].Interval)
		}
	}
	for i := range r.Calls {
		move(&r.Calls[i].Interval)
	}
	allSpans := [][]timeline.Span{r.Ranges.Spans, r.Frames.Spans, r.Sizes.Products.Spans, r.Sizes.Messages.Spans}
	for _, spans := range allSpans {
		for i := range spans {
			move(&spans[i].Interval)
		}
	}
	for i := range r.stalls {
		move(&r.stalls[i].Interval)
	}
	for i := range r.Shapes {
		r.Shapes[i].At -= origin
	}
}
