package fixes

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/shell"
	"github.com/reprise/reprise/traces"
)

// Write writes the plan as `reprise replay --plan` reads it.
func (p *Plan) Write(w io.Writer) error {
	o := p.original
	targets := []*yaml.Node{o.target(o.settings.Target, o.launch).Node}
	for _, v := range p.variants {
		target := o.target(variantName(o.settings.Target, v.fix.Findings[0]), v.launch)
		target.add("fix", fixNode(v.fix))
		targets = append(targets, target.Node)
	}
	root := newMapping()
	root.HeadComment = p.comment()
	root.add("rounds", bare(strconv.FormatInt(max(1, o.rounds), 10)))
	root.add("workloads", &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{o.workload().Node}})
	root.add("targets", &yaml.Node{Kind: yaml.SequenceNode, Content: targets})

	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(root.Node), encoder.Close())
}

func (p *Plan) comment() string {
	lines := []string{
		"The first target is the engine as it was, and each other has the setting of a finding.",
		"Run it with `reprise replay --plan FILE -o DIR`. `reprise compare DIR` then sets each gain beside its bound.",
	}
	if len(p.original.variables) > 0 {
		lines = append(lines, "A run holds no keys, so set these variables first:")
	}
	for _, v := range p.original.variables {
		lines = append(lines, human.Printable("  "+v.name+": "+v.meaning))
	}
	return strings.Join(lines, "\n")
}

// variantName names the target that has a finding's fix, as in "vllm-fix-cache_off". It keeps to the 64 bytes that
// a target's name may have.
func variantName(original, finding string) string {
	const maxBytes = 64
	suffix := "-fix-" + finding
	kept := original[:min(len(original), maxBytes-len(suffix))]
	if kept+suffix == original {
		kept = kept[:len(kept)-1]
	}
	return kept + suffix
}

// workload returns the original's, at the one load that was analyzed.
func (o *Original) workload() mapping {
	m := newMapping()
	m.addText("name", o.settings.Workload)
	for _, pair := range o.recipe.Workload {
		name, value, _ := strings.Cut(pair, "=")
		m.addText(name, value)
	}
	for part := range strings.SplitSeq(o.settings.Load, ",") {
		name, value, hasValue := strings.Cut(part, "=")
		if hasValue {
			m.add(name, bare(value))
		}
	}
	return m
}

func (o *Original) target(name string, launch shell.Launch) mapping {
	m := newMapping()
	m.addText("name", name)
	m.addText("url", o.recipe.URL)
	m.addText("model", o.recipe.Model)
	m.addText("engine", o.recipe.Engine)
	m.addCommand("command", launch.Command)
	m.addList("env", launch.Env)
	m.addCommand("stop", o.recipe.Stop)
	m.addText("dir", o.recipe.Dir)
	if o.recipe.ReadyTimeout > 0 {
		m.addText("ready-timeout", o.recipe.ReadyTimeout.String())
	}
	m.addList("from-env", o.variableNames())
	if o.recipe.HasKey {
		m.addText("api-key-env", apiKeyVariable)
	}
	return m
}

func fixNode(fix traces.Fix) *yaml.Node {
	m := newMapping()
	m.addList("findings", fix.Findings)
	m.addText("change", fix.Change)
	m.addText("baseline", fix.Baseline)
	m.add("max-gain", bare(strconv.FormatFloat(fix.MaxGain, 'f', -1, 64)))
	m.addText("gain-of", fix.GainOf)
	return m.Node
}

// mapping is a YAML mapping whose members keep their order. Its helpers leave out a member that is empty.
type mapping struct{ *yaml.Node }

func newMapping() mapping { return mapping{&yaml.Node{Kind: yaml.MappingNode}} }

func (m mapping) add(key string, value *yaml.Node) { m.Content = append(m.Content, text(key), value) }

func (m mapping) addText(key, value string) {
	if value != "" {
		m.add(key, text(value))
	}
}

func (m mapping) addList(key string, values []string) {
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, value := range values {
		list.Content = append(list.Content, text(value))
	}
	if len(values) > 0 {
		m.add(key, list)
	}
}

// addCommand writes a command as a line, if that is how it was given.
func (m mapping) addCommand(key string, command []string) {
	if len(command) == 3 && slices.Equal(command[:2], []string{"sh", "-c"}) {
		m.addText(key, command[2])
		return
	}
	m.addList(key, command)
}

// text returns a scalar that is read back as it is, whatever it holds.
func text(value string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	if value != human.Printable(value) {
		// Only double quotes can hold every character, and they show those that act on a terminal.
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// bare returns a scalar without quotes, for a number.
func bare(number string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: number} }
