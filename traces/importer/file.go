package importer

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/describe"
	"github.com/reprise/reprise/traces"
)

// file is one file on its way to becoming a trace.
type file struct {
	Options
	batch *batch
	path  string
	// format is nil for the generic reader.
	format  *format
	isTable bool
	keys    keyCache
	numbers decimals
	// textPolicy makes the rows of the records that hold text.
	textPolicy *describe.Policy

	// parts has one part for a log, and one for each trial of a benchmark. Rows go to the current one.
	parts   []*part
	current *part
	rows    int
	clock   traces.Clock
	// complete, unless nil, finishes a row with what only the whole file tells.
	complete func(*traces.Row)
	// spans has the spans of a tracing tool's export, whether they are requests or not.
	spans []span
	texts textTally

	// Ids and hash scopes belong to the file, and must be the same wherever it lies and however it was saved. So they
	// start with the digest of its requests, for which marker stands until the last row is read. outcomes is a digest
	// of what became of those requests, which tells two logs of them apart.
	requests, outcomes hash.Hash
	marker             string
	scratch            []byte

	notes    []string
	badRows  int
	firstBad error
	// passedOver counts the records that are not requests, which passedOverKind names.
	passedOver     int
	passedOverKind string
}

// part is the rows of a log, or of one trial of a benchmark.
type part struct {
	builder traces.Builder
	// trial is nil for a log.
	trial *trial
	// trace is nil until the file is finished.
	trace *traces.Trace
}

func (b *batch) newFile(path string, options Options) *file {
	return &file{
		Options:    options,
		batch:      b,
		path:       path,
		keys:       keyCache{},
		numbers:    decimals{told: options.DecimalMark, usual: '.'},
		textPolicy: newTextPolicy(),
		requests:   sha256.New(),
		outcomes:   sha256.New(),
		marker:     "\x00" + rand.Text()[:4],
	}
}

// lineError is a fault in the record that starts at a line, or in that row of a Parquet file.
type lineError struct {
	path string
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("%s:%d: %v", e.path, e.line, e.err) }
func (e *lineError) Unwrap() error { return e.err }

// fatal marks a fault that skipping the row would not cure.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

func fatalf(format string, args ...any) error { return fatal{fmt.Errorf(format, args...)} }

// errNoRequests is the fault of a file that is sound, and has nothing to import.
var errNoRequests = errors.New("it holds no requests")

// read reads the whole file into its builders. After an error they are empty.
func (f *file) read() error {
	err := f.withContent(f.readAnyRecords, f.readTable)
	if err == nil && f.rows == 0 {
		err = f.explainNoRows()
	}
	if err == nil {
		return nil
	}
	if _, located := errors.AsType[*lineError](err); !located {
		err = fmt.Errorf("%s: %w", f.path, err)
	}
	return errors.Join(err, f.discard())
}

func (f *file) explainNoRows() error {
	switch {
	case f.firstBad != nil:
		return f.firstBad
	case f.passedOver > 0:
		return fmt.Errorf("%w to a model, only %s (%d)", errNoRequests, f.passedOverKind, f.passedOver)
	default:
		return errNoRequests
	}
}

// discard frees the file's rows.
func (f *file) discard() (err error) {
	for _, p := range f.parts {
		err = errors.Join(err, p.builder.Discard())
		if p.trace != nil {
			err = errors.Join(err, p.trace.Close())
		}
	}
	f.parts = nil
	return err
}

// check decides what a record's error means for the import. An error that has its line already ends it.
func (f *file) check(line int, err error) error {
	if err == nil {
		return nil
	}
	_, located := errors.AsType[*lineError](err)
	_, isFatal := errors.AsType[fatal](err)
	_, isDoubt := errors.AsType[*ambiguity](err)
	switch {
	case located:
		return err
	case isFatal || isDoubt:
		return &lineError{f.path, line, err}
	case !f.SkipBadRows:
		return &lineError{f.path, line, fmt.Errorf("%w (--skip-bad-rows leaves such rows out)", err)}
	}
	f.badRows++
	if f.firstBad == nil {
		f.firstBad = &lineError{filepath.Base(f.path), line, err}
	}
	return nil
}

// checkFatal is [file.check] for an error that no skipping cures.
func (f *file) checkFatal(line int, err error) error {
	if err == nil {
		return nil
	}
	return f.check(line, fatal{err})
}

// passOver counts a record that is no request. All those of a file are of one kind.
func (f *file) passOver(kind string) {
	f.passedOver++
	f.passedOverKind = kind
}

// note adds a warning to the trace, unless it has that one.
func (f *file) note(text string) {
	if !slices.Contains(f.notes, text) {
		f.notes = append(f.notes, text)
	}
}

// local returns a name that is unique to this file.
func (f *file) local(name string) string { return f.marker + name }

// nextID returns the id that add will give the next row, unless it has one.
func (f *file) nextID() string { return f.idOf(f.rows + 1) }

func (f *file) idOf(serial int) string { return f.local("-" + strconv.Itoa(serial)) }

var clockNames = map[traces.Clock]string{
	traces.NoClock:       "no time",
	traces.UTCClock:      "a date",
	traces.RelativeClock: "a relative time",
}

// add takes the next row.
func (f *file) add(row *traces.Row) error {
	if f.rows > 0 && row.Time.Clock != f.clock {
		return fmt.Errorf("this row has %s, but the first row has %s", clockNames[row.Time.Clock], clockNames[f.clock])
	}
	if err := checkNames(row); err != nil {
		return err
	}
	if usage := &row.Reply.Usage; usage.Input.Valid && !usage.InputEstimated && usage.Cached.Value > usage.Input.Value {
		return errors.New(
			"this row has more cached tokens than input tokens, but the input count must include the cached tokens")
	}
	if row.ID == "" {
		row.ID = f.nextID()
	}
	f.rows++
	f.clock = row.Time.Clock
	f.digest(row)
	if f.current == nil {
		f.current = &part{}
	}
	if !slices.Contains(f.parts, f.current) {
		if len(f.parts) == maxTrials {
			return fatal{errTooManyTrials}
		}
		f.parts = append(f.parts, f.current)
	}
	if err := f.current.builder.Add(row); err != nil {
		return fatal{err}
	}
	return nil
}

// addUnlessFailed adds a row, unless the object that it was read from has an error.
func (f *file) addUnlessFailed(o *object, row *traces.Row) error {
	if o.err() != nil {
		return o.err()
	}
	return f.add(row)
}

// digest adds a row to the file's digests. Stored runs are paired by ids, so what goes into that of the requests must
// stay as it is.
func (f *file) digest(row *traces.Row) {
	usage := &row.Reply.Usage
	names := row.Order.SessionHint + row.Request.Model + strings.TrimPrefix(row.Order.Session, f.marker)
	f.scratch = append(f.scratch[:0], names...)
	for _, n := range [...]int64{row.Time.Sent, usage.Input.Value, usage.Output.Value} {
		f.scratch = binary.AppendVarint(f.scratch, n)
	}
	for _, hash := range row.Request.Prefix.Hashes {
		f.scratch = binary.AppendUvarint(f.scratch, hash)
	}
	f.requests.Write(f.scratch)

	f.scratch = append(f.scratch[:0], string(row.Reply.Outcome)+row.Reply.FinishReason+row.Order.AgentHint...)
	for _, n := range [...]int64{
		int64(row.Reply.Status), int64(row.Time.FirstToken.Value), int64(row.Time.LastToken.Value),
		int64(row.Time.End.Value), int64(row.Order.Think.Value), int64(row.Reply.Engine.Queue.Value),
		usage.Cached.Value, usage.Reasoning.Value, row.Request.MaxTokens.Value,
	} {
		f.scratch = binary.AppendVarint(f.scratch, n)
	}
	f.outcomes.Write(f.scratch)
	f.outcomes.Write([]byte(row.Request.Path))
	f.outcomes.Write(row.Request.Body)
	f.outcomes.Write(row.Reply.Message)
}

// shortDigest returns the start of a digest, in letters and digits.
func shortDigest(sum []byte, length int) string {
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum)[:length])
}

// fingerprints returns what stands for the file's requests, and what stands for all that it says.
func (f *file) fingerprints() (ofRequests, ofAll string) {
	const length = 10
	all := sha256.Sum256(f.outcomes.Sum(f.requests.Sum(nil)))
	return shortDigest(f.requests.Sum(nil), length), shortDigest(all[:], length)
}

// finish gives each part its trace, in which the file's own names start with the fingerprint.
func (f *file) finish(fingerprint string) error {
	marker := f.marker
	complete := f.complete
	qualify := func(name *string) {
		if rest, isLocal := strings.CutPrefix(*name, marker); isLocal {
			*name = fingerprint + rest
		}
	}
	for _, p := range f.parts {
		trial := p.trial
		trace, err := p.builder.Finish(func(row *traces.Row) {
			if complete != nil {
				complete(row)
			}
			if trial != nil {
				trial.place(row)
			}
			qualify(&row.ID)
			qualify(&row.Order.Session)
			qualify(&row.Request.Prefix.Scope)
			for i := range row.Order.DependsOn {
				qualify(&row.Order.DependsOn[i])
			}
		})
		if err != nil {
			return errors.Join(fmt.Errorf("%s: %w", f.path, err), f.discard())
		}
		p.trace = trace
	}
	return nil
}

// warnings returns what the trace must say of the file.
func (f *file) warnings() []string {
	warnings := slices.Clone(f.notes)
	if f.badRows > 0 {
		warnings = append(warnings, fmt.Sprintf("bad rows left out: %d; the first: %v", f.badRows, f.firstBad))
	}
	return warnings
}
