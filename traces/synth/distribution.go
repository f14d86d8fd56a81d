package synth

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/count"
)

// Distribution is a random amount. The zero value is always zero.
type Distribution struct {
	shape string
	// a and b are the shape's two numbers, in the order that [ParseCounts] gives. Those of a fixed amount are equal.
	a, b float64
}

const (
	fixedShape     = ""
	uniformShape   = "uniform"
	normalShape    = "normal"
	logNormalShape = "lognormal"

	// z90 is the 90th percentile of the standard normal distribution.
	z90 = 1.2815515655446004
)

// Fixed returns the distribution that is always n.
func Fixed(n float64) Distribution { return Distribution{fixedShape, n, n} }

// LogNormal returns the log-normal distribution with the given median and 90th percentile. It has a
// long tail, as lengths and pauses do in real traffic.
func LogNormal(median, p90 float64) Distribution { return Distribution{logNormalShape, median, p90} }

// ParseCounts reads "1024", "uniform:MIN,MAX", "normal:MEAN,SD" or
// "lognormal:MEDIAN,P90". A number may end in k, for 1,000. One value must be whole, and
// it, a mean or a median at least 1.
func ParseCounts(text string) (Distribution, error) {
	d, err := parse(text, count.Parse)
	isWhole := math.Abs(d.a-math.Round(d.a)) < 1e-6 // 1.1k is not quite 1,100.
	switch {
	case err != nil:
		return d, err
	case d.shape == fixedShape && !isWhole:
		return d, errors.New("give a whole number")
	case d.a < 1 && (d.shape != uniformShape || d.b < 1):
		return d, errors.New("a length must be at least 1")
	}
	return d, nil
}

// ParseSeconds is [ParseCounts] for times such as "uniform:500ms,2s".
func ParseSeconds(text string) (Distribution, error) {
	return parse(text, func(number string) (float64, error) {
		d, err := time.ParseDuration(number)
		return d.Seconds(), err
	})
}

func parse(text string, number func(string) (float64, error)) (Distribution, error) {
	shape, pair, shaped := strings.Cut(text, ":")
	if !shaped {
		shape = fixedShape
		pair = text + "," + text
	}
	first, second, _ := strings.Cut(pair, ",")
	a, errA := number(strings.TrimSpace(first))
	b, errB := number(strings.TrimSpace(second))
	if errA != nil || errB != nil ||
		shaped && shape != uniformShape && shape != normalShape && shape != logNormalShape {
		return Distribution{}, errors.New("give one value, uniform:MIN,MAX, normal:MEAN,SD or lognormal:MEDIAN,P90")
	}
	d := Distribution{shape, a, b}
	return d, d.check()
}

func (d Distribution) check() error {
	switch {
	case !(d.a >= 0 && d.a <= 1e9 && d.b >= 0 && d.b <= 1e9):
		return errors.New("a length or a pause must be from 0 to 1,000,000,000")
	case d.shape != normalShape && d.b < d.a, d.shape == logNormalShape && d.a == 0:
		return errors.New("the second value must be at least the first, and a median must be above 0")
	}
	return nil
}

// Format returns the distribution in the form that [ParseCounts] reads, with unit after each number.
func (d Distribution) Format(unit string) string {
	if d.shape == fixedShape {
		return fmt.Sprintf("%.10g%s", d.a, unit)
	}
	return fmt.Sprintf("%s:%.10g%s,%.10g%s", d.shape, d.a, unit, d.b, unit)
}

// draw returns a random amount, which is never negative.
func (d Distribution) draw(random *rand.Rand) float64 {
	switch d.shape {
	case uniformShape:
		return d.a + random.Float64()*(d.b-d.a)
	case normalShape:
		return max(0, d.a+random.NormFloat64()*d.b)
	case logNormalShape:
		return d.a * math.Pow(d.b/d.a, random.NormFloat64()/z90)
	default:
		return d.a
	}
}

// asked returns the amount that must fit a limit: a value, the top of a range, a mean or a median.
// A tail may go beyond.
func (d Distribution) asked() float64 {
	if d.shape == uniformShape {
		return d.b
	}
	return d.a
}

// count draws a whole number. It is 0 only if a normal or uniform distribution reaches that far down.
func (d Distribution) count(random *rand.Rand) int64 {
	const beyondEveryLimit = 1 << 40
	least := 1.0
	if d.shape == uniformShape || d.shape == normalShape {
		least = 0
	}
	if d.shape == uniformShape { // so that rounding gives the ends their full share
		d.a -= 0.5
		d.b += 0.5
	}
	return int64(max(least, min(math.Round(d.draw(random)), beyondEveryLimit)))
}

// gamma draws with a mean of 1 and the given coefficient of variation, by the
// method of Marsaglia and Tsang.
func gamma(random *rand.Rand, variation float64) float64 {
	shape := 1 / (variation * variation)
	d := shape + 2.0/3 // for shape+1, which the last factor undoes
	for {
		x := random.NormFloat64()
		v := math.Pow(1+x/math.Sqrt(9*d), 3)
		if v <= 0 {
			continue
		}
		u := random.Float64()
		if math.Log(u) < x*x/2+d-d*v+d*math.Log(v) {
			return d * v * math.Pow(random.Float64(), 1/shape) / shape
		}
	}
}
