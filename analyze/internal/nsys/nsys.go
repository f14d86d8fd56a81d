// Package nsys reads Nsight Systems exports into a timeline.
//
// An export holds its owner's environment, so only the names of kernels, calls,
// GPUs and the profiled program are ever taken from it.
package nsys

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/reprise/reprise/analyze/internal/timeline"
)

const (
	activity = "CUPTI_ACTIVITY_KIND_"

	// backtraceClass marks the second row that a call gets when it has a backtrace.
	backtraceClass = 67
	pageableMemory = 0

	// maxTime leaves room to add and subtract times without overflow.
	maxTime = 1 << 62
)

// reader is an export on its way to becoming a timeline.
type reader struct {
	db *database
	timeline.Timeline
	// nameIndex maps the ids of the strings in use to Timeline.Names.
	nameIndex map[int64]int32
	// physical maps a process's own numbering of devices to the host's.
	physical map[device]int
	gpus     map[int]*timeline.GPU
	// badTimes is the first table with a row that cannot be true.
	badTimes string
}

type device struct{ pid, cudaID int64 }

// Read loads a SQLite export, which it does not change.
func Read(path string) (*timeline.Timeline, error) {
	db, err := openDatabase(path)
	if err != nil {
		return nil, err
	}
	r := &reader{db: db, nameIndex: map[int64]int32{}, physical: map[device]int{}, gpus: map[int]*timeline.GPU{}}
	if err := errors.Join(r.read(), db.conn.Close()); err != nil {
		return nil, err
	}
	r.Link()
	return new(r.Timeline), nil
}

func (r *reader) read() error {
	if !r.isExport() {
		return errors.New("this SQLite database is not an Nsight Systems export; make one with: " + exportAdvice)
	}
	for _, stage := range []func() error{r.readMetadata, r.readOps, r.readCalls, r.readOverhead, r.readNames, r.nameGPUs} {
		if err := stage(); err != nil {
			return err
		}
	}
	if r.badTimes != "" {
		return fmt.Errorf("table %s has a row that ends before it starts, or at an impossible time; export the profile again", r.badTimes)
	}
	return nil
}

func (r *reader) isExport() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(r.db.tables)), func(table string) bool {
		return table == "StringIds" || strings.HasPrefix(table, activity) || strings.HasPrefix(table, "TARGET_INFO_")
	})
}

func (r *reader) readMetadata() error {
	for _, table := range []string{"META_DATA_CAPTURE", "META_DATA_EXPORT"} {
		err := r.db.scan(table, []string{"name", "value"}, func(row *sqlite3.Stmt) {
			switch row.ColumnText(0) {
			case "PROCESS_0:COMMAND":
				command, _, _ := strings.Cut(row.ColumnText(1), " ")
				r.Program = command[strings.LastIndexAny(command, `/\`)+1:]
			case "REPRISE_SIMULATED":
				r.Simulated = true
			}
		})
		if err != nil {
			return err
		}
	}
	return r.db.scan("TARGET_INFO_CUDA_DEVICE", []string{"pid", "cudaId", "gpuId?"}, func(row *sqlite3.Stmt) {
		if row.ColumnType(2) != sqlite3.NULL {
			r.physical[device{row.ColumnInt64(0), row.ColumnInt64(1)}] = row.ColumnInt(2)
		}
	})
}

// interval reads the first two columns.
func (r *reader) interval(table string, row *sqlite3.Stmt) timeline.Interval {
	i := timeline.Interval{Start: row.ColumnInt64(0), End: row.ColumnInt64(1)}
	if r.badTimes == "" && (i.End < i.Start || i.Start <= -maxTime || i.End >= maxTime) {
		r.badTimes = table
	}
	return i
}

func (r *reader) name(id int64) int32 {
	index, ok := r.nameIndex[id]
	if !ok {
		index = int32(len(r.Names))
		r.nameIndex[id], r.Names = index, append(r.Names, fmt.Sprintf("(string %d is missing)", id))
	}
	return index
}

func (r *reader) readOps() error {
	common := []string{"start", "end", "deviceId", "streamId", "globalPid?", "correlationId?", "graphNodeId?"}
	isPageable := func(row *sqlite3.Stmt, column int) bool {
		return row.ColumnType(column) != sqlite3.NULL && row.ColumnInt(column) == pageableMemory
	}
	for _, source := range []struct {
		table   string
		kind    timeline.OpKind
		columns []string
	}{
		{activity + "KERNEL", timeline.Kernel, []string{"demangledName"}},
		{activity + "GRAPH_TRACE", timeline.Graph, nil},
		{activity + "MEMCPY", timeline.Copy, []string{"srcKind?", "dstKind?"}},
		{activity + "MEMSET", timeline.Memset, nil},
	} {
		err := r.db.scan(source.table, slices.Concat(common, source.columns), func(row *sqlite3.Stmt) {
			op := timeline.Op{
				Interval: r.interval(source.table, row), Kind: source.kind, Stream: uint32(row.ColumnInt64(3)),
				Process: timeline.Thread(row.ColumnInt64(4)).Process(), Correlation: uint32(row.ColumnInt64(5)),
				InGraph: row.ColumnInt64(6) != 0,
			}
			if op.Kind == timeline.Kernel {
				op.Name = r.name(row.ColumnInt64(len(common)))
			}
			op.Pageable = op.Kind == timeline.Copy && (isPageable(row, len(common)) || isPageable(row, len(common)+1))
			gpu := r.gpu(op.Process, row.ColumnInt64(2))
			gpu.Ops = append(gpu.Ops, op)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) gpu(process timeline.Process, cudaID int64) *timeline.GPU {
	id, ok := r.physical[device{int64(process & 0xFFFFFF), cudaID}]
	if !ok {
		id = int(cudaID)
	}
	if r.gpus[id] == nil {
		r.gpus[id] = &timeline.GPU{ID: id}
	}
	return r.gpus[id]
}

func (r *reader) readCalls() error {
	const table = activity + "RUNTIME"
	type callID struct {
		thread      timeline.Thread
		correlation uint32
	}
	backtraces := map[callID]timeline.Call{}
	err := r.db.scan(table, []string{"start", "end", "globalTid", "correlationId", "nameId", "returnValue?", "eventClass?"}, func(row *sqlite3.Stmt) {
		call := timeline.Call{
			Interval: r.interval(table, row), Thread: timeline.Thread(row.ColumnInt64(2)), Correlation: uint32(row.ColumnInt64(3)),
			Name: r.name(row.ColumnInt64(4)), Failed: row.ColumnInt64(5) != 0,
		}
		if row.ColumnInt(6) == backtraceClass {
			backtraces[callID{call.Thread, call.Correlation}] = call
		} else {
			r.Calls = append(r.Calls, call)
		}
	})
	for i := 0; i < len(r.Calls) && len(backtraces) > 0; i++ {
		delete(backtraces, callID{r.Calls[i].Thread, r.Calls[i].Correlation})
	}
	r.Calls = slices.AppendSeq(r.Calls, maps.Values(backtraces)) // those that have no twin
	return err
}

func (r *reader) readOverhead() error {
	const table = "PROFILER_OVERHEAD"
	r.Overhead = map[timeline.Thread][]timeline.Interval{}
	return r.db.scan(table, []string{"start", "end", "globalTid?"}, func(row *sqlite3.Stmt) {
		thread := timeline.Thread(row.ColumnInt64(2))
		r.Overhead[thread] = append(r.Overhead[thread], r.interval(table, row))
	})
}

func (r *reader) readNames() error {
	err := r.db.scan("StringIds", []string{"id", "value"}, func(row *sqlite3.Stmt) {
		if index, used := r.nameIndex[row.ColumnInt64(0)]; used {
			r.Names[index] = row.ColumnText(1)
		}
	})
	type api struct {
		name  int32
		class timeline.CallClass
	}
	apis := map[int32]api{}
	for i := range r.Calls {
		call := &r.Calls[i]
		known, ok := apis[call.Name]
		if !ok {
			name := timeline.APIName(r.Names[call.Name])
			known, r.Names = api{int32(len(r.Names)), timeline.ClassOf(name)}, append(r.Names, name)
			apis[call.Name] = known
		}
		call.Name, call.Class = known.name, known.class
	}
	return err
}

func (r *reader) nameGPUs() error {
	err := r.db.scan("TARGET_INFO_GPU", []string{"id", "name?"}, func(row *sqlite3.Stmt) {
		if gpu := r.gpus[row.ColumnInt(0)]; gpu != nil {
			gpu.Name = row.ColumnText(1)
		}
	})
	for _, gpu := range r.gpus {
		r.GPUs = append(r.GPUs, *gpu)
	}
	return err
}
