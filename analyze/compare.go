package analyze

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/reprise/reprise/analyze/internal/compare"
	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// Run is a named trace to compare.
type Run struct {
	// Name stands for the run in the result and its messages.
	Name string
	// Trace is a run or a capture, and must not be nil. The caller closes it.
	Trace *traces.Trace
}

// CompareOptions tunes [Compare]. The zero value compares every trial, without an SLO, prices or gates. Errors name
// an option by its flag.
type CompareOptions struct {
	// SummaryOptions applies to the summary of each run. Its SLO also adds the measures "goodput" and "within_slo".
	SummaryOptions
	// SLOShare is the share of the requests, up to 1, that must meet the SLO for a load to count. Zero means 0.9,
	// or for a search the share that it was given.
	SLOShare float64
	// Workload keeps only the trials of that workload. Empty keeps all.
	Workload string
	// Load keeps only the trials at that load, such as "2" or "concurrency=8". Empty keeps all.
	Load string
	// By is the id of the measure that names a winner. Empty means "e2e.p50".
	By string
	// Prices has what an hour of each run's engine costs, by the run's name, or under "" for all the others. A run
	// without a price has no measure "cost".
	Prices map[string]float64
	// Gates are limits such as "ttft.p99<=+10%" or "tpot.p50<=40ms". Each may be a list, parted by commas. Without
	// any, [Comparison.Gate] is nil.
	Gates []string
	// Inconclusive says how a gate counts whose interval spans its limit. Empty means [InconclusiveAsMeasured].
	Inconclusive InconclusivePolicy
	// ModelConfig and Hardware are as in [ProfileOptions]. Each serves for the runs that do not store their own.
	ModelConfig, Hardware string
}

// Check reports the first mistake that shows without reading a run, or nil if there is none.
func (o CompareOptions) Check() error {
	_, _, err := o.parse()
	return err
}

// parse checks the options, and returns what the runs are judged by and what they are held to.
func (o CompareOptions) parse() (compare.Criteria, compare.Gates, error) {
	catalog := compare.Catalog{HasSLO: o.perRequest() != (traces.SLO{}), HasPrice: len(o.Prices) > 0}
	by, err := catalog.ParseMeasure(cmp.Or(o.By, "e2e.p50"))
	if err != nil {
		return compare.Criteria{}, compare.Gates{}, fmt.Errorf("--by: %w", err)
	}
	if o.SLOShare < 0 || o.SLOShare > 1 || math.IsNaN(o.SLOShare) {
		return compare.Criteria{}, compare.Gates{}, errors.New("--slo-share must be above 0, and at most 1")
	}
	if err := cmp.Or(o.objective().Check(), o.Inconclusive.check()); err != nil {
		return compare.Criteria{}, compare.Gates{}, err
	}
	gates, err := catalog.ParseGates(o.Gates)
	if err != nil {
		return compare.Criteria{}, compare.Gates{}, err
	}
	gates.Inconclusive = string(o.Inconclusive)
	return compare.Criteria{Measures: append(catalog.Usual(), gates.Measures()...), By: by}, gates, nil
}

// checkPrices refuses a price for a name that no run has.
func (o CompareOptions) checkPrices(names []string) error {
	for name := range o.Prices {
		if name != "" && !slices.Contains(names, name) {
			return fmt.Errorf("--price: no run is named %q", name)
		}
	}
	return nil
}

// Compare summarizes two or more runs, or one run of several trials. Within each trial it checks that they did the
// same work, and judges each against the first that is complete. A capture can be compared with its replays. A gate
// that fails is no error: see [Comparison.Gate].
func Compare(runs []Run, options CompareOptions) (*Comparison, error) {
	criteria, gates, err := options.parse()
	if err != nil {
		return nil, err
	}
	split, err := splitRuns(runs, trials.Choice{Workload: options.Workload, Load: options.Load})
	if err != nil {
		return nil, err
	}
	groups := groupByTrial(split)
	if len(runs) < 2 && len(groups) < 2 {
		return nil, fmt.Errorf("a comparison needs at least two runs, and found %d; for one, use `reprise inspect`",
			len(runs))
	}
	names := namesOfRuns(runs)
	if err := options.checkPrices(names); err != nil {
		return nil, err
	}

	c := &Comparison{By: criteria.By.ID(), EqualWork: true}
	var judged []compare.Trial
	for _, group := range groups {
		sides, summaries, err := readSides(group.runs, options)
		if err != nil {
			return nil, err
		}
		trial := compare.JudgeTrial(group.name, sides, group.absent(names), criteria)
		c.addTrial(trial, group.runs, summaries)
		if err := c.addAgreements(trial); err != nil {
			return nil, err
		}
		judged = append(judged, trial)
	}
	c.Warnings = append([]string{}, compare.Warnings(judged)...)
	c.Fixes = describeFixes(c)
	c.Setups = describeSetups(split, c.Runs)
	if err := c.addRooflines(options); err != nil {
		return nil, err
	}

	capacities := compare.FindCapacities(judged)
	c.setCapacities(capacities)
	if !gates.Empty() {
		c.setGate(compare.ApplyGates(gates, names, judged, capacities))
	}
	return c, nil
}

func namesOfRuns(runs []Run) []string {
	var names []string
	for _, run := range runs {
		names = append(names, run.Name)
	}
	return names
}

// readSides reads each run for both its side and its summary.
func readSides(runs []Run, options CompareOptions) ([]*compare.Side, []*Summary, error) {
	var sides []*compare.Side
	var summaries []*Summary
	for _, run := range runs {
		side := newSide(run, options)
		load := newLoadCheck(run.Trace, options)
		summary, err := summarize(run.Trace, options.SummaryOptions, rowObserver[compare.ChunkDigest]{
			digest: compare.DigestChunks,
			observe: func(row *traces.Row, links link.Links, digest compare.ChunkDigest) {
				side.Add(row, links, digest)
				load.add(row)
			},
		})
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", run.Name, err)
		}
		overview := overviewOf(run.Trace, summary)
		overview.Sustained = load.judge()
		overview.SLO = load.slo
		side.Finish(overview)
		sides = append(sides, side)
		summaries = append(summaries, summary)
	}
	return sides, summaries, nil
}

func newSide(run Run, options CompareOptions) *compare.Side {
	price := cmp.Or(options.Prices[run.Name], options.Prices[""])
	side := compare.NewSide(run.Name, options.perRequest(), price)
	rows, _ := run.Trace.Extent()
	side.Reserve(rows)
	if !slices.ContainsFunc(run.Trace.Manifests(), func(m traces.Manifest) bool { return m.Settings.NoPin }) {
		side.DropReplies()
	}
	return side
}

// overviewOf returns what a comparison needs to know of a run beyond its rows.
func overviewOf(trace *traces.Trace, s *Summary) compare.Overview {
	overview := compare.Overview{
		Engine:     engineOf(trace),
		Quiz:       quizOf(trace),
		Predicted:  s.Predicted,
		Duration:   s.Duration,
		Conditions: conditionsOf(trace),
		Warnings:   s.Warnings,
	}
	if s.Simulated {
		// The simulated engine uses the CPU to wait for its own schedule, which other programs do not slow.
		for i := range overview.Conditions {
			overview.Conditions[i].Machine = nil
		}
	}
	if r := s.Replay; r != nil {
		overview.Replay = &compare.Replay{Settings: r.Settings, Status: r.Status, Reason: r.Reason}
	}
	if d := s.ChunkGap; d != nil {
		overview.ChunkGaps = compare.ChunkGaps{Count: d.Count, Mean: d.Mean, P50: d.P50, P90: d.P90, P99: d.P99}
	}
	return overview
}
