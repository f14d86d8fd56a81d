package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/internal/layout"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
	"github.com/reprise/reprise/traces/importer"
)

// openRuns is [openLocalRuns] for paths that may be S3 addresses.
func (c *console) openRuns(ctx context.Context, paths []string, options importer.Options) ([]analyze.Run, error) {
	var localPaths []string
	for _, path := range paths {
		local, err := c.fetch(ctx, path, false)
		if err != nil {
			return nil, err
		}
		localPaths = append(localPaths, local)
	}
	runs, err := openLocalRuns(localPaths, options)
	if err != nil {
		return nil, err
	}
	for i := range runs {
		runs[i].Name = c.staging.Shown(runs[i].Name)
	}
	return runs, nil
}

// openLocalRuns opens each path as a run or, if it is a folder of runs, as those runs
// in the order in which they were made. A run is named after the end of its path,
// or all of it where that is ambiguous. The caller closes the traces.
func openLocalRuns(paths []string, options importer.Options) ([]analyze.Run, error) {
	var runs []analyze.Run
	for _, path := range paths {
		found, err := openRunsAt(path, options)
		runs = append(runs, found...)
		if err != nil {
			return nil, errors.Join(err, closeRuns(runs))
		}
	}
	shortenNames(runs)
	return runs, nil
}

// shortenNames names each run after the end of its path, unless another run's path ends alike.
func shortenNames(runs []analyze.Run) {
	uses := map[string]int{}
	for _, run := range runs {
		uses[shortName(run.Name)]++
	}
	for i, run := range runs {
		if uses[shortName(run.Name)] == 1 {
			runs[i].Name = shortName(run.Name)
		}
	}
}

func shortName(path string) string { return strings.TrimSuffix(filepath.Base(path), ".parquet") }

// openRunsAt opens the runs in a folder, or else the path itself. Even with an error, it returns what it opened.
func openRunsAt(path string, options importer.Options) ([]analyze.Run, error) {
	runs, err := openChildren(path)
	if len(runs) > 0 || err != nil {
		return runs, err
	}
	trace, err := importer.Open(path, options)
	if errors.Is(err, traces.ErrNoTrace) {
		runs, childErr := openBenchmarkFolders(path, options)
		if len(runs) > 0 || childErr != nil {
			return runs, childErr
		}
	}
	if err != nil {
		return nil, err
	}
	return []analyze.Run{{Name: filepath.Clean(path), Trace: trace}}, nil
}

// openBenchmarkFolders opens each subfolder as a run, for a folder that has other tools' results in several.
func openBenchmarkFolders(path string, options importer.Options) ([]analyze.Run, error) {
	entries, _ := os.ReadDir(path) // Whoever opened the path has reported the error.
	var runs []analyze.Run
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if !entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		found, err := openRunsAt(child, options)
		runs = append(runs, found...)
		if err != nil && !errors.Is(err, traces.ErrNoTrace) {
			return runs, err
		}
	}
	return runs, nil
}

// openChildren opens the runs in a folder, the oldest first. It finds none in a folder that is a trace itself.
func openChildren(path string) ([]analyze.Run, error) {
	entries, _ := os.ReadDir(path) // Whoever opens the path next reports the error.
	if slices.ContainsFunc(entries, isPartOfTrace) {
		return nil, nil
	}
	var runs []analyze.Run
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if !isFolder(child) {
			continue
		}
		trace, err := traces.Open(child)
		if errors.Is(err, traces.ErrNoTrace) {
			continue
		}
		if err != nil {
			return runs, err
		}
		runs = append(runs, analyze.Run{Name: child, Trace: trace})
	}
	slices.SortStableFunc(runs, func(a, b analyze.Run) int { return started(a).Compare(started(b)) })
	return runs, nil
}

func isPartOfTrace(entry os.DirEntry) bool {
	return filepath.Ext(entry.Name()) == layout.SegmentSuffix || entry.Name() == layout.Manifests
}

// isFolder reports whether a path is a folder, or a link to one.
func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// started returns when a run's first writer began, or the zero time if it has none.
func started(run analyze.Run) time.Time {
	manifests := run.Trace.Manifests()
	if len(manifests) == 0 {
		return time.Time{}
	}
	return manifests[0].Started
}

// holdsRuns reports whether a path is a trace of reprise's or a folder of runs, and so no profile.
func holdsRuns(path string) bool {
	if trace, err := traces.Open(path); err == nil {
		return trace.Close() == nil
	}
	children, _ := os.ReadDir(path) // Whoever opens the path next reports the error.
	return slices.ContainsFunc(children, func(child os.DirEntry) bool {
		_, err := os.Stat(filepath.Join(path, child.Name(), layout.Manifests))
		return err == nil || child.Name() == layout.Manifests
	})
}

// closeRuns closes the trace of every run.
func closeRuns(runs []analyze.Run) error {
	var err error
	for _, run := range runs {
		err = errors.Join(err, run.Trace.Close())
	}
	return err
}

// splitRivals makes a run of each trial, if there is only one run and all its trials are another tool's at one load.
// They are then there to be compared. The result needs no closing of its own.
func splitRivals(runs []analyze.Run) []analyze.Run {
	if len(runs) != 1 {
		return runs
	}
	all := runs[0].Trace.Trials()
	var rivals []analyze.Run
	for _, trial := range all {
		settings := trials.Settings(trial)
		if len(all) == 1 || settings.Tool == "" || settings.Load != trials.Settings(all[0]).Load {
			return runs
		}
		rivals = append(rivals, analyze.Run{Name: settings.Workload, Trace: trial})
	}
	return rivals
}
