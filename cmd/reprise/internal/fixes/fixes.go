// Package fixes writes the plan that tests a run's findings: the engine as it was, and a target for each setting.
//
// [ReadOriginal] takes the launch and the workload from the run, with a variable in the place of each key that the run
// does not hold. [Original.Plan] applies each setting to a copy of that launch.
package fixes

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/shell"
	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/traces"
)

// Original is how one trial of a run was made.
type Original struct {
	settings traces.Settings
	rounds   int64
	// recipe and launch have placeholders for the variables.
	recipe traces.Recipe
	launch shell.Launch
	// variables stand for the keys.
	variables []variable
}

// ReadOriginal takes one trial of a run. It fails unless a replay launched the engine.
func ReadOriginal(trial *traces.Trace) (*Original, error) {
	var launched []traces.Manifest
	for _, m := range trial.Manifests() {
		// The command of a profiled round has the profiler in it.
		if m.Engine.Launch != nil && m.Profile == nil {
			launched = append(launched, m)
		}
	}
	if len(launched) == 0 {
		return nil, errors.New("--try needs the engine's command, and this run has none; " +
			"replay again with the command after --")
	}
	m := launched[len(launched)-1]
	if m.Recipe == nil || len(m.Engine.Launch.Command) == 0 {
		return nil, errors.New("--try needs to know which trace the run replayed, and this one does not say; " +
			"replay again with this version, on a target with one URL and no --header or --session-header")
	}
	o := &Original{
		settings: m.Settings,
		recipe:   *m.Recipe,
		launch:   shell.Launch{Command: m.Engine.Launch.Command, Env: m.Engine.Launch.Env},
	}
	for _, round := range launched {
		o.rounds = max(o.rounds, round.Settings.Round)
	}
	if kind := engine.Named(m.Engine.Name); kind != nil {
		o.launch.Starts = kind.Starts
	}
	o.replaceKeys()
	return o, nil
}

// Plan is the original and its variants.
type Plan struct {
	original *Original
	variants []variant
	// Skipped has a sentence for each finding whose setting could not be applied.
	Skipped []string
}

// variant is the engine with one setting changed.
type variant struct {
	launch shell.Launch
	fix    traces.Fix
}

// Plan applies the setting of each finding that has one. Findings that come to the same launch share a target.
func (o *Original) Plan(findings []analyze.Finding) *Plan {
	p := &Plan{original: o}
	for _, f := range findings {
		if f.Setting == nil {
			continue
		}
		launch, err := applyAll(o.launch, *f.Setting)
		if err == nil && isSame(launch, o.launch) {
			err = errors.New("it would not change the command")
		}
		if err != nil {
			p.Skipped = append(p.Skipped, fmt.Sprintf("the plan does not try the setting for %s (%s), since %v",
				f.ID, describe(*f.Setting), err))
			continue
		}
		p.add(launch, f)
	}
	return p
}

func (p *Plan) add(launch shell.Launch, f analyze.Finding) {
	i := slices.IndexFunc(p.variants, func(v variant) bool { return isSame(v.launch, launch) })
	if i < 0 {
		i = len(p.variants)
		fix := traces.Fix{Change: describe(*f.Setting), Baseline: p.original.settings.Target, GainOf: string(f.GainOf)}
		p.variants = append(p.variants, variant{launch: launch, fix: fix})
	}
	fix := &p.variants[i].fix
	fix.Findings = append(fix.Findings, f.ID)
	if fix.GainOf == string(f.GainOf) {
		// A bound is rounded up, so that it stays one.
		const digits = 10_000
		rounded := math.Ceil((fix.MaxGain+f.MaxGain)*digits-1e-6) / digits
		fix.MaxGain = min(max(0, rounded), 1)
	}
}

// Settings counts the targets beside the original.
func (p *Plan) Settings() int { return len(p.variants) }

func isSame(a, b shell.Launch) bool {
	return slices.Equal(a.Command, b.Command) && slices.Equal(a.Env, b.Env)
}

// applyAll makes a change, and those that go with it.
func applyAll(launch shell.Launch, setting analyze.Setting) (shell.Launch, error) {
	for _, s := range append([]analyze.Setting{setting}, setting.With...) {
		var err error
		launch, err = apply(launch, s)
		if err != nil {
			return shell.Launch{}, err
		}
	}
	return launch, nil
}

func apply(launch shell.Launch, s analyze.Setting) (shell.Launch, error) {
	var flags, variables []string
	for _, name := range append([]string{s.Name}, s.Aliases...) {
		if strings.HasPrefix(name, "-") {
			flags = append(flags, name)
		} else {
			variables = append(variables, name)
		}
	}
	switch {
	case s.Kind == analyze.FileSetting:
		return shell.Launch{}, errors.New("it goes in the engine's file of options")
	case s.LeaveOut:
		return leaveOut(launch, s, flags, variables)
	case s.Kind == analyze.EnvSetting:
		return launch.SetVariable(s.Name, valueOf(s))
	default:
		return launch.SetFlag(flags, valueOf(s))
	}
}

// leaveOut drops a setting under each of its names.
func leaveOut(launch shell.Launch, s analyze.Setting, flags, variables []string) (shell.Launch, error) {
	for _, name := range variables {
		var err error
		launch, err = launch.RemoveVariable(name)
		if err != nil {
			return shell.Launch{}, err
		}
	}
	if s.Kind != analyze.FlagSetting {
		return launch, nil
	}
	takesValue := s.Current != nil && *s.Current != "true"
	return launch.RemoveFlag(flags, takesValue)
}

func valueOf(s analyze.Setting) string {
	if s.Value == nil {
		return ""
	}
	return *s.Value
}

// describe says what a setting changes, as in "-np 4, -c 8192" or "without --enforce-eager".
func describe(setting analyze.Setting) string {
	var changes []string
	for _, s := range append([]analyze.Setting{setting}, setting.With...) {
		switch {
		case s.LeaveOut:
			changes = append(changes, "without "+s.Name)
		case s.Kind == analyze.EnvSetting:
			changes = append(changes, s.Name+"="+valueOf(s))
		default:
			changes = append(changes, strings.TrimSpace(s.Name+" "+valueOf(s)))
		}
	}
	return strings.Join(changes, ", ")
}
