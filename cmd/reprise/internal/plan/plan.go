// Package plan turns the command line of `reprise replay`, and the plan file that it may name, into a [replay.Plan].
//
// A setting can be given in three places. The command line overrides a workload or target of the file, and a
// workload overrides the file's top level. This package opens no trace and reaches no target.
package plan

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/reprise/reprise/cmd/reprise/internal/workload"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/traces/importer"
	"github.com/reprise/reprise/traces/synth"
)

// Flags are what the command line says.
type Flags struct {
	// Given reports whether the flag of that name is on the command line, and so overrides the file.
	Given func(name string) bool

	Workload workload.Settings
	Targets  TargetFlags

	Rounds Rounds
	// MaxRounds bounds automatic rounds. Zero means the default.
	MaxRounds int

	// The remaining fields are as in [replay.Plan].
	Resume  bool
	Nsys    string
	Shard   replay.Shard
	StartAt time.Time
}

// Plan is a checked plan whose traces are yet to be opened.
type Plan struct {
	replay.Plan
	// Sources has the source of each of the workloads, in their order.
	Sources []Source
	// AutoRounds is set if the rounds are to end once the verdict is clear. Rounds is then their limit.
	AutoRounds bool

	entries entryNames
}

// Source says where the trace of a workload comes from.
type Source struct {
	// Scenario, unless nil, generates the trace.
	Scenario *synth.Scenario
	// scenarioLine holds the arguments that gave Scenario.
	scenarioLine string
	// Path is otherwise the trace's local path or S3 address, and Input says how to read it.
	Path  string
	Input importer.Options
}

// FlagError is a mistake in the command line, as opposed to one in a plan file.
type FlagError struct{ error }

func flagError(message string) error { return FlagError{errors.New(message)} }

// ForTrace makes the plan that sends one trace to the targets of the flags.
// The command, unless empty, launches the only target.
func ForTrace(path string, command []string, flags Flags) (Plan, error) {
	targets, err := flags.Targets.parse(command)
	if err != nil {
		return Plan{}, err
	}
	p := Plan{
		Plan: replay.Plan{
			Workloads: []replay.Workload{{Name: workloadName(path), Options: flags.Workload.Options}},
			Targets:   targets,
			Resume:    flags.Resume,
		},
		Sources: []Source{{Path: path, Input: flags.Workload.Input}},
	}
	p.setRounds(flags.Rounds, flags.MaxRounds)
	if err := p.apply(flags); err != nil {
		return Plan{}, err
	}
	if err := p.Check(); err != nil {
		return Plan{}, FlagError{err}
	}
	return p, nil
}

// Read makes the plan that a file describes, as the flags override it.
func Read(path string, flags Flags) (Plan, error) {
	root, err := readYAML(path)
	if err != nil {
		return Plan{}, err
	}
	p, err := file{dir: filepath.Dir(path), flags: flags}.plan(root)
	if err != nil {
		return Plan{}, err
	}
	// A plan file resumes by itself. Shards cannot resume, so for them only --resume asks for it.
	p.Resume = flags.Resume || flags.Shard.Count <= 0
	if err := p.apply(flags); err != nil {
		return Plan{}, err
	}
	if err := p.Check(); err != nil {
		return Plan{}, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// apply adds the flags that mean the same with a plan file and without one.
func (p *Plan) apply(flags Flags) error {
	p.Nsys = flags.Nsys
	p.Shard = flags.Shard
	p.StartAt = flags.StartAt
	for i, source := range p.Sources {
		p.Workloads[i].Recipe = source.recipe(p.Workloads[i].Options)
	}
	return flags.Targets.apply(p.Targets, p.entries)
}

// workloadName names a workload after the end of its trace's path, even if that path is ".".
func workloadName(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return filepath.Base(path)
}
