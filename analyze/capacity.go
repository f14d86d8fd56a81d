package analyze

import (
	"cmp"
	"slices"

	"github.com/reprise/reprise/analyze/internal/compare"
	"github.com/reprise/reprise/internal/capacity"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// Capacity is the highest load that a run sustained within the SLO, having missed it at no lower one. A load is
// sustained if enough requests met the SLO, the sample is large enough to show that, and no queue was growing.
type Capacity struct {
	// Name is that of the [Run].
	Name string `json:"name"`
	// Workload names the workload that ran at several loads.
	Workload string `json:"workload"`
	// SLO is what the run was held to, such as "ttft=500ms for 90% of the requests". It is empty if that is not known.
	SLO string `json:"slo"`
	// Load is that highest load, such as "concurrency=8". It is empty if the run sustained none.
	Load string `json:"load"`
	// Level is Load as one number, the product of its parts. It is 0 if Load is empty.
	Level float64 `json:"level"`
	// OutputTokensPerSecond is the throughput at Load. It is nil if Load is empty.
	OutputTokensPerSecond *float64 `json:"output_tokens_per_s"`
	// Cost is the price of a million output tokens at Load. It is nil if Load is empty, and without a price.
	Cost *float64 `json:"cost"`
	// Missed is the next higher load, which does not count. It is empty if there is none.
	Missed string `json:"missed"`
	// MissedLevel is Missed as one number. It is 0 if Missed is empty.
	MissedLevel float64 `json:"missed_level"`
	// Outcome is why Missed does not count. It is empty if Missed is.
	Outcome LoadOutcome `json:"outcome"`
	// Reason says the same in words, such as "31 of 40 requests met the SLO, but 90% must meet it".
	Reason string `json:"reason"`
	// Ceiling is the lowest level above Level that clearly failed, in an undisturbed trial. It is 0 if none did.
	Ceiling float64 `json:"ceiling"`
	// Winner is set if the run clearly sustains more of the workload than every other.
	Winner bool `json:"winner"`
	// Caveat says why the run is no winner although its load is clearly the highest. Otherwise it is empty.
	Caveat string `json:"caveat"`
}

// LoadOutcome is how a load stands against an SLO.
type LoadOutcome string

// The outcomes. Only a load that is sustained counts.
const (
	// LoadSustained means that enough requests met the SLO, that the sample shows it, and that no queue was growing.
	LoadSustained LoadOutcome = "sustained"
	// LoadMissed means that too few requests met the SLO, or that the engine failed.
	LoadMissed LoadOutcome = "missed"
	// LoadQueueGrowing means that enough did, but that a queue grew throughout the trial.
	LoadQueueGrowing LoadOutcome = "queue_growing"
	// LoadUnproven means that the trial was too small or too short to tell.
	LoadUnproven LoadOutcome = "unproven"
)

func (c *Comparison) setCapacities(capacities []compare.Capacity) {
	c.Capacities = []Capacity{}
	for _, found := range capacities {
		c.Capacities = append(c.Capacities, Capacity{
			Name:                  found.Name,
			Workload:              found.Workload,
			SLO:                   found.SLO,
			Load:                  found.Load,
			Level:                 found.Level,
			OutputTokensPerSecond: found.Throughput,
			Cost:                  found.Cost,
			Missed:                found.Missed,
			MissedLevel:           found.MissedLevel,
			Outcome:               LoadOutcome(found.Outcome),
			Reason:                found.Reason,
			Ceiling:               found.Ceiling,
			Winner:                found.Winner,
			Caveat:                found.Caveat,
		})
	}
}

// objective returns the comparison's own SLO.
func (o CompareOptions) objective() traces.Objective {
	return traces.Objective{SLO: o.SLO, Share: cmp.Or(o.SLOShare, trials.SLOShare), Percentiles: o.SLOPercentiles}
}

// loadCheck holds the rows of a trial to the comparison's SLO or, without one, to that of the search that made it. The
// zero value has no SLO.
type loadCheck struct {
	trial *capacity.Trial
	// slo is the SLO in words. It is empty if its limits are not known.
	slo string
	// storedShare, unless nil, is the share that met an SLO whose limits the run does not store, and share the share
	// that had to.
	storedShare *float64
	share       float64
}

func newLoadCheck(trace *traces.Trace, options CompareOptions) loadCheck {
	objective := options.objective()
	check := loadCheck{share: objective.Share}
	if objective.IsZero() {
		shares := recordedSLOShares(trace)
		if len(shares) == 0 {
			return loadCheck{}
		}
		if stored := trace.Manifests()[0].Objective; stored != nil {
			objective = *stored
			objective.Share = cmp.Or(options.SLOShare, stored.Share)
		} else {
			check.storedShare = new(slices.Min(shares))
		}
	}
	check.slo = capacity.Describe(objective)
	check.trial = capacity.NewTrial(objective, trials.IsClosedLoop(trials.Settings(trace).Load))
	return check
}

func (c loadCheck) add(row *traces.Row) {
	if c.trial != nil {
		c.trial.Add(row)
	}
}

// judge returns nil without an SLO.
func (c loadCheck) judge() *capacity.Judgement {
	if c.trial == nil {
		return nil
	}
	if c.storedShare != nil {
		c.trial.Require(c.share, *c.storedShare)
	}
	return new(c.trial.Judge())
}
