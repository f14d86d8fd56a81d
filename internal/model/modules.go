package model

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// maxPatternBytes bounds the regular expressions and inner wildcards of one list, and so the time to match them.
const maxPatternBytes = 4 << 10

// modulePrefixes holds what checkpoints put before a module's name, the longest first.
var modulePrefixes = []string{"model.language_model.", "language_model.model.", "language_model.", "model.", ""}

// modules is a set of a model's modules, as a list in a quantization's description gives it.
type modules struct {
	// layers is set if the set has every matrix of the layers, and head if it has the output head.
	layers, head bool
	// names holds whole components of a name, without a prefix, such as "gate" or "layers.0.mlp".
	names map[string]bool
	// starts holds the starts of names with their prefixes, from entries whose only wildcard is at the end.
	starts map[string]bool
	// patterns match from the start of a name with its prefix.
	patterns []*regexp.Regexp
}

// parseModules reads names, names with the wildcard *, and regular expressions after "re:".
func parseModules(list []string) (modules, error) {
	set := modules{names: map[string]bool{}, starts: map[string]bool{}}
	patternBytes := 0
	for _, entry := range list {
		expression, isExpression := strings.CutPrefix(entry, "re:")
		if !isExpression && !strings.Contains(entry, "*") {
			set.names[withoutPrefix(entry)] = true
			continue
		}
		if !isExpression && strings.Index(entry, "*") == len(entry)-1 {
			set.starts[strings.TrimSuffix(entry, "*")] = true
			continue
		}
		if !isExpression {
			expression = strings.ReplaceAll(regexp.QuoteMeta(entry), `\*`, ".*") + `(\.|$)`
		}
		patternBytes += len(expression)
		if patternBytes > maxPatternBytes {
			return modules{}, fmt.Errorf("the quantization config has over %d KiB of module patterns", maxPatternBytes>>10)
		}
		pattern, err := regexp.Compile("^(?:" + expression + ")")
		if err != nil {
			return modules{}, fmt.Errorf("the quantization's pattern %.60q is not understood", entry)
		}
		set.patterns = append(set.patterns, pattern)
	}
	return set, nil
}

func withoutPrefix(name string) string {
	i := slices.IndexFunc(modulePrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	return name[len(modulePrefixes[i]):]
}

// has reports whether the set has a module that goes by any of some names, or has a module around it.
func (s modules) has(names []string) bool {
	if s.layers && names[0] != "lm_head" || s.head {
		return true
	}
	return slices.ContainsFunc(names, s.hasName) || slices.ContainsFunc(within(names, modulePrefixes...), s.matches)
}

func (s modules) hasName(name string) bool {
	components := strings.Split(name, ".")
	for from := range components {
		for to := from + 1; to <= len(components); to++ {
			if s.names[strings.Join(components[from:to], ".")] {
				return true
			}
		}
	}
	return false
}

func (s modules) matches(name string) bool {
	for length := range len(name) + 1 {
		if s.starts[name[:length]] {
			return true
		}
	}
	return slices.ContainsFunc(s.patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(name) })
}
