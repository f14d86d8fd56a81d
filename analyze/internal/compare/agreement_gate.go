package compare

import (
	"errors"
	"fmt"
)

// agreementSubject stands in a gate for the share of a run's replies that agree with the baseline's.
const agreementSubject = "agreement"

func (g *Gates) addAgreement(written gateText) error {
	const higherIsBetter = true
	l, err := written.parseLimit(Share, higherIsBetter)
	if err != nil {
		return err
	}
	if l.bound > 1 {
		return errors.New("agreement is at most 100%; give a limit such as 'agreement>=90%'")
	}
	g.onAgreement = append(g.onAgreement, l)
	return nil
}

// checkAgreement holds a run to the limits on its agreement. It also fails a baseline whose answers are nonsense, since
// a limit against that shows nothing.
func (k *gatekeeper) checkAgreement(trial string, r *Run) {
	if r.Baseline {
		if len(r.Nonsense) > 0 {
			k.fail(GateUnsoundAnswers, trial, r.Nonsense[0])
		}
		return
	}
	for _, l := range k.gates.onAgreement {
		a := r.Agreement
		if a == nil {
			k.fail(GateTooFewSamples, trial, fmt.Sprintf("%s: the answers of %s were not checked", l.text, r.Name))
		} else if l.brokenBy(float64(a.Agreed)/float64(a.Compared), 1) {
			k.fail(GateRegression, trial, fmt.Sprintf("%s: %s agrees with %s in %d of %d replies",
				l.text, r.Name, k.names[0], a.Agreed, a.Compared))
		}
	}
}
