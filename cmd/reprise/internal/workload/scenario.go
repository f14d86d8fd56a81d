package workload

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/cmd/reprise/internal/flagvalue"
	"github.com/reprise/reprise/traces/synth"
)

// preset is a scenario that users ask for by name.
type preset struct {
	name     string
	defaults func() synth.Scenario
	// foreignFlags mean nothing to this scenario, and are refused.
	foreignFlags []string
}

// independent names the scenario whose sessions have one request each.
const independent = "requests"

var presets = []preset{
	{
		name:         independent,
		defaults:     synth.Independent,
		foreignFlags: []string{"sessions", "first-input", "turns", "think", "sub-agents", "reply-speed"},
	},
	{name: "chat", defaults: synth.Chat, foreignFlags: []string{"requests", "sub-agents"}},
	{name: "agentic", defaults: synth.Agentic, foreignFlags: []string{"requests"}},
}

// ScenarioDefaults lists the defaults of each scenario as flags, for help.
func ScenarioDefaults() string {
	var lines []string
	for _, p := range presets {
		lines = append(lines, fmt.Sprintf("  %-9s %s", p.name, p.asFlags()))
	}
	return strings.Join(lines, "\n")
}

// asFlags spells out the scenario's defaults.
func (p preset) asFlags() string {
	s := p.defaults()
	agent := s.Main
	if p.name == independent {
		return fmt.Sprintf("--requests %d --rate %g --input-tokens %s --output-tokens %s",
			s.Sessions, s.Rate, agent.First.Format(""), agent.Output.Format(""))
	}
	text := fmt.Sprintf("--sessions %d --rate %g --system %d --turns %s --first-input %s\n",
		s.Sessions, s.Rate, agent.System, agent.Turns.Format(""), agent.First.Format(""))
	text += fmt.Sprintf("            --input-tokens %s --output-tokens %s --think %s",
		agent.Input.Format(""), agent.Output.Format(""), agent.Think.Format("s"))
	if s.SubAgentShare > 0 {
		text += fmt.Sprintf(" --sub-agents %g", s.SubAgentShare)
	}
	return text
}

// ScenarioFlags are the flags of `reprise generate` that shape a scenario.
type ScenarioFlags struct {
	flags *pflag.FlagSet
	seed  uint64
	// scenario is what the changes write to.
	scenario synth.Scenario
	// changes has one function for each flag that was given. They run after parsing, since only then is it known
	// which scenario's defaults they replace.
	changes []func()
}

// DefineScenario declares the flags.
func DefineScenario(flags *pflag.FlagSet) *ScenarioFlags {
	f := &ScenarioFlags{flags: flags}
	s := &f.scenario
	flags.Uint64Var(&f.seed, "seed", 1, "the same seed and flags give the same workload")
	defineChange(f, "requests", &s.Sessions, flagvalue.ParseWhole[int],
		"the `number` of independent requests")
	defineChange(f, "sessions", &s.Sessions, flagvalue.ParseWhole[int],
		"the `number` of conversations")
	defineChange(f, "rate", &s.Rate, flagvalue.ParseNumber,
		"the `number` of requests or conversations that start each second")
	defineChange(f, "arrivals", &s.Arrivals, parseArrivals,
		"the `spacing` of those starts: constant, poisson or bursty (default poisson)")
	defineChange(f, "burstiness", &s.Burstiness, flagvalue.ParseNumber,
		"for bursty arrivals, the gaps' coefficient of `variation` (default 3)")
	defineChange(f, "input-tokens", &s.Main.Input, synth.ParseCounts,
		"the `LENGTH` of a request, or of what each later turn adds")
	defineChange(f, "output-tokens", &s.Main.Output, synth.ParseCounts,
		"the `LENGTH` of a reply")
	defineChange(f, "prefix-share", &s.PrefixShare, flagvalue.ParseNumber,
		"the `share` of the first input that is the same in every request or conversation (default 0: all unique)")
	defineChange(f, "system", &s.Main.System, flagvalue.ParseWhole[int64],
		"the `tokens` of a system prompt that comes before every input")
	defineChange(f, "first-input", &s.Main.First, synth.ParseCounts,
		"the `LENGTH` of a conversation's first message")
	defineChange(f, "turns", &s.Main.Turns, synth.ParseCounts,
		"the `LENGTH` of a conversation, in turns")
	defineChange(f, "think", &s.Main.Think, synth.ParseSeconds,
		"the `PAUSE` after each reply")
	defineChange(f, "sub-agents", &s.SubAgentShare, flagvalue.ParseNumber,
		"the `share` of an agent's turns that start a sub-agent")
	defineChange(f, "max-context", &s.MaxContext, flagvalue.ParseWhole[int64],
		"the most `tokens` in a prompt; a longer history is compacted (default 200k)")
	defineChange(f, "reply-speed", &s.ReplySpeed, flagvalue.ParseNumber,
		"the assumed speed of replies, in `tokens` a second, which sets when the next turn starts (default 50)")
	return f
}

// defineChange declares a flag that replaces one field of f.scenario.
func defineChange[T any](f *ScenarioFlags, name string, field *T, parse func(string) (T, error), usage string) {
	f.flags.Func(name, usage, func(text string) error {
		value, err := parse(text)
		if err != nil {
			return err
		}
		f.changes = append(f.changes, func() { *field = value })
		return nil
	})
}

// parseArrivals accepts any word, since the scenario's own check refuses an unknown one.
func parseArrivals(text string) (synth.Arrivals, error) {
	return synth.Arrivals(strings.ToLower(text)), nil
}

// Scenario returns the scenario that the arguments name, as the flags change it.
func (f *ScenarioFlags) Scenario(args []string) (synth.Scenario, error) {
	name := strings.Join(args, " ")
	i := slices.IndexFunc(presets, func(p preset) bool { return p.name == name })
	if i < 0 {
		return synth.Scenario{}, errors.New("give one scenario: requests, chat or agentic")
	}
	for _, flag := range presets[i].foreignFlags {
		if f.flags.Changed(flag) {
			return synth.Scenario{}, fmt.Errorf("--%s does not apply to the scenario %s", flag, name)
		}
	}
	f.scenario = presets[i].defaults()
	f.scenario.Seed = f.seed
	if f.flags.Changed("burstiness") {
		f.scenario.Arrivals = synth.Bursty
	}
	for _, change := range f.changes {
		change()
	}
	if name == independent && f.flags.Changed("input-tokens") {
		f.scenario.Main.First = f.scenario.Main.Input
	}
	return f.scenario, f.scenario.Check()
}
