package analyze

import (
	"cmp"
	"time"

	"github.com/reprise/reprise/analyze/internal/serving"
	"github.com/reprise/reprise/internal/engine"
)

// addServingFindings ranks what the run and the engine's setup show among the findings of the profile.
func (a *analysis) addServingFindings(d *Diagnosis) error {
	run, err := a.measuredRun()
	if err != nil {
		return err
	}
	in := serving.Input{
		Run:        run,
		Kind:       cmp.Or(a.gpuOptions.Engine, engine.Named(d.Engine), run.Witness.Kind()),
		Deployment: a.gpuOptions.Deployment,
		Setup:      d.Setup,
		Log:        a.log,
		Profiled:   len(d.GPUs) > 0,
		ShowText:   a.ShowText,
	}
	if a.Run != nil && a.Engine == "" {
		// A profile shows the engine inside, and the settings are those of the one that was started.
		in.Kind = cmp.Or(engine.Named(engineOf(a.Run).Name), in.Kind)
	}
	d.Engine = cmp.Or(d.Engine, in.Kind.Name)
	ofProfile := d.Findings
	d.Findings = []Finding{}
	for _, f := range serving.Find(in) {
		for len(ofProfile) > 0 && ofProfile[0].MaxGain >= f.Weight {
			d.Findings = append(d.Findings, ofProfile[0])
			ofProfile = ofProfile[1:]
		}
		d.Findings = append(d.Findings, describeServingFinding(f))
	}
	d.Findings = append(d.Findings, ofProfile...)
	return nil
}

// measuredRun returns the measured rounds with their estimates. It has no requests unless there is a run of one trial.
func (a *analysis) measuredRun() (*serving.Run, error) {
	if a.estimated != nil {
		return a.estimated, nil
	}
	if a.Run == nil || len(a.Run.Trials()) > 1 {
		return &serving.Run{}, nil
	}
	run, err := a.readMeasured()
	if err != nil {
		return nil, err
	}
	run.Estimate()
	return run, nil
}

func describeServingFinding(f serving.Finding) Finding {
	return Finding{
		ID:            string(f.ID),
		Title:         f.Title,
		Evidence:      f.Evidence,
		Advice:        f.Advice,
		Setting:       describeSetting(f.Changes),
		Basis:         FromRun,
		Cost:          time.Duration(f.Cost),
		MaxGain:       f.MaxGain,
		PredictedGain: known(f.PredictedGain),
		GainOf:        GainMeasure(f.GainOf),
		Host:          []string{},
	}
}
