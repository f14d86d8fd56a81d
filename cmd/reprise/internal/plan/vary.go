package plan

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/cmd/reprise/internal/shell"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/replay"
)

const (
	// maxVariants is the most targets that one entry can stand for. Each is a launch of an engine in every round.
	maxVariants = 256
	// maxNameBytes is the longest name that a target can have.
	maxNameBytes = 64
)

// template is an entry of the list of targets, whose texts may hold placeholders.
type template struct {
	replay.Target
	entry setting
	// varied has the settings of its "vary", in their order.
	varied []varied
	// fromEnv has the values of the variables that its "from-env" names.
	fromEnv shell.Values
}

// varied is a setting that takes each of several values in turn.
type varied struct {
	setting
	values []string
}

var (
	placeholderName = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)
	// unfitForName matches what is left out of a value in the name of a target.
	unfitForName = regexp.MustCompile(`[^A-Za-z0-9._+]+`)
)

// setVaried takes a target's "vary".
func (t *template) setVaried(vary setting) error {
	if len(vary.members) == 0 {
		return vary.errorf("vary takes names and their values, such as {parallel: [1, 4, 8]}")
	}
	variants := 1
	for _, s := range vary.members {
		values, err := s.words()
		switch {
		case err != nil:
			return err
		case !placeholderName.MatchString(s.key):
			return s.errorf("a name in vary is letters, digits, _ and -, and starts with a letter")
		case len(values) == 0 || len(s.members) > 0:
			return s.errorf("%s takes a list of values, such as [1, 4, 8]", s.key)
		case hasRepeats(values):
			return s.errorf("%s has a value twice; rounds repeats a trial", s.key)
		}
		variants *= len(values)
		if variants > maxVariants {
			return vary.errorf("vary makes over %d targets; vary fewer settings at once", maxVariants)
		}
		t.varied = append(t.varied, varied{setting: s, values: values})
	}
	return nil
}

func hasRepeats(values []string) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(values)))) < len(values)
}

// setFromEnv takes a target's "from-env".
func (t *template) setFromEnv(s setting) error {
	names, err := s.words()
	if err != nil {
		return err
	}
	t.fromEnv = shell.Values{}
	for _, name := range names {
		// A word that is not a usual name may be the key itself, so the message does not repeat it.
		if !variableName.MatchString(name) {
			return s.errorf("%s takes the names of variables, in capitals, such as [HF_TOKEN]", s.key)
		}
		t.fromEnv[name] = os.Getenv(name)
		if t.fromEnv[name] == "" {
			return s.errorf("%s: set the variable %s", s.key, name)
		}
	}
	return nil
}

var variableName = regexp.MustCompile(`^[A-Z_][A-Z\d_]*$`)

// expand returns a target for each combination of the varied values. The first setting changes most slowly.
func (t *template) expand() ([]replay.Target, error) {
	if err := t.checkPlaceholders(); err != nil {
		return nil, err
	}
	var targets []replay.Target
	for _, choice := range t.combinations() {
		values := shell.Values{}
		maps.Copy(values, t.fromEnv)
		for i, v := range t.varied {
			values[v.key] = v.values[choice[i]]
		}
		target, err := t.fill(values)
		if err != nil {
			return nil, t.entry.errorf("target %s: %v", t.Name, err)
		}
		targets = append(targets, target)
	}
	t.name(targets)
	return targets, nil
}

// checkPlaceholders refuses a varied setting that changes nothing, since its targets would differ only by chance.
func (t *template) checkPlaceholders() error {
	texts := strings.Join(slices.Concat(t.Command, t.Env, t.Headers, []string{t.URL, t.Model, t.Routing}), " ")
	for _, v := range t.varied {
		if !shell.HasPlaceholder(texts, v.key) {
			return v.errorf("{%s} is not in the target's command, env, url, model, routing or header, "+
				"so its values would change nothing", v.key)
		}
	}
	return nil
}

// combinations lists every way to choose one value of each varied setting, by their indices.
func (t *template) combinations() [][]int {
	all := [][]int{nil}
	for _, v := range t.varied {
		var longer [][]int
		for _, choice := range all {
			for i := range v.values {
				longer = append(longer, append(slices.Clone(choice), i))
			}
		}
		all = longer
	}
	return all
}

func (t *template) fill(values shell.Values) (replay.Target, error) {
	target := t.Target
	target.URL = values.Fill(t.URL)
	target.Model = values.Fill(t.Model)
	target.Routing = values.Fill(t.Routing)
	target.Env = fillEach(t.Env, values)
	target.Headers = fillEach(t.Headers, values)
	target.MetricsURLs = fillEach(t.MetricsURLs, values)
	var commandErr, stopErr error
	target.Command, commandErr = values.FillCommand(t.Command)
	target.Stop, stopErr = values.FillCommand(t.Stop)
	return target, cmp.Or(commandErr, stopErr)
}

func fillEach(texts []string, values shell.Values) []string {
	var filled []string
	for _, text := range texts {
		filled = append(filled, values.Fill(text))
	}
	return filled
}

// name calls each of the expanded targets after its values, as in llama-parallel-4. If such names would be too long,
// it numbers the targets.
func (t *template) name(targets []replay.Target) {
	var keys []string
	for _, target := range targets {
		keys = append(keys, redact.CommandKeys(target.Command, target.Env, target.Stop, []string{target.URL})...)
	}
	choices := t.combinations()
	for i, v := range t.varied {
		labels := v.labels(keys)
		if shell.HasPlaceholder(strings.Join(t.Headers, " "), v.key) {
			labels = v.labels(v.values) // No part of a header's value may be shown.
		}
		for j := range targets {
			targets[j].Name += "-" + v.key + "-" + labels[choices[j][i]]
		}
	}
	isTooLong := func(target replay.Target) bool { return len(target.Name) > maxNameBytes }
	if len(t.varied) > 0 && slices.ContainsFunc(targets, isTooLong) {
		for j := range targets {
			targets[j].Name = fmt.Sprintf("%s-%d", t.Name, j+1)
		}
	}
}

// labels returns what stands for each value in a name. That is its place in the list if a value is long, or holds one
// of the keys, or if two would look alike.
func (v varied) labels(keys []string) []string {
	const maxLabelBytes = 24
	var labels, folded, places []string
	fit := true
	for i, value := range v.values {
		label := cmp.Or(strings.Trim(unfitForName.ReplaceAllString(value, "-"), "-."), "none")
		isInValue := func(key string) bool { return strings.Contains(value, key) }
		if len(label) > maxLabelBytes || slices.ContainsFunc(keys, isInValue) {
			fit = false
		}
		labels = append(labels, label)
		folded = append(folded, strings.ToLower(label))
		places = append(places, "no"+strconv.Itoa(i+1))
	}
	if !fit || hasRepeats(folded) {
		return places
	}
	return labels
}
