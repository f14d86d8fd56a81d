package traces

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// upkeepInterval is how often a recorder retries a failed seal, looks for dead
// writers and deletes what has expired.
const upkeepInterval = 5 * time.Second

func (r *Recorder) sealLoop() {
	upkeep := func() error { return errors.Join(r.sealOwn(), r.adoptDeadWriters(), r.expire(time.Now())) }
	r.report(upkeep())
	r.every(upkeepInterval, r.sealNow, upkeep)
}

func (r *Recorder) sealOwn() error {
	for {
		r.mu.Lock()
		waiting := r.sealable
		r.mu.Unlock()
		if len(waiting) == 0 {
			return nil
		}
		err := r.dir.seal(waiting[0].name)
		if _, statErr := os.Stat(r.dir.journal(waiting[0].name)); err != nil && errors.Is(statErr, fs.ErrNotExist) {
			r.rows.Add(-waiting[0].rows) // somebody has deleted it
			r.dropped.Add(waiting[0].rows)
		} else if err != nil {
			return err
		}
		r.mu.Lock()
		r.sealable = r.sealable[1:]
		r.mu.Unlock()
		// Room is made before more rows are let in.
		r.report(r.expire(time.Now()))
		r.unsealedBytes.Add(-waiting[0].size)
	}
}

// adoptDeadWriters seals what others left behind. It goes by journals as well as
// locks, since a copy of a folder may lack the empty lock files.
func (r *Recorder) adoptDeadWriters() error {
	writers, locksErr := r.dir.names(journalFolder, lockSuffix)
	journals, err := r.dir.names(journalFolder, journalSuffix)
	err = errors.Join(err, locksErr)
	for _, name := range journals {
		writers = append(writers, writerOf(name))
	}
	slices.Sort(writers)
	for _, writer := range slices.Compact(writers) {
		if writer != r.id {
			err = errors.Join(err, r.dir.adoptIfDead(writer))
		}
	}
	return err
}

// writerOf takes the serial number off the name of a journal or segment.
func writerOf(name string) string { return name[:max(0, strings.LastIndexByte(name, '-'))] }

func (f folder) adoptIfDead(writer string) error {
	// A writer makes its manifest after it takes its lock. Before that, its lock
	// being free says nothing.
	if _, err := os.Stat(f.manifest(writer)); err != nil && !f.hasJournals(writer) {
		return nil
	}
	lock := flock.New(f.lock(writer), flock.SetPermissions(fileMode))
	if dead, err := lock.TryLock(); !dead {
		return err
	}
	if err := f.adopt(writer); err != nil {
		return errors.Join(err, lock.Unlock())
	}
	return releaseLock(lock)
}

func (f folder) journalsOf(writer string) ([]string, error) {
	names, err := f.names(journalFolder, journalSuffix)
	return slices.DeleteFunc(names, func(name string) bool { return writerOf(name) != writer }), err
}

func (f folder) hasJournals(writer string) bool {
	names, _ := f.journalsOf(writer)
	return len(names) > 0
}

func (f folder) adopt(writer string) error {
	journals, err := f.journalsOf(writer)
	for _, name := range journals {
		err = errors.Join(err, f.seal(name))
	}
	if err != nil {
		return err
	}
	m, err := f.readManifest(writer)
	if err != nil || m.Status != Running {
		return ignoreMissing(err)
	}
	m.Status = Killed
	return f.writeManifest(m)
}

// seal turns a journal into a segment. It may be killed at any point and run
// again: the segment appears atomically, and only then is the journal removed.
func (f folder) seal(name string) error {
	if _, err := os.Stat(f.segment(name)); err != nil {
		if err := f.writeSegment(name); err != nil && !errors.Is(err, errNoRows) {
			return fmt.Errorf("sealing %s: %w", f.journal(name), err)
		}
	}
	return ignoreMissing(os.Remove(f.journal(name)))
}

var errNoRows = errors.New("the journal has no rows")

func (f folder) writeSegment(name string) (err error) {
	file, err := os.Open(f.journal(name))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	j := &journal{name: file.Name(), file: file, size: info.Size()}
	temporary := f.inJournalFolder(name + temporarySuffix)
	return writeAtomically(f.segment(name), temporary, func(w io.Writer) error {
		if err := j.writeParquet(w); err != nil {
			return err
		}
		// Retention goes by this time: that of the last row, however late the seal.
		return os.Chtimes(temporary, time.Time{}, info.ModTime())
	})
}

// writeParquet holds only a few records at a time.
func (j *journal) writeParquet(w io.Writer) error {
	out := newParquetWriter(w)
	rows := 0
	err := j.scan(func(group []journalEntry, sessionKeys []string) error {
		for _, i := range storageOrder(sessionKeys, func(i int) int64 { return group[i].sent }) {
			var r record
			if err := j.read(group[i], &r, func(*column) bool { return true }); err != nil {
				return err
			}
			if err := out.write(&r); err != nil {
				return err
			}
		}
		rows += len(group)
		return out.endGroup()
	})
	switch {
	case err != nil:
		return err
	case j.damaged > 0:
		out.file.SetKeyValueMetadata(damagedKey, strconv.FormatInt(j.damaged, 10))
	case rows == 0:
		return errNoRows
	}
	return out.close()
}
