package batching

import (
	"math"
	"slices"
)

// latency picks one of a request's times, and says how much its errors weigh.
type latency struct {
	of     func(Times) float64
	weight float64
}

// latencies weighs TPOT most, since it shows the steps most directly.
var latencies = [...]latency{
	{func(t Times) float64 { return t.TTFT }, 1},
	{func(t Times) float64 { return t.TPOT }, 2},
	{func(t Times) float64 { return t.EndToEnd }, 1},
}

// penalty weighs an error, which is the logarithm of a ratio. It is quadratic up to a few percent and linear beyond, so
// that a few stray requests cannot pull the fit.
func penalty(logRatio float64) float64 {
	const knee = 0.03
	return math.Sqrt(knee*knee+logRatio*logRatio) - knee
}

// target is a load as the fit sees it.
type target struct {
	*Load
	// logs has, for each latency, the logarithms of the measured ones in the order of the requests, and sorted the same
	// in ascending order.
	logs, sorted [len(latencies)][]float64
	// isPaired is set if the requests have their own send times, so that each can be held to its own latencies.
	isPaired bool
}

func newTarget(load *Load) *target {
	t := &target{Load: load, isPaired: load.Windows[0].Clients == 0}
	for i, l := range latencies {
		for r := range load.counted {
			if seconds := l.of(r.Times); seconds > 0 {
				t.logs[i] = append(t.logs[i], math.Log(seconds))
			}
		}
		t.sorted[i] = slices.Sorted(slices.Values(t.logs[i]))
	}
	return t
}

// playedLogs plays the load, and returns what would be in [target.logs] had it gone so.
func (t *target) playedLogs(cost *Cost, limits Limits) (logs [len(latencies)][]float64) {
	for i := range logs {
		logs[i] = make([]float64, 0, len(t.logs[i]))
	}
	for _, w := range t.Windows {
		jobs := w.play(NewEngine(*cost, limits))
		for n := range jobs {
			if !w.Requests[n].Counts {
				continue
			}
			played := timesOf(&jobs[n])
			for i, l := range latencies {
				if l.of(w.Requests[n].Times) > 0 {
					logs[i] = append(logs[i], math.Log(l.of(played)))
				}
			}
		}
	}
	return logs
}

// loss returns how badly the costs explain the load. It holds each request to its own latencies, and also the sorted
// latencies to one another, which does not depend on just which requests met in a step.
func (t *target) loss(cost *Cost, limits Limits) float64 {
	var sum, weights float64
	for i, played := range t.playedLogs(cost, limits) {
		if len(played) == 0 {
			continue
		}
		weight := latencies[i].weight
		if t.isPaired {
			sum += weight * meanPenalty(played, t.logs[i])
			weights += weight
		}
		slices.Sort(played)
		sum += weight * meanPenalty(played, t.sorted[i])
		weights += weight
	}
	return sum/weights + t.stepLoss(cost)
}

func meanPenalty(played, measured []float64) float64 {
	var sum float64
	for i := range played {
		sum += penalty(played[i] - measured[i])
	}
	return sum / float64(len(played))
}

// stepLoss returns how badly the costs explain the steps that were seen directly.
func (t *target) stepLoss(cost *Cost) float64 {
	const weight = 0.3
	errorOf := func(step *SeenStep) float64 { return math.Log(cost.Step(step.Batch) / step.Seconds) }
	var profiled, slowdown float64
	for i := range t.Steps {
		if t.Steps[i].Profiled {
			profiled++
			slowdown += errorOf(&t.Steps[i])
		}
	}
	var sum float64
	for i := range t.Steps {
		logRatio := errorOf(&t.Steps[i])
		if t.Steps[i].Profiled {
			logRatio -= slowdown / profiled
		}
		sum += penalty(logRatio)
	}
	return weight * sum / float64(max(1, len(t.Steps)))
}
