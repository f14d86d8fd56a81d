package importer

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/reprise/reprise/traces"
)

// mostFilesListed is how many files a warning names.
const mostFilesListed = 3

// batch is the files that become one trace.
type batch struct {
	options Options
	// root is the folder from which messages name the files.
	root string
	// isOneFile is set if the user named a file, and not a folder.
	isOneFile bool

	// firstWith has the first file of each fingerprint, of either kind.
	firstWith map[string]string
	// logs gathers the rows of several logs, so that each can be closed when it has been read.
	logs    traces.Builder
	logRows int
	// trials has the parts that are benchmarks.
	trials []*part

	links linker
	texts textTally

	notes []string
	// passedOver counts the records that are no requests, by their kind.
	passedOver map[string]int
	// empty names the files that hold no requests, and consulted has the paths of those that told something of others.
	empty, consulted []string
}

func newBatch(root string, options Options) *batch {
	return &batch{options: options, root: root, firstWith: map[string]string{}, passedOver: map[string]int{}}
}

// nameOf returns what messages call a file.
func (b *batch) nameOf(path string) string {
	name, err := filepath.Rel(b.root, path)
	if err != nil {
		return path
	}
	return name
}

// read returns the trace of one or more files.
func (b *batch) read(paths []string) (*traces.Trace, error) {
	trace, err := b.readRows(paths)
	if err != nil {
		err = errors.Join(err, b.logs.Discard())
		for _, p := range b.trials {
			err = errors.Join(err, p.trace.Close())
		}
		return nil, err
	}
	for _, note := range slices.Concat(b.notes, b.texts.notes(), b.links.notes()) {
		trace.Note(note)
	}
	for _, kind := range slices.Sorted(maps.Keys(b.passedOver)) {
		trace.Note(fmt.Sprintf("%s left out: %d", kind, b.passedOver[kind]))
	}
	if len(b.empty) > 0 {
		trace.Note("files that hold no requests: " + listed(b.empty, mostFilesListed))
	}
	return trace, nil
}

func (b *batch) readRows(paths []string) (*traces.Trace, error) {
	var firstEmpty error
	for _, path := range paths {
		parts, err := b.readFile(path)
		switch {
		case errors.Is(err, errNoRequests):
			b.empty = append(b.empty, b.nameOf(path))
			if firstEmpty == nil {
				firstEmpty = err
			}
		case err != nil:
			return nil, err
		case len(parts) == 0:
		case parts[0].trial != nil:
			b.trials = append(b.trials, parts...)
		case len(paths) == 1:
			return b.links.link(parts[0].trace)
		default:
			if err := b.gather(parts[0].trace); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
		}
	}
	if len(b.trials) > 0 {
		return joinTrials(b.trials), nil
	}
	if b.logRows == 0 {
		return nil, firstEmpty
	}
	trace, err := b.logs.Finish(nil)
	if err != nil {
		return nil, err
	}
	return b.links.link(trace)
}

// gather moves the rows of one log among those of the others, and closes it.
func (b *batch) gather(log *traces.Trace) (err error) {
	defer func() { err = errors.Join(err, log.Close()) }()
	for row, err := range log.RowsWithText() {
		if err != nil {
			return err
		}
		if err := b.logs.Add(&row); err != nil {
			return err
		}
		b.logRows++
	}
	return nil
}

// readFile returns a file's finished parts. It returns none for a copy of an earlier file.
func (b *batch) readFile(path string) ([]*part, error) {
	if isOwnParquet(path) { // It lacks the usual ending, or the folder would have been opened as a trace.
		trace, err := traces.Open(path)
		if err != nil {
			return nil, err
		}
		b.notes = append(b.notes, trace.Warnings()...)
		return []*part{{trace: trace}}, nil
	}
	f, err := b.settle(path, b.options)
	if err != nil {
		return nil, err
	}
	name := b.nameOf(path)
	fingerprint, ofAll := f.fingerprints()
	if twin, seen := b.firstWith[ofAll]; seen {
		b.notes = append(b.notes, fmt.Sprintf("%s was left out, as it has the same rows as %s", name, twin))
		return nil, f.discard()
	}
	// The requests of a benchmark are known only by their lengths, which do not show that two are the same.
	if _, seen := b.firstWith[fingerprint]; seen || f.parts[0].trial != nil {
		fingerprint = ofAll
	}
	b.firstWith[fingerprint] = name
	b.firstWith[ofAll] = name

	for _, note := range f.warnings() {
		if !slices.Contains(b.notes, note) {
			b.notes = append(b.notes, note)
		}
	}
	if f.passedOver > 0 {
		b.passedOver[f.passedOverKind] += f.passedOver
	}
	b.links.spans.all = append(b.links.spans.all, f.spans...)
	b.texts.add(f.texts)
	err = f.finish(fingerprint)
	return f.parts, err
}

// ambiguity is a value that can be read in two ways.
type ambiguity struct {
	text     string
	readings func(Options) [2]Options
}

func (a *ambiguity) Error() string { return a.text }

// settle reads a file. It settles an ambiguous value by the rest of the file: if only one reading of it makes sense
// throughout, that is the one.
func (b *batch) settle(path string, options Options) (*file, error) {
	f := b.newFile(path, options)
	err := f.read()
	doubt, isDoubt := errors.AsType[*ambiguity](err)
	if !isDoubt {
		return f, err
	}
	var workable []*file
	var failures []error
	for _, reading := range doubt.readings(options) {
		reading.SkipBadRows = false
		attempt, failure := b.settle(path, reading)
		if failure == nil {
			workable = append(workable, attempt)
		} else {
			failures = append(failures, failure)
		}
	}
	switch {
	case len(workable) == 1:
		return workable[0], nil
	case len(failures) == 2 && failures[0].Error() == failures[1].Error() && !options.SkipBadRows:
		// Both readings fail alike, so the file has another fault.
		return nil, failures[0]
	}
	for _, attempt := range workable {
		err = errors.Join(err, attempt.discard())
	}
	return nil, err
}
