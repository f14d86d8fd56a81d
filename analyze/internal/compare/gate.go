package compare

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/count"
)

// Gates is the limits that every run after the first must keep. The zero value has none.
type Gates struct {
	onMeasures []measureGate
	// onLoad has the limits on the highest load that meets the SLO.
	onLoad []limit
	// Inconclusive says how a limit counts that is neither shown to be kept nor broken. Its values are those of
	// analyze.InconclusivePolicy.
	Inconclusive string
	// onAgreement has the limits on the share of the replies that agree with the baseline's.
	onAgreement []limit
}

// These are the values of [Gates.Inconclusive] that do not go by the measured value.
const (
	FailInconclusive = "fail"
	PassInconclusive = "pass"
)

// measureGate is a limit on a measure.
type measureGate struct {
	limit
	measure Measure
}

// limit is a bound on a value.
type limit struct {
	// text is the whole gate as the user wrote it.
	text string
	// atMost is set for an upper bound, and not for a lower one.
	atMost bool
	// bound is a ratio to the baseline's value if relative is set, and otherwise in the value's own unit.
	bound    float64
	relative bool
}

// maxLoad stands in a gate for the highest load that meets the SLO.
const maxLoad = "max_load"

// plainNumber is the unit of a load.
const plainNumber Unit = ""

var errGateForm = errors.New(
	"give a limit such as 'ttft.p99<=+10%', 'throughput>=-5%', 'tpot.p50<=40ms' or 'failures<=1%', in quotes")

// Empty reports whether there are no gates.
func (g Gates) Empty() bool {
	return len(g.onMeasures) == 0 && len(g.onLoad) == 0 && len(g.onAgreement) == 0
}

// Measures returns the measures that the gates limit.
func (g Gates) Measures() []Measure {
	var measures []Measure
	for _, gate := range g.onMeasures {
		measures = append(measures, gate.measure)
	}
	return measures
}

// ParseGates reads lists of gates such as "ttft.p99<=+10%, tpot.p50<=40ms".
func (c Catalog) ParseGates(lists []string) (Gates, error) {
	var gates Gates
	for _, list := range lists {
		for text := range strings.SplitSeq(list, ",") {
			if err := gates.add(c, strings.TrimSpace(text)); err != nil {
				return Gates{}, fmt.Errorf("--gate %q: %w", text, err)
			}
		}
	}
	return gates, nil
}

func (g *Gates) add(catalog Catalog, text string) error {
	written, err := splitGate(text)
	if err != nil {
		return err
	}
	if normalizeID(written.subject) == agreementSubject {
		return g.addAgreement(written)
	}
	if strings.TrimSpace(written.subject) == maxLoad {
		const higherIsBetter = true
		l, err := written.parseLimit(plainNumber, higherIsBetter)
		if err != nil {
			return err
		}
		g.onLoad = append(g.onLoad, l)
		return nil
	}
	m, err := catalog.ParseMeasure(written.subject)
	if err != nil {
		return err
	}
	l, err := written.parseLimit(m.Unit(), m.HigherIsBetter())
	if err != nil {
		return err
	}
	g.onMeasures = append(g.onMeasures, measureGate{limit: l, measure: m})
	return nil
}

// gateText is a gate cut into its parts. In "ttft.p99<=+10%" the subject is "ttft.p99" and the amount is "10".
type gateText struct {
	whole, subject string
	atMost         bool
	// sign is "+" or "-" for a change from the baseline, and empty for a limit that stands by itself.
	sign   string
	amount string
	// percent is set if the amount was followed by a percent sign.
	percent bool
}

// gatePattern captures the subject, the direction, the sign and the amount.
var gatePattern = regexp.MustCompile(`^([^<>=]+)([<>])=?\s*([+-]?)([^+-].*)$`)

func splitGate(text string) (gateText, error) {
	parts := gatePattern.FindStringSubmatch(text)
	if parts == nil {
		return gateText{}, errGateForm
	}
	amount, percent := strings.CutSuffix(strings.TrimSpace(parts[4]), "%")
	return gateText{
		whole:   text,
		subject: parts[1],
		atMost:  parts[2] == "<",
		sign:    parts[3],
		amount:  strings.TrimSpace(amount),
		percent: percent,
	}, nil
}

// parseLimit reads the limit on a subject that has the given unit and direction.
func (t gateText) parseLimit(unit Unit, higherIsBetter bool) (limit, error) {
	if t.atMost && higherIsBetter {
		return limit{}, errors.New("this limit would fail an improvement; for this measure use >=")
	}
	if !t.atMost && !higherIsBetter {
		return limit{}, errors.New("this limit would fail an improvement; for this measure use <=")
	}
	bound, err := t.parseBound(unit)
	if err != nil || bound < 0 || math.IsNaN(bound) || math.IsInf(bound, 0) {
		return limit{}, errGateForm
	}
	return limit{text: t.whole, atMost: t.atMost, bound: bound, relative: t.sign != ""}, nil
}

func (t gateText) parseBound(unit Unit) (float64, error) {
	relative := t.sign != ""
	switch {
	case relative && t.percent:
		change, err := count.Parse(t.sign + t.amount)
		return 1 + change/100, err
	case t.percent && unit == Share:
		percent, err := count.Parse(t.amount)
		return percent / 100, err
	case relative || t.percent:
		return 0, errGateForm
	case unit == Nanoseconds:
		duration, err := time.ParseDuration(t.amount)
		return float64(duration), err
	default:
		return count.Parse(t.amount)
	}
}

// brokenBy reports whether a value is beyond the limit. Only a relative limit uses the baseline's value.
func (l limit) brokenBy(value, baseline float64) bool {
	// A value that is exactly at the limit must not fail by a rounding error.
	const rounding = 1e-9
	bound := l.bound
	if l.relative {
		bound *= baseline
	}
	if l.atMost {
		return value > bound*(1+rounding)
	}
	return value < bound*(1-rounding)
}
