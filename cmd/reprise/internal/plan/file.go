package plan

import (
	"cmp"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/cmd/reprise/internal/remote"
	"github.com/reprise/reprise/cmd/reprise/internal/workload"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/traces/synth"
)

// file gives the settings of a plan file their meaning.
type file struct {
	// dir is the file's folder. Relative paths start there, and commands run there.
	dir   string
	flags Flags
}

// topLevel is what the top of a plan file holds.
type topLevel struct {
	workloads, targets []setting
	// shared has the settings that apply to every workload.
	shared []setting
	// rounds is zero if the file does not say.
	rounds Rounds
}

func readTopLevel(root setting) (topLevel, error) {
	var top topLevel
	for _, s := range root.members {
		switch s.name {
		case "workloads":
			top.workloads = s.children()
		case "targets":
			top.targets = s.children()
		case "rounds":
			if top.rounds.Set(s.text) != nil {
				return top, s.errorf("rounds takes a number of at least 1, or auto")
			}
		default:
			top.shared = append(top.shared, s)
		}
	}
	if len(top.workloads) == 0 || len(top.targets) == 0 {
		return top, root.errorf("a plan needs a list of workloads and a list of targets")
	}
	return top, nil
}

// plan reads the rounds, the workloads and the targets.
func (f file) plan(root setting) (Plan, error) {
	top, err := readTopLevel(root)
	if err != nil {
		return Plan{}, err
	}
	var p Plan
	p.setRounds(f.flags.Rounds, f.flags.MaxRounds)
	if top.rounds != (Rounds{}) && !f.flags.Given("rounds") {
		p.setRounds(top.rounds, f.flags.MaxRounds)
	}
	for _, entry := range top.workloads {
		w, source, err := f.workload(entry, top.shared)
		if err != nil {
			return Plan{}, err
		}
		p.Workloads = append(p.Workloads, w)
		p.Sources = append(p.Sources, source)
	}
	p.entries = entryNames{}
	for _, entry := range top.targets {
		if err := f.addTargets(&p, entry); err != nil {
			return Plan{}, err
		}
	}
	return p, nil
}

// addTargets adds those that one entry of the list of targets stands for.
func (f file) addTargets(p *Plan, entry setting) error {
	const maxTargets = 10_000
	t, err := readTarget(entry, f.dir)
	if err != nil {
		return err
	}
	targets, err := t.expand()
	if err != nil {
		return err
	}
	for _, target := range targets {
		p.entries[target.Name] = t.Name
	}
	p.Targets = append(p.Targets, targets...)
	if len(p.Targets) > maxTargets {
		return entry.errorf("a plan can have at most %d targets", maxTargets)
	}
	return nil
}

// pathFrom returns a path as seen from this process's folder, given the folder that it is relative to.
func pathFrom(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// workload reads one entry of the list of workloads.
func (f file) workload(entry setting, shared []setting) (replay.Workload, Source, error) {
	own := entry.members
	if entry.text != "" {
		// An entry that is only a path is short for "trace: PATH".
		trace := entry
		trace.name = "trace"
		own = []setting{trace}
	}
	r := f.newWorkloadReader(entry.key)
	for _, s := range shared {
		if err := r.setOption(s); err != nil {
			return replay.Workload{}, Source{}, err
		}
	}
	for _, s := range own {
		if err := r.setOwn(s); err != nil {
			return replay.Workload{}, Source{}, err
		}
	}
	if !r.hasSource() {
		err := entry.errorf("a workload needs trace: PATH, or generate: SCENARIO and its flags")
		return replay.Workload{}, Source{}, err
	}
	w := replay.Workload{Name: cmp.Or(r.name, r.sourceName), Options: r.settings.Options}
	precedence{given: f.flags.Given, own: own}.chooseLoop(&w.Options)
	if f.flags.Given("profile") && !f.flags.Given("profile-requests") && !w.Profile {
		// --profile=false also overrides the file's length of the profiled round.
		w.ProfileRequests = 0
	}
	r.source.Input = r.settings.Input
	return w, r.source, nil
}

// workloadReader gathers the settings of one workload.
type workloadReader struct {
	file
	// options is bound to settings, so that a plan's values are read just as the command line's are.
	options  *pflag.FlagSet
	settings workload.Settings

	source Source
	// name is empty unless the file gives one. The workload then takes sourceName.
	name, sourceName string
}

// newWorkloadReader starts from what the command line says.
func (f file) newWorkloadReader(name string) *workloadReader {
	r := &workloadReader{file: f, options: newFlagSet(), name: name}
	r.settings.Define(r.options)
	r.settings = f.flags.Workload
	return r
}

func newFlagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return flags
}

func (r *workloadReader) hasSource() bool {
	return r.source.Path != "" || r.source.Scenario != nil
}

// setOwn takes a setting of the workload's own entry, which may also be its name or its source.
func (r *workloadReader) setOwn(s setting) error {
	switch {
	case s.name == "name":
		r.name = s.text
		return nil
	case r.hasSource() && (s.name == "trace" || s.name == "generate"):
		return s.errorf("give a workload a trace or generate, not both")
	case s.name == "trace" && s.text != "":
		r.setTrace(s.text)
		return nil
	case s.name == "generate":
		return r.setScenario(s)
	default:
		return r.setOption(s)
	}
}

func (r *workloadReader) setTrace(path string) {
	if !remote.Is(path) {
		path = pathFrom(r.dir, path)
	}
	r.source.Path = path
	r.sourceName = workloadName(path)
}

// setScenario takes the arguments of `reprise generate`, as a line or as a list.
func (r *workloadReader) setScenario(s setting) error {
	words, err := s.words()
	if err != nil {
		return err
	}
	scenario, name, err := parseScenario(strings.Fields(strings.Join(words, " ")))
	if err != nil {
		return s.errorf("generate takes the arguments of `reprise generate`, such as \"chat --sessions 50\": %v", err)
	}
	r.source.Scenario = &scenario
	r.source.scenarioLine = strings.Join(words, " ")
	r.sourceName = name
	return nil
}

func parseScenario(args []string) (scenario synth.Scenario, name string, err error) {
	flags := newFlagSet()
	scenarioFlags := workload.DefineScenario(flags)
	if err := flags.Parse(args); err != nil {
		return scenario, "", err
	}
	scenario, err = scenarioFlags.Scenario(flags.Args())
	return scenario, flags.Arg(0), err
}

// setOption sets the flag of the setting's name, unless the command line has set it.
func (r *workloadReader) setOption(s setting) error {
	flag := r.options.Lookup(s.name)
	if flag == nil {
		return s.errorf("%q is no setting here; `reprise replay --help` lists those of a workload, from --timing on",
			s.key)
	}
	if r.flags.Given(s.name) {
		return nil
	}
	words, err := s.words()
	if err != nil {
		return err
	}
	text := strings.Join(words, ",")
	if flag.Value.Type() == "bool" {
		text = boolText(text)
	}
	if err := flag.Value.Set(text); err != nil {
		return s.errorf("%s cannot be %q: %v", s.key, text, err)
	}
	return nil
}

// boolText turns YAML's other words for true and false into those that a flag takes.
func boolText(text string) string {
	text = strings.ToLower(text)
	switch text {
	case "yes", "on":
		return "true"
	case "no", "off":
		return "false"
	default:
		return text
	}
}
