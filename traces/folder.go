package traces

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// The layout of a trace folder. A segment has the same name as the journal that
// it was sealed from, which is how a reader or a later writer knows that the
// journal is spent.
const (
	segmentSuffix = ".parquet"

	journalFolder = "journal"
	journalSuffix = ".journal"
	lockSuffix    = ".lock"

	manifestFolder = "manifests"
	manifestSuffix = ".json"

	metricsFolder = "metrics"
	metricsSuffix = ".jsonl"

	// profileFolder has a folder for each profiled round.
	profileFolder = "profiles"

	// unfinishedFolder has a trace folder for each writer that was set aside.
	unfinishedFolder = "unfinished"

	temporarySuffix = ".tmp"

	// Traces hold prompts.
	fileMode   = 0o600
	folderMode = 0o700
)

type folder string

func (f folder) segment(name string) string { return filepath.Join(string(f), name+segmentSuffix) }

func (f folder) journal(name string) string { return f.inJournalFolder(name + journalSuffix) }

func (f folder) lock(writer string) string { return f.inJournalFolder(writer + lockSuffix) }

func (f folder) inJournalFolder(file string) string {
	return filepath.Join(string(f), journalFolder, file)
}

func (f folder) manifest(writer string) string {
	return filepath.Join(string(f), manifestFolder, writer+manifestSuffix)
}

func (f folder) metrics(writer string) string {
	return filepath.Join(string(f), metricsFolder, writer+metricsSuffix)
}

func (f folder) profile(writer string) string {
	return filepath.Join(string(f), profileFolder, filepath.Base(writer))
}

// ProfileFolder is the place for a profile of what the writer records. It may not exist yet.
func (r *Recorder) ProfileFolder() string { return r.dir.profile(r.id) }

// ProfileFolder is where one of the trace's writers left its profile, if it did.
func (t *Trace) ProfileFolder(writer string) string { return t.dir.profile(writer) }

// Folder is the one that the trace was read from, or empty if it is anything else.
func (t *Trace) Folder() string { return string(t.dir) }

// names lists the files of a subfolder that have the suffix, sorted and without
// it. Hidden files, such as the "._" twins that macOS adds to copies, are left out.
func (f folder) names(subfolder, suffix string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(string(f), subfolder))
	if err != nil {
		return nil, ignoreMissing(err)
	}
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), suffix); ok && !entry.IsDir() && !strings.HasPrefix(name, ".") {
			names = append(names, name)
		}
	}
	return names, nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// writeAtomically makes path appear whole and durable, or not at all.
func writeAtomically(path, temporary string, write func(io.Writer) error) error {
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fileMode)
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(temporary))
	}
	return syncFolder(filepath.Dir(path))
}

// syncFolder makes the folder's list of files survive a power loss.
func syncFolder(path string) error {
	if runtime.GOOS == "windows" { // which cannot sync a folder
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
