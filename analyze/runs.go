package analyze

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/traces"
	"github.com/reprise/reprise/traces/importer"
)

// Run is a named trace to compare.
type Run struct {
	Name  string
	Trace *traces.Trace
}

// OpenRuns opens each path as a run or, if it is a folder of runs, as those runs
// in the order in which they were made. A run is named after the end of its path,
// or all of it where that is ambiguous. The caller closes the traces.
func OpenRuns(paths []string, options importer.Options) ([]Run, error) {
	var runs []Run
	for _, path := range paths {
		found, err := openRunsAt(path, options)
		if runs = append(runs, found...); err != nil {
			for _, run := range runs {
				err = errors.Join(err, run.Trace.Close())
			}
			return nil, err
		}
	}
	uses := map[string]int{}
	for _, run := range runs {
		uses[shortName(run.Name)]++
	}
	for i, run := range runs {
		if uses[shortName(run.Name)] == 1 {
			runs[i].Name = shortName(run.Name)
		}
	}
	return runs, nil
}

func shortName(path string) string { return strings.TrimSuffix(filepath.Base(path), ".parquet") }

// openRunsAt returns what it opened even with an error.
func openRunsAt(path string, options importer.Options) (runs []Run, err error) {
	if runs, err = openChildren(path); len(runs) > 0 || err != nil {
		return runs, err
	}
	trace, err := importer.Open(path, options)
	if err != nil {
		return nil, err
	}
	return []Run{{Name: filepath.Clean(path), Trace: trace}}, nil
}

// openChildren finds nothing unless path is a folder of runs, and no run itself.
func openChildren(path string) (runs []Run, err error) {
	entries, _ := os.ReadDir(path) // whoever opens it next reports the error
	if slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return filepath.Ext(entry.Name()) == ".parquet" }) {
		return nil, nil
	}
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if info, err := os.Stat(child); err != nil || !info.IsDir() {
			continue
		}
		if trace, err := traces.Open(child); err == nil {
			runs = append(runs, Run{Name: child, Trace: trace})
		} else if !errors.Is(err, traces.ErrNoTrace) {
			return runs, err
		}
	}
	slices.SortStableFunc(runs, func(a, b Run) int { return started(a).Compare(started(b)) })
	return runs, nil
}

func started(run Run) time.Time {
	if manifests := run.Trace.Manifests(); len(manifests) > 0 {
		return manifests[0].Started
	}
	return time.Time{}
}
