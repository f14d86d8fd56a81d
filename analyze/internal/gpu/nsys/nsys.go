package nsys

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
)

const (
	// activity begins the name of each table that CUPTI fills.
	activity = "CUPTI_ACTIVITY_KIND_"

	kernelsTable = activity + "KERNEL"
	callsTable   = activity + "RUNTIME"
	stringsTable = "StringIds"
	gpusTable    = "TARGET_INFO_GPU"
)

// reader builds a timeline from the tables of an export.
type reader struct {
	source
	*timeline.Timeline
	// shift is what `--ts-normalize` added to every time.
	shift int64
	// physical maps a process's own numbering of devices to the host's.
	physical map[device]int

	// kernelIDs and apiIDs hold the string ids of names. Until readStrings, operations and calls index these.
	kernelIDs, apiIDs stringIDs
	pending           pendingStrings
}

// read returns the timeline of an export, not yet linked.
func read(from source) (*timeline.Timeline, error) {
	if !slices.ContainsFunc([]string{stringsTable, gpusTable, kernelsTable, callsTable}, from.has) {
		return nil, errors.New("this database is not an Nsight Systems export; make one with: " + ExportCommand)
	}
	if !from.has(stringsTable) && (from.rows(kernelsTable) > 0 || from.has(callsTable)) {
		return nil, errors.New("the export lacks its table StringIds, which has the names; copy or export it again")
	}
	r := &reader{source: from, Timeline: timeline.New(), physical: map[device]int{}}
	if err := r.readMetadata(); err != nil {
		return nil, err
	}
	// The GPU's tables and the host's are the large ones, and they fill different fields.
	var large errgroup.Group
	large.Go(r.readOps)
	large.Go(func() error { return inTurn(r.readCalls, r.readRanges, r.readStalls, r.readStacks, r.readThreads) })
	if err := large.Wait(); err != nil {
		return nil, err
	}
	if err := inTurn(r.readStrings, r.describeGPUs, r.readWaits, r.readSends); err != nil {
		return nil, err
	}
	return r.Timeline, nil
}

// inTurn runs the stages until one fails.
func inTurn(stages ...func() error) error {
	for _, stage := range stages {
		if err := stage(); err != nil {
			return err
		}
	}
	return nil
}

// each visits the rows of a table, if the export has it. columns holds the names of columns, between spaces.
func (r *reader) each(table, columns string, visit func(*row)) error {
	if !r.has(table) {
		return nil
	}
	if err := r.scan(table, strings.Fields(columns), visit); err != nil {
		return fmt.Errorf("table %s: %w", table, err)
	}
	return nil
}

// These are the positions of the columns that eachTimed reads. The caller's own begin at afterTimes.
const (
	startColumn = iota
	endColumn
	afterTimes
)

// eachTimed is like each, but also reads the start and end of each row. It passes over a row without an end.
func (r *reader) eachTimed(table, columns string, visit func(timeline.Interval, *row)) error {
	return r.eachTimedUnless(table, columns, func(*row) bool { return false }, visit)
}

// eachTimedUnless is like eachTimed, but passes over the rows that skip accepts, whatever their times.
func (r *reader) eachTimedUnless(
	table, columns string, skip func(*row) bool, visit func(timeline.Interval, *row),
) error {
	valid := true
	err := r.each(table, "start end "+columns, func(found *row) {
		if !valid || !found.present[endColumn] || skip(found) {
			return
		}
		interval := timeline.Interval{Start: found.ints[startColumn] - r.shift, End: found.ints[endColumn] - r.shift}
		valid = interval.Valid()
		if valid {
			visit(interval, found)
		}
	})
	if err == nil && !valid {
		return fmt.Errorf(
			"table %s has a row that ends before it starts, or at an impossible time; export the profile again", table)
	}
	return err
}
