package batching

import (
	"cmp"
	"slices"
	"sync"

	"github.com/reprise/reprise/internal/percentile"
)

const (
	// playedRequests is about how many requests a fit plays, over all its loads, and fewestPlayed how many of each.
	playedRequests, fewestPlayed = 800, 100
	// maxLoads is the most loads that it plays.
	maxLoads = 8
	// usualBatchTokens is the token budget of an engine of which nothing else is known.
	usualBatchTokens = 2048
	// quickStarts is how often the search starts for a fit that is only tried or checked, and fullStarts for the last.
	quickStarts, fullStarts = 2, 4
)

// Model is an engine as some loads show it.
type Model struct {
	Cost Cost
	// Limits are those under which the loads ran, whether they stated them or the fit found them.
	Limits Limits
	// Stated has those of them that the busiest load stated, and Guessed those that the fit took from the latencies.
	Stated, Guessed Limits
	// Extent is the most that the engine was seen to do at once.
	Extent Extent
	// WasCut is set if the loads seem to be pieces of longer logs, so that their last requests were left out.
	WasCut bool
	// Fitted has the model's figures for each load that it was fitted to.
	Fitted []Check
	// Checks has those of fits that had not seen the requests. It is empty until [Model.Validate] is called.
	Checks []Check

	problem problem
}

// Evidence is what a model is fitted to.
type Evidence struct {
	// Loads has at least one load.
	Loads []Load
	// Hinted has limits that the engine may have had, where its loads state none. The loads can overrule them.
	Hinted Limits
	// LeastStep is the time under which the hardware cannot read the weights, or 0.
	LeastStep float64
}

// Fit returns the model that explains the evidence best. The same evidence gives the same model.
func Fit(evidence Evidence) *Model {
	m := &Model{problem: problem{leastStep: evidence.LeastStep}}
	loads := spread(evidence.Loads)
	for _, load := range loads {
		m.Extent = m.Extent.Or(load.Extent)
		trimmed := load.trimmed(max(fewestPlayed, playedRequests/len(loads)))
		m.problem.targets = append(m.problem.targets, newTarget(&trimmed))
	}

	m.problem.assumed = m.plausible(evidence.Hinted).Or(Limits{BatchTokens: usualBatchTokens})
	m.problem.structure = m.findStructure(m.plausible(evidence.Hinted))
	m.mendCuts()
	m.Cost = m.problem.solveBothWays().cost
	m.Cost.Template = m.template()
	for _, t := range m.problem.targets {
		m.Limits = t.Stated.Or(m.Limits) // The busiest load has the last word.
		m.Fitted = append(m.Fitted, t.check(m.Cost, m.problem.assumed))
	}
	m.Limits = m.Limits.Or(m.problem.assumed)
	m.Stated = m.busiest().Stated
	known := m.Stated.Or(evidence.Hinted).Or(Limits{BatchTokens: usualBatchTokens})
	guess := func(found, known int64) int64 {
		if found == known {
			return 0
		}
		return found
	}
	m.Guessed = Limits{
		KVTokens:    guess(m.Limits.KVTokens, known.KVTokens),
		MaxBatch:    guess(m.Limits.MaxBatch, known.MaxBatch),
		BatchTokens: guess(m.Limits.BatchTokens, known.BatchTokens),
	}
	return m
}

func (m *Model) busiest() *target { return m.problem.targets[len(m.problem.targets)-1] }

// spread returns the loads from the quietest to the busiest. Of many, it keeps some at even intervals.
func spread(loads []Load) []Load {
	sorted := slices.SortedStableFunc(slices.Values(loads), func(a, b Load) int {
		return cmp.Compare(a.busyness(), b.busyness())
	})
	if len(sorted) <= maxLoads {
		return sorted
	}
	var kept []Load
	for i := range maxLoads {
		kept = append(kept, sorted[i*(len(sorted)-1)/(maxLoads-1)])
	}
	return kept
}

// alternative is a change to a structure.
type alternative struct {
	// subject is what it changes. Of the alternatives for one subject, one at most is taken.
	subject string
	apply   func(*structure)
	// overrulesHint is set if it goes against what the user said.
	overrulesHint bool
}

// plausible returns the hints without a batch cap that the engine was seen to pass. That is a setting to try.
func (m *Model) plausible(hinted Limits) Limits {
	if hinted.MaxBatch < m.Extent.Batch*9/10 && m.busiest().isPaired {
		hinted.MaxBatch = 0
	}
	return hinted
}

// findStructure settles what the loads do not state. It begins with the hints and with what is usual, and takes an
// alternative only if that explains the loads far better.
func (m *Model) findStructure(hinted Limits) structure {
	// These are the shares of the loss that an alternative must get under.
	const toReplaceUsual, toOverruleHint = 0.65, 0.5
	best := solution{structure: m.problem.structure}
	alternatives := m.alternatives(hinted)
	for pass := 0; pass < 2 && len(alternatives) > 0; pass++ {
		var structures []structure
		for _, a := range alternatives {
			changed := best.structure
			a.apply(&changed)
			structures = append(structures, changed)
		}
		if pass == 0 {
			structures = append(structures, best.structure)
		}
		solutions := m.solveEach(structures)
		if pass == 0 {
			best = solutions[len(alternatives)]
		}
		taken := -1
		for i, a := range alternatives {
			needed := toReplaceUsual
			if a.overrulesHint {
				needed = toOverruleHint
			}
			if solutions[i].loss < needed*best.loss && (taken < 0 || solutions[i].loss < solutions[taken].loss) {
				taken = i
			}
		}
		if taken < 0 {
			break
		}
		best = solutions[taken]
		subject := alternatives[taken].subject
		alternatives = slices.DeleteFunc(alternatives, func(a alternative) bool { return a.subject == subject })
	}
	return best.structure
}

func (m *Model) solveEach(structures []structure) []solution {
	solutions := make([]solution, len(structures))
	var solving sync.WaitGroup
	for i, s := range structures {
		p := m.problem
		p.structure = s
		solving.Go(func() { solutions[i] = p.solve(quickStarts, 1) })
	}
	solving.Wait()
	return solutions
}

// alternatives lists the structures that the loads give a reason to try.
func (m *Model) alternatives(hinted Limits) []alternative {
	busiest := m.busiest()
	stated := busiest.Stated
	hadQueue := busiest.peakInFlight > busiest.Extent.Batch+max(1, busiest.Extent.Batch/5)
	var all []alternative
	try := func(subject string, hint int64, apply func(*structure)) {
		all = append(all, alternative{subject: subject, apply: apply, overrulesHint: hint > 0})
	}
	if stated.MaxBatch == 0 && hadQueue && hinted.MaxBatch != m.Extent.Batch {
		try("limit", hinted.MaxBatch, func(s *structure) { s.assumed.MaxBatch = m.Extent.Batch })
	}
	// Without send times no cap can be seen, so the likeliest is tried.
	if clients := int64(busiest.Windows[0].Clients); stated.MaxBatch == 0 && hinted.MaxBatch == 0 && clients > 2 {
		try("limit", 0, func(s *structure) { s.assumed.MaxBatch = clients / 2 })
	}
	mayHaveFilled := hinted.KVTokens == 0 || hinted.KVTokens > 3*busiest.peakTokens/2
	if stated.KVTokens == 0 && mayHaveFilled && hadQueue && !stated.HasSlots &&
		busiest.peakTokens > 2*m.Extent.Context {
		try("limit", hinted.KVTokens, func(s *structure) { s.mostKVTokens = 6 * busiest.peakTokens / 5 })
	}
	if stated.KVTokens == 0 && hinted.KVTokens > 0 && hinted.KVTokens < busiest.peakTokens {
		try("limit", hinted.KVTokens, func(s *structure) { s.assumed.KVTokens = 0 })
	}
	if stated.BatchTokens == 0 {
		budgets := []int64{128, 256, 512, 8192}
		if hinted.BatchTokens > 0 {
			budgets = []int64{usualBatchTokens}
		}
		for _, budget := range budgets {
			if budget != hinted.BatchTokens {
				try("budget", hinted.BatchTokens, func(s *structure) { s.assumed.BatchTokens = budget })
			}
		}
	}
	if !busiest.kindIsKnown {
		try("mixing", 0, func(s *structure) { s.assumed.PrefillsAlone = true })
	}
	if opening := m.longestOpening(); opening > 0 && !stated.NoReuse {
		try("opening", 0, func(s *structure) { s.longestOpening = opening })
	}
	return all
}

// longestOpening returns the most that the prompts can all begin with. It returns 0 if the loads say what they share.
func (m *Model) longestOpening() int64 {
	var inputs []int64
	for _, t := range m.problem.targets {
		for r := range t.counted {
			if r.Prompt != nil || r.Cached.Valid {
				return 0
			}
			inputs = append(inputs, r.Input)
		}
	}
	return slices.Min(inputs)
}

// template returns the usual count of cached tokens among the requests that are not known to have had anything to
// reuse.
func (m *Model) template() int64 {
	var cached []int64
	for _, t := range m.problem.targets {
		for r := range t.counted {
			if r.Cached.Valid && r.reusable.Value == 0 && (r.reusable.Valid || t.isReplay) {
				cached = append(cached, r.Cached.Value)
			}
		}
	}
	// More than this is a cache that was warm already, and no template.
	const longest = 256
	if usual := percentile.Of(cached, 50); usual <= longest && len(cached) >= minRequests {
		return usual
	}
	return 0
}
