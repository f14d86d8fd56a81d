package importer

import (
	"fmt"
	"strings"
)

// format is a kind of file that has marks of its own. What has no format's marks goes to the generic reader.
type format struct {
	// name is what messages call the format.
	name string
	// marks is given each of the first records of a file, until one has some format's marks. A record is a line, an
	// element of a top-level array, a whole document, or a row of a Parquet file or a table.
	marks func(record *object) bool
	// newReader returns the reader that then gets every record from the first. marked is the one that had the marks.
	newReader func(f *file, marked *object) (recordReader, error)

	// inTables is set if the format also comes as CSV.
	inTables bool
	// kind says how a folder that holds such files is read.
	kind formatKind
}

// formatKind is what wrote the files of a format.
type formatKind int

const (
	// plainLog is a file that stands by itself.
	plainLog formatKind = iota
	// agentLog lies in the folders of an agent program, among files that are no logs.
	agentLog
	// benchmark lies among the other files that a load tool writes.
	benchmark
)

// recordReader turns the records of one file into rows, which it gives to [file.add]. An error costs only the record
// if bad rows may be skipped, unless it is [fatal]. A record's memory is valid only during the call.
type recordReader interface {
	read(record *object) error
}

// finisher is a [recordReader] that has work left after the last record.
type finisher interface {
	finish() error
}

// formats has every format. Each is registered by its own file.
var formats []*format

func register(f *format) { formats = append(formats, f) }

// recognise returns the one format whose marks a record has, or nil if there is none.
func recognise(record *object, isTable bool) (*format, error) {
	var found *format
	var names []string
	for _, candidate := range formats {
		if (candidate.inTables || !isTable) && candidate.marks(record) {
			found = candidate
			names = append(names, candidate.name)
		}
	}
	if len(names) > 1 {
		return nil, fmt.Errorf("it matches more than one format: %s", strings.Join(names, " and "))
	}
	return found, nil
}
