package stats

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// resamples is the number of draws behind each interval.
const resamples = 300

// GroupMargin returns the margin of b over a, by drawing from so many groups with replacement. The draws are seeded,
// so that a report is a function of its files.
func (r Risk) GroupMargin(a, b Statistic, groups int) float64 {
	random := rand.New(rand.NewPCG(1, uint64(groups))) //nolint:gosec // The draws must repeat.
	var logRatios []float64
	for range resamples {
		var draw Draw
		for range groups {
			draw[random.IntN(groups)]++
		}
		logRatio := math.Log(b(&draw) / a(&draw))
		if IsFinite(logRatio) {
			logRatios = append(logRatios, logRatio)
		}
	}
	if len(logRatios) < resamples/2 {
		return math.Inf(1)
	}
	// A draw of n groups from the same n varies less than n new ones would, by a factor of (n-1)/n.
	n := float64(groups)
	return r.StudentT(groups-1) * math.Sqrt(stat.Variance(logRatios, nil)*n/(n-1))
}

// RoundMargin returns the margin of b over a, from each side's value in each round. It is the two-sample t interval
// of their logarithms, with a pooled variance, so a side with one round is taken to vary as the other does. The
// rounds are not paired, since engines take turns.
func (r Risk) RoundMargin(a, b []float64) float64 {
	var squares float64
	freedom := 0
	for _, rounds := range [][]float64{a, b} {
		if len(rounds) > 1 {
			squares += float64(len(rounds)-1) * stat.Variance(logarithms(rounds), nil)
			freedom += len(rounds) - 1
		}
	}
	pooled := squares / float64(freedom)
	margin := r.StudentT(freedom) * math.Sqrt(pooled*(1/float64(len(a))+1/float64(len(b))))
	if math.IsNaN(margin) {
		return math.Inf(1)
	}
	return margin
}

// MeanMargin returns the margin of one side by itself, from its value in each of two or more rounds.
func (r Risk) MeanMargin(rounds []float64) float64 {
	margin := r.StudentT(len(rounds)-1) * math.Sqrt(stat.Variance(logarithms(rounds), nil)/float64(len(rounds)))
	if math.IsNaN(margin) {
		return math.Inf(1)
	}
	return margin
}

// MeanLog returns the mean of the values' logarithms, around which [Risk.RoundMargin] lies.
func MeanLog(rounds []float64) float64 {
	return stat.Mean(logarithms(rounds), nil)
}

// IsFinite reports whether x is neither NaN nor infinite.
func IsFinite(x float64) bool {
	return !math.IsNaN(x) && !math.IsInf(x, 0)
}

func logarithms(values []float64) []float64 {
	logs := make([]float64, len(values))
	for i, value := range values {
		logs[i] = math.Log(value)
	}
	return logs
}

// Risk is how often an interval may miss the truth.
type Risk float64

// RiskOf returns the risk that each look at growing results may take, so that all of them together take 5%. The power
// gives Pocock's constant boundary to within a few percent up to ten looks, and a stricter one beyond.
func RiskOf(looks int) Risk {
	return Risk(0.05 / math.Pow(float64(max(1, looks)), 0.75))
}

// StudentT returns how many standard errors a two-sided interval reaches either way.
func (r Risk) StudentT(freedom int) float64 {
	if freedom < 1 {
		return math.Inf(1)
	}
	return distuv.StudentsT{Sigma: 1, Nu: float64(freedom)}.Quantile(1 - float64(r)/2)
}
