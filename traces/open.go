package traces

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/layout"
)

// ErrNoTrace means that a folder exists but holds no trace of its own.
var ErrNoTrace = errors.New("the folder holds no trace (no .parquet file, journal or manifest)")

// Trace is a set of rows that can be read any number of times, and must be closed. One from [Open] is
// a snapshot: rows that are recorded later are not in it. The zero value has no rows.
type Trace struct {
	files []io.Closer
	notes []string
	// groups is in the order of their first send times.
	groups []rowGroup
	// parts is how many traces were merged into this one, or 0 if it is not a merge.
	parts     int
	manifests []Manifest
	// dir is the folder that was opened. It is empty for any other trace.
	dir layout.Folder
	// writers has the writer that stored each group. It is nil for a trace without manifests.
	writers map[rowGroup]string

	// unsealedRows counts the rows that are read from journals.
	unsealedRows int64
	// damagedBytes counts the bytes of journals that failed their checksum.
	damagedBytes int64
	// unreadManifests has an error for each manifest that could not be read.
	unreadManifests []error
}

// rowGroup is a run of rows that is small enough to sort in memory.
type rowGroup interface {
	extent() extent
	// load reads the wanted columns of every row. It is not for the text columns.
	load(wanted func(*column) bool) (table, error)
	// loadedBytes is about the memory that such a table takes.
	loadedBytes(wanted func(*column) bool) int64
	// loadText adds the text to the rows at the given positions.
	loadText(wanted map[int]*record) error
}

// extent is the number of some rows, and the first and last of their send times.
type extent struct{ rows, first, last int64 }

func (e *extent) add(other extent) {
	if e.rows == 0 {
		*e = other
	} else if other.rows > 0 {
		e.rows += other.rows
		e.first = min(e.first, other.first)
		e.last = max(e.last, other.last)
	}
}

// Extent returns the number of rows and the time from the first to the last,
// without reading them.
func (t *Trace) Extent() (rows int64, span time.Duration) {
	var all extent
	for _, group := range t.groups {
		all.add(group.extent())
	}
	return all.rows, time.Duration(all.last - all.first)
}

// Open reads the trace at path: a Parquet file, or a folder of them together
// with any journals that are not sealed yet. It changes nothing on disk.
func Open(path string) (*Trace, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := layout.Folder(path).CheckLocal(); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("%s: %w; check the path", path, fs.ErrNotExist)
	}
	if err != nil {
		return nil, err
	}
	t := &Trace{}
	if info.IsDir() {
		err = t.addFolder(layout.Folder(path))
	} else {
		err = t.addSegment(path)
	}
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	t.sortGroups()
	return t, nil
}

func (t *Trace) sortGroups() {
	slices.SortStableFunc(t.groups, func(a, b rowGroup) int {
		return cmp.Or(cmp.Compare(a.extent().first, b.extent().first), cmp.Compare(partOf(a), partOf(b)))
	})
}

// Close releases the trace's files.
func (t *Trace) Close() (err error) {
	for _, file := range t.files {
		err = errors.Join(err, file.Close())
	}
	t.files = nil
	return err
}

// Folder returns the path of the folder that the trace was read from. It is empty for a single file,
// and for a trace that was built or merged.
func (t *Trace) Folder() string { return string(t.dir) }

// Manifests returns the manifest of each writer, the earliest first.
func (t *Trace) Manifests() []Manifest { return slices.Clone(t.manifests) }

func (t *Trace) open(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err == nil {
		t.files = append(t.files, file)
	}
	return file, err
}

// addFolder adds a folder's segments, journals and manifests. It opens the journals before it lists
// the segments, so that one that is sealed meanwhile is seen at least once. If it is seen twice, the
// segment of the same name replaces it.
func (t *Trace) addFolder(dir layout.Folder) error {
	t.dir = dir
	t.writers = map[rowGroup]string{}
	journalNames, err := dir.Names(layout.Journals, layout.JournalSuffix)
	if err != nil {
		return err
	}
	journals := map[string]*os.File{}
	for _, name := range journalNames {
		file, err := t.open(dir.Journal(name))
		if layout.IgnoreMissing(err) != nil {
			return err
		}
		journals[name] = file
	}
	segments, err := dir.Names("", layout.SegmentSuffix)
	if err != nil {
		return err
	}
	for _, name := range segments {
		delete(journals, name)
		if err := t.addSegment(dir.Segment(name)); layout.IgnoreMissing(err) != nil { // missing: it has just expired
			return err
		}
		t.creditNewGroups(name)
	}
	for _, name := range journalNames {
		if file := journals[name]; file != nil {
			if err := t.addJournal(file); err != nil {
				return fmt.Errorf("%s: %w", file.Name(), err)
			}
			t.creditNewGroups(name)
		}
	}
	writers, err := dir.Names(layout.Manifests, layout.ManifestSuffix)
	if err != nil {
		return err
	}
	if len(journalNames)+len(segments)+len(writers) == 0 {
		return fmt.Errorf("%s: %w", dir, ErrNoTrace)
	}
	t.addManifests(dir, writers)
	return t.noteDamagedJournals(dir)
}

// noteDamagedJournals warns of the journals that were set aside because they cannot be read.
func (t *Trace) noteDamagedJournals(dir layout.Folder) error {
	names, err := dir.Names(layout.Journals, layout.DamagedSuffix)
	for _, name := range names {
		t.Note(fmt.Sprintf("the journal %s is damaged beyond repair: its rows are missing", name+layout.DamagedSuffix))
	}
	return err
}

// creditNewGroups notes the writer of the groups that were just added from the named segment or journal.
func (t *Trace) creditNewGroups(name string) {
	for _, group := range t.groups[len(t.writers):] {
		t.writers[group] = layout.WriterOf(name)
	}
}

func (t *Trace) addSegment(path string) error {
	file, err := t.open(path)
	if err != nil {
		return err
	}
	return t.addParquet(file)
}

func (t *Trace) addJournal(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	j := &journal{name: file.Name(), file: file, size: info.Size()}
	err = j.scan(func(entries []journalEntry, _ []string) error {
		t.groups = append(t.groups, newJournalGroup(*j, entries))
		t.unsealedRows += int64(len(entries))
		return nil
	})
	if errors.Is(err, errNoSchema) {
		t.damagedBytes += j.size
		return nil
	}
	t.damagedBytes += j.damaged
	return err
}

// addManifests reads the writers' manifests. A bad one becomes a warning, so that the rows stay readable.
func (t *Trace) addManifests(dir layout.Folder, writers []string) {
	for _, writer := range writers {
		if m, err := readManifest(dir, writer); err != nil {
			t.unreadManifests = append(t.unreadManifests, err)
		} else {
			t.manifests = append(t.manifests, m)
		}
	}
	slices.SortStableFunc(t.manifests, func(a, b Manifest) int { return a.Started.Compare(b.Started) })
}
