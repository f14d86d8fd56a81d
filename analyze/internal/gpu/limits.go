package gpu

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/reprise/reprise/analyze/internal/gpu/roofline"
	"github.com/reprise/reprise/internal/hardware"
	"github.com/reprise/reprise/internal/model"
)

// choosePeaks sets Peaks. It takes those that the user gave, or nil.
func (p *Profile) choosePeaks(given *hardware.Peaks) {
	own := roofline.PeaksOf(p.GPUs, p.Chosen)
	p.Peaks = cmp.Or(given, own)
	if given == nil || own == nil || given.HasOwnFigures || !own.Has(model.Float16) {
		return
	}
	p.Peaks = own
	if given.Name != own.Name {
		p.Notes = append(p.Notes,
			fmt.Sprintf("--hardware names the %s, but the profile was recorded on the %s, so that GPU's peak rates are used",
				given.Name, own.Name))
	}
}

// Roofline sums the busy time of a profile that has been summed, by phase and role. It sets Limits if the model and
// the hardware are known, and fit the profile. Otherwise warning says why, unless no model was given.
func (p *Profile) Roofline() (phases []*roofline.Phase, warning string) {
	var err error
	if p.Model != nil {
		phases, err = p.priceSteps()
	}
	if phases == nil {
		p.Limits = nil
		phases = roofline.Sum(p.Layout, p.Accounts, p.Reported, nil)
	}
	switch {
	case err != nil:
		return phases, "no floor is shown: " + err.Error()
	case p.Model != nil && p.Model.WhyUnknown != "":
		return phases, "some floors are not known: " + p.Model.WhyUnknown
	default:
		return phases, ""
	}
}

func (p *Profile) priceSteps() (phases []*roofline.Phase, err error) {
	if len(p.Layout.Steps) == 0 {
		return nil, errors.New("the profile has no steps")
	}
	if p.Peaks == nil {
		return nil, fmt.Errorf("the peak rates of the %s are not known; give them with --hardware", p.describeDevices())
	}
	p.Limits, err = roofline.NewLimits(p.Ledger, p.Accounts, p.Model, p.Peaks, p.split)
	if err != nil {
		return nil, err
	}
	phases = roofline.Sum(p.Layout, p.Accounts, p.Reported, p.Limits)
	priced := false
	for _, phase := range phases {
		priced = priced || phase.Priced > 0
		if err := phase.Check(); err != nil {
			return nil, err
		}
	}
	if !priced {
		return nil, errors.New("the steps' token counts are not known; record the engine's step labels, or add --run")
	}
	return phases, nil
}

func (p *Profile) describeDevices() string {
	if name := p.GPUs[0].Name; name != "" {
		return fmt.Sprintf("%q", name)
	}
	return "unnamed GPU"
}
