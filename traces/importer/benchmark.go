package importer

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// benchmarkWorkload names the workload of a load tool's trials, unless two of them have the same load.
const benchmarkWorkload = "benchmark"

// trial is one load of a benchmark.
type trial struct {
	// load is such as "rate=5". It is empty if the files do not say.
	load   string
	engine traces.Engine
	// duration is what the tool says. It is needed only if the requests have no send times.
	duration time.Duration
	// scenario is the tool's own name for the workload, or empty.
	scenario string

	// These are set by [file.startTrial], and workload by [joinTrials].
	tool, path, workload string
}

// startTrial makes the rows that follow those of a new trial, and returns the part that takes them.
func (f *file) startTrial(tool string, t trial) *part {
	t.tool = tool
	t.path = f.path
	t.load = cmp.Or(t.load, trials.UnknownLoad)
	t.engine.Model = asName(t.engine.Model)
	f.outcomes.Write([]byte(t.load + t.scenario + t.engine.Model))
	f.current = &part{trial: &t}
	return f.current
}

// place makes a row one of the trial's.
func (t *trial) place(row *traces.Row) {
	row.Trial.Tool = t.tool
	row.Trial.Workload = t.workload
	row.Trial.Load = t.load
	row.Trial.Round = traces.Some[int64](1)
	row.Trial.Phase = cmp.Or(row.Trial.Phase, traces.PhaseMeasured)
	row.Request.Model = cmp.Or(row.Request.Model, t.engine.Model)
}

// loadName names a load by its rate, a second, and its limit on the requests in flight. Each is 0 if there is none.
// With neither, all the requests were sent at once.
func loadName(rate float64, concurrency, requests int64) string {
	var parts []string
	if rate > 0 {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(rate, 'g', 3, 64), 64) // It was just written.
		parts = append(parts, "rate="+strconv.FormatFloat(rounded, 'f', -1, 64))
	}
	if concurrency > 0 {
		parts = append(parts, fmt.Sprintf("concurrency=%d", concurrency))
	}
	if len(parts) == 0 && requests > 0 {
		return fmt.Sprintf("burst=%d", requests)
	}
	return strings.Join(parts, ",")
}

// rate returns the requests a second under a key. It is 0 for "inf", and for anything else that is no such number.
func (o *object) rate(names ...string) float64 {
	const highest = 1e9
	rate, err := strconv.ParseFloat(o.text(names...), 64)
	if err != nil || !(rate > 0 && rate < highest) {
		return 0
	}
	return rate
}

// limit returns a count from an engine's settings, or nil if it is not a positive number.
func (o *object) limit(names ...string) *int64 {
	n, ok := o.get(names...).Int()
	if !ok || n <= 0 {
		return nil
	}
	return &n
}

// sibling returns the first record of a file that a tool wrote beside this one. It has no members if there is none.
func (f *file) sibling(name string) *object {
	found := f.newObject(nil)
	path := filepath.Join(filepath.Dir(f.path), name)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return found
	}
	f.batch.consulted = append(f.batch.consulted, path)
	other := f.batch.newFile(path, f.Options)
	readFirst := func(source recordSource) error {
		record, _, err := source.next()
		if err == nil {
			record, _, err = checkRecord(record)
			found = f.newObject(record)
		}
		return err
	}
	if err := other.withContent(readFirst, func(*text) error { return errNoFormat }); err != nil {
		f.note(fmt.Sprintf("%s could not be read, so the load or the engine's settings may be unknown: %v", name, err))
	}
	return found
}

// stem returns the file's name without its endings, such as .jsonl.gz.
func (f *file) stem() string { return stemOf(f.path) }

func stemOf(path string) string {
	name := filepath.Base(path)
	for _, ending := range []string{".gz", ".zst", ".xz", ".bz2", ".jsonl", ".json"} {
		name = strings.TrimSuffix(name, ending)
	}
	return name
}

// registerSummary registers the file in which a tool sums up the requests that it lists in another.
func registerSummary(tool, requestsFile string, marks func(*object) bool) {
	register(&format{
		name:  tool + "'s summary",
		marks: marks,
		newReader: func(*file, *object) (recordReader, error) {
			return nil, fmt.Errorf("this is only %s's summary; give its folder, or %s", tool, requestsFile)
		},
	})
}

// joinTrials returns the run that the parts of some benchmarks make. Two trials of one load may be of different engines
// or prompts, so they are never pooled: each is then a workload of its own.
func joinTrials(parts []*part) *traces.Trace {
	namings := []func(i int, t *trial) string{
		func(int, *trial) string { return benchmarkWorkload },
		func(_ int, t *trial) string { return cmp.Or(t.scenario, benchmarkWorkload) },
		func(_ int, t *trial) string { return stemOf(t.path) },
		func(i int, t *trial) string { return fmt.Sprintf("%s #%d", stemOf(t.path), i+1) },
	}
	for _, naming := range namings {
		names := map[[2]string]bool{}
		for i, p := range parts {
			p.trial.workload = asName(naming(i, p.trial))
			names[[2]string{p.trial.workload, p.trial.load}] = true
		}
		if len(names) == len(parts) {
			break
		}
	}
	slices.SortStableFunc(parts, func(a, b *part) int { return trials.CompareLoads(a.trial.load, b.trial.load) })

	var all []*traces.Trace
	var manifests []traces.Manifest
	for i, p := range parts {
		t := p.trial
		rows, _ := p.trace.Extent()
		all = append(all, p.trace)
		manifests = append(manifests, traces.Manifest{
			Writer:  "import-" + strconv.Itoa(i+1),
			Command: "import",
			Status:  traces.Complete,
			Engine:  t.engine,
			Settings: traces.Settings{
				Tool:     t.tool,
				Target:   stemOf(t.path),
				Workload: t.workload,
				Load:     t.load,
				Round:    1,
			},
			Rows:     rows,
			Duration: t.duration,
		})
	}
	return traces.JoinTrials(all, manifests)
}
