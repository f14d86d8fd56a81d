package predict

import (
	"context"
	"math"
	"sort"

	"github.com/reprise/reprise/internal/batching"
	"github.com/reprise/reprise/internal/capacity"
	"github.com/reprise/reprise/traces"
)

const (
	// MaxReplicas is the largest fleet that is played.
	MaxReplicas = 4096
	// headroomStep is the factor between two loads that the search for the headroom tells apart.
	headroomStep = 1.04
	// maxHeadroomSteps ends that search at about sixteen times the traffic.
	maxHeadroomSteps = 71
)

// Sizer finds what fleets sustain within an SLO. Only [Sizer.Headroom] calls TrafficAt, so the rest may run
// concurrently.
type Sizer struct {
	Objective traces.Objective
	// TrafficAt returns a multiple of the traffic, which is long enough for a queue to show. It returns nil if that
	// would be too much to play.
	TrafficAt func(multiple float64) (*Traffic, error)
}

// Verdict is how a fleet fared under an SLO.
type Verdict struct {
	Outcome
	// Sustained is set if it met the SLO without a growing queue. Otherwise Reason says why not.
	Sustained bool
	Reason    string
}

// Judge plays traffic, and holds it to the same test as the trial of a real search.
func (s *Sizer) Judge(traffic *Traffic, fleet Fleet) Verdict {
	trial := capacity.NewTrial(s.Objective, traffic.Shape.Concurrency > 0)
	var row traces.Row
	outcome := traffic.Play(fleet, Watcher{OnReply: func(reply *Reply) {
		if !reply.IsWarmup {
			reply.Describe(&row)
			trial.Add(&row)
		}
	}})
	judgement := trial.Judge()
	// Requests that all come at once cannot be made to last longer, and have no queue that could grow.
	isBurst := traffic.Span == 0 && traffic.Shape.Concurrency == 0 && judgement.Outcome == capacity.Unproven
	return Verdict{
		Outcome:   outcome,
		Sustained: judgement.Outcome == capacity.Sustained || isBurst,
		Reason:    judgement.Reason,
	}
}

// Fewest returns the fewest replicas of a fleet that sustain some traffic, with their verdict. It begins to look at the
// fleet's own number. If none do, it returns 0 and the verdict of the most that it tried.
func (s *Sizer) Fewest(ctx context.Context, traffic *Traffic, fleet Fleet) (int, Verdict) {
	verdicts := map[int]Verdict{}
	isHopeless := false
	replicas := firstTrue(1, fleet.Replicas, MaxReplicas, func(replicas int) bool {
		fleet.Replicas = replicas
		if isHopeless || ctx.Err() != nil {
			return false
		}
		verdict := s.Judge(traffic, fleet)
		verdicts[replicas] = verdict
		verdicts[0] = verdict
		// With so many, each request has a replica to itself, and more cannot help.
		isHopeless = !verdict.Sustained && (replicas >= 4*verdict.PeakInFlight)
		return verdict.Sustained
	})
	if replicas > MaxReplicas {
		replicas = 0
	}
	return replicas, verdicts[replicas]
}

// Headroom returns the highest multiple of the traffic that a fleet sustains, which is under 1 if it does not sustain
// the traffic itself. It begins to look at a guess. isMore is set if the search ended before the fleet failed.
func (s *Sizer) Headroom(ctx context.Context, fleet Fleet, guess float64) (multiple float64, isMore bool, err error) {
	multipleOf := func(step int) float64 { return math.Pow(headroomStep, float64(step)) }
	tooMuch := maxHeadroomSteps + 1
	guessedStep := int(math.Round(math.Log(max(guess, 1e-3)) / math.Log(headroomStep)))
	failing := firstTrue(-maxHeadroomSteps, guessedStep, maxHeadroomSteps, func(step int) bool {
		var traffic *Traffic
		if err == nil && ctx.Err() == nil {
			traffic, err = s.TrafficAt(multipleOf(step))
		}
		if traffic == nil || err != nil {
			tooMuch = min(tooMuch, step)
			return true
		}
		return !s.Judge(traffic, fleet).Sustained
	})
	if failing == -maxHeadroomSteps {
		return 0, false, err
	}
	return multipleOf(failing - 1), failing == tooMuch, err
}

// firstTrue returns the lowest number from low to high for which a test holds, or high+1 if there is none. It takes the
// test to hold for all higher ones too, and looks in steps that double from a guess.
func firstTrue(low, guess, high int, holds func(int) bool) int {
	// The test is known to fail at no, and to hold at yes.
	no, yes := low-1, high+1
	at := min(max(guess, low), high)
	for stride := 1; at > no && at < yes; stride *= 2 {
		if holds(at) {
			yes = at
			at = max(at-stride, low)
		} else {
			no = at
			at = min(at+stride, high)
		}
	}
	return no + 1 + sort.Search(yes-no-1, func(i int) bool { return holds(no + 1 + i) })
}

// IsSmoother reports whether one outcome's slow requests are clearly faster than another's.
func (o *Outcome) IsSmoother(other *Outcome) bool {
	const clearly = 0.95
	product := func(f *batching.Figures) float64 { return f[batching.TTFT90] * f[batching.EndToEnd90] }
	return product(&o.Figures) < clearly*product(&other.Figures)
}
