// Package importer opens any file that describes LLM requests as a trace.
//
// [Open] is the only entry point, and [Options] settles what a file leaves open. A file is unpacked, and cut into
// records: JSON objects, or the rows of a table or a Parquet file. The marks of a format in those choose its reader,
// which has a source file of its own. What has no marks goes to the generic reader. A batch then gathers the rows of
// all the files, and links those whose meaning depends on others.
//
// Nothing is guessed or dropped in silence: a doubtful value is an error that names its line and the option that
// settles it, and whatever is left out is stated in the trace's warnings.
package importer

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/reprise/reprise/internal/parquetfile"
	"github.com/reprise/reprise/traces"
)

// Options settles what a file does not say. The zero value detects everything.
type Options struct {
	// TimeColumn names the column of a table, or the key of a JSON record, that has the send time.
	// Empty finds it by its usual names, as for the next three. [NoColumn] says that there is none.
	TimeColumn string
	// InputColumn names the one that has the length of the prompt, in tokens.
	InputColumn string
	// OutputColumn names the one that has the length of the reply, in tokens.
	OutputColumn string
	// SessionColumn names the one that has the session.
	SessionColumn string
	// PromptColumn names the one that has the prompt's text, or several with commas between, which are joined.
	PromptColumn string
	// IgnoreColumn names a column or a key to leave out, or several with commas between. Without it, one that looks
	// like a time, a count, a status or a part of the prompt must be read.
	IgnoreColumn string
	// Route is the path, such as "/v1/embeddings", of request bodies that have no URL. Empty tells it by their fields.
	Route string
	// Encoding names the encoding of a file without a byte-order mark, such as "windows-1252". Empty means UTF-8.
	Encoding string
	// TimeUnit is what one unit of a numeric time is. Zero takes it from the format, the column's name
	// or the size of the numbers.
	TimeUnit time.Duration
	// DateOrder says how to read a date such as 01/02/2024. Empty takes the order that fits the whole file.
	DateOrder DateOrder
	// DecimalMark is '.' or ',', and says how to read a number such as 1,234. Zero takes the mark that
	// fits the whole file.
	DecimalMark byte
	// BlockSize is how many tokens a hash id of Mooncake's form stands for. Zero means the format's
	// own: 512 for Mooncake, and 16 for Bailian.
	BlockSize int64
	// SkipBadRows leaves bad rows out, with a warning. Without it, the first one is an error.
	SkipBadRows bool
}

// NoColumn is the value of [Options.TimeColumn] that says that a table has no times.
const NoColumn = "none"

// DateOrder is the order of day and month in a date such as 01/02/2024.
type DateOrder string

// The orders of a date.
const (
	DayFirst   DateOrder = "dmy" // 31/12/24
	MonthFirst DateOrder = "mdy" // 12/31/24
	YearFirst  DateOrder = "ymd" // 24/12/31
)

// Open reads a reprise trace, a file of another format, or a folder of such files, whose rows it merges. The results
// of a load tool become a run, with a trial for each load. The caller must close the trace.
func Open(path string, options Options) (*traces.Trace, error) {
	if _, err := encodingNamed(options.Encoding); err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return traces.Open(path) // It words the error.
	case info.IsDir():
		return openFolder(path, options)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s: not a regular file; save it to one first", path)
	case isOwnParquet(path):
		return traces.Open(path)
	default:
		b := newBatch(filepath.Dir(path), options)
		b.isOneFile = true
		return b.read([]string{path})
	}
}

// isOwnParquet reports whether a file is Parquet, and not known to hold some other table than a trace.
func isOwnParquet(path string) bool {
	content, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = content.Close() }() // It was only read.
	if !isParquet(content) {
		return false
	}
	trace, err := traces.Open(path)
	if err == nil {
		err = trace.Close()
	}
	return !errors.Is(err, parquetfile.ErrForeign)
}
