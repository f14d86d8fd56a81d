package kineto

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/rawjson"
)

// readEvent reads the next event, and adds it to the timeline if it is a complete one, of phase X.
func (r *reader) readEvent() error {
	e, err := r.nextEvent()
	if err != nil {
		return err
	}
	if e.phase != nil {
		r.events++
	}
	switch string(e.phase.Unquoted()) {
	case "M":
		if r.Program == "" && e.name.String() == "process_name" {
			r.Program = gjson.GetBytes(e.args, "name").String()
		}
	case "X":
		if err := r.add(e); err != nil {
			return fmt.Errorf("line %d: %w", r.line, err)
		}
	}
	return r.ctx.Err()
}

func (r *reader) add(e *event) error {
	span := e.span
	category := r.categories.of(e.category, strings.ToLower)
	valid := e.timed && span.Valid()
	if valid && span.Start != 0 {
		r.first = min(r.first, span.Start)
	}
	r.startsAtZero = r.startsAtZero || valid && span.Start == 0
	kind, isOp := opKindOf(category)
	isCall := category == "cuda_runtime" || category == "cuda_driver" || category == "runtime"
	switch {
	case isOp && e.timed && (!valid || span == timeline.Interval{}):
		// CUPTI leaves one or both times 0 if it could not time an operation.
		r.Untimed++
	case isCall && e.timed && !valid:
		r.Untimed++
	case !valid && (isOp || isCall):
		return fmt.Errorf("an event of %s has no time", category)
	case !valid:
	case isOp:
		return r.addOp(e, kind, span)
	case isCall:
		r.noteCaller(e)
		r.calls.add(timeline.Call{
			Interval:    span,
			Thread:      r.thread(e),
			Correlation: uint32(integer(e.arg("correlation"))),
			Name:        r.callNames.of(e.name, r.indexAPI),
		})
	case category == "user_annotation":
		r.Ranges.Add(e.name.String(), r.thread(e), span)
	case category == "python_function":
		r.addFrame(e, r.functions.of(e.name, r.indexFunction))
	case category == "cpu_op":
		r.addOperator(e)
	case category == "overhead":
		r.stalls = append(r.stalls, stall{Interval: span, name: e.name.String(), rank: r.rank(e)})
	case category == "cuda_sync" && e.arg("wait_on_stream") != nil && strings.Contains(e.name.String(), "Wait"):
		correlation := uint32(integer(e.arg("correlation")))
		r.Waits = append(r.Waits, timeline.Wait{
			CallID:        timeline.CallID{Process: r.rank(e), Correlation: correlation},
			Stream:        uint32(integer(e.arg("stream"))),
			OnStream:      uint32(integer(e.arg("wait_on_stream"))),
			OnCorrelation: uint32(integer(e.arg("wait_on_cuda_event_record_corr_id"))),
		})
	}
	return nil
}

// indexAPI returns the index of a call's name.
func (r *reader) indexAPI(recorded string) int32 { return r.apis.Index(timeline.APIName(recorded)) }

// opKindOf returns the kind of a category of GPU work, which may have its older name. ok is false for any other.
func opKindOf(category string) (kind timeline.OpKind, ok bool) {
	switch category {
	case "kernel":
		return timeline.Kernel, true
	case "gpu_memcpy", "memcpy":
		return timeline.Copy, true
	case "gpu_memset", "memset":
		return timeline.Memset, true
	default:
		return 0, false
	}
}

var directions = map[string]timeline.Direction{
	"HtoD": timeline.ToDevice,
	"DtoH": timeline.ToHost,
	"DtoD": timeline.OnDevice,
	"PtoP": timeline.ToPeer,
}

func (r *reader) addOp(e *event, kind timeline.OpKind, span timeline.Interval) error {
	op := timeline.Op{Interval: span, Kind: kind, Name: timeline.None, Stream: uint32(integer(e.tid))}
	op.Process = r.rank(e)
	on := device{rank: op.Process, id: pidOf(e)}
	var collective string
	rawjson.ReadObject(e.args, func(key []byte, value rawjson.Value) {
		switch string(key) {
		case "Collective name":
			collective = value.String()
		case "device":
			on.id = integer(value)
		case "stream":
			op.Stream = uint32(integer(value))
		case "correlation":
			op.Correlation = uint32(integer(value))
		case "bytes":
			op.Size = integer(value)
		case "grid":
			op.Size = integer(firstElement(value))
		}
	})
	switch kind {
	case timeline.Kernel:
		op.Name = r.kernelNames.of(e.name, r.kernels.Index)
		if collective != "" {
			r.addKernelSize(e, collective, &op)
		}
	case timeline.Copy:
		name := e.name.String()
		way, _, _ := strings.Cut(strings.TrimPrefix(name, "Memcpy "), " ")
		op.Direction = cmp.Or(directions[way], timeline.Elsewhere)
		op.Pageable = strings.Contains(name, "Pageable")
	default:
	}
	if r.gpus[on] == nil {
		if len(r.gpus) == timeline.MaxGPUs {
			return fmt.Errorf("the trace names over %d GPUs", timeline.MaxGPUs)
		}
		r.gpus[on] = &pile[timeline.Op]{}
	}
	r.gpus[on].add(op)
	return nil
}
