package analyze

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/analyze/internal/nsys"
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
	if slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return filepath.Ext(entry.Name()) == ".parquet" || entry.Name() == "manifests"
	}) {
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

// TrialName is the workload and load of one of a run's [traces.Trace.Trials], or
// empty for any other trace.
func TrialName(trial *traces.Trace) string {
	if manifests := trial.Manifests(); len(manifests) > 0 && manifests[0].Settings.Load != "" {
		return manifests[0].Settings.Workload + " at " + manifests[0].Settings.Load
	}
	return ""
}

// trialRuns is what each run has of one workload at one load.
type trialRuns struct {
	name string
	runs []Run
}

// splitByTrial gives one nameless trial unless some run has several.
func splitByTrial(runs []Run) (trials []trialRuns) {
	if !slices.ContainsFunc(runs, func(run Run) bool { return len(run.Trace.Trials()) > 1 }) {
		return []trialRuns{{runs: runs}}
	}
	for _, run := range runs {
		for _, part := range run.Trace.Trials() {
			name := cmp.Or(TrialName(part), run.Name+" at load=1")
			i := slices.IndexFunc(trials, func(t trialRuns) bool { return t.name == name })
			if i < 0 {
				i, trials = len(trials), append(trials, trialRuns{name: name})
			}
			trials[i].runs = append(trials[i].runs, Run{Name: run.Name, Trace: part})
		}
	}
	// A search jumps between its loads.
	first := func(t trialRuns) (workload string, level float64) {
		if manifests := t.runs[0].Trace.Manifests(); len(manifests) > 0 {
			return manifests[0].Settings.Workload, (&Replay{Settings: manifests[0].Settings}).Level()
		}
		return "", 1
	}
	var workloads []string
	for _, trial := range trials {
		workload, _ := first(trial)
		workloads = append(workloads, workload)
	}
	slices.SortStableFunc(trials, func(a, b trialRuns) int {
		ownWorkload, ownLevel := first(a)
		workload, level := first(b)
		return cmp.Or(slices.Index(workloads, ownWorkload)-slices.Index(workloads, workload), cmp.Compare(ownLevel, level))
	})
	return trials
}

func started(run Run) time.Time {
	if manifests := run.Trace.Manifests(); len(manifests) > 0 {
		return manifests[0].Started
	}
	return time.Time{}
}

// IsRun reports whether a path is a trace of reprise's, or a folder of runs, and so no profile.
func IsRun(path string) bool {
	if nsys.IsFolder(path) {
		return false
	}
	if trace, err := traces.Open(path); err == nil {
		return trace.Close() == nil
	}
	children, _ := os.ReadDir(path) // whoever opens it next reports the error
	return slices.ContainsFunc(children, func(child os.DirEntry) bool {
		_, err := os.Stat(filepath.Join(path, child.Name(), "manifests"))
		return err == nil || child.Name() == "manifests"
	})
}
