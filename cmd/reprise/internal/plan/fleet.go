package plan

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/replay"
)

// applyRoutings sets each target's routing. A policy without a name is for the fleets alone, so that one can be
// compared with a single engine.
func (f TargetFlags) applyRoutings(targets []replay.Target, entries entryNames) error {
	hasFleet := slices.ContainsFunc(targets, func(t replay.Target) bool { return t.IsFleet() })
	var named []string
	for _, value := range f.Routings {
		if namedValue.MatchString(value) {
			named = append(named, value)
			continue
		}
		for i := range targets {
			// Without any fleet, the plan's check explains the mistake.
			if targets[i].IsFleet() || !hasFleet {
				targets[i].Routing = value
			}
		}
	}
	flag := perTargetFlag{name: "routing", values: named, field: func(t *replay.Target) *string { return &t.Routing }}
	return flag.apply(targets, entries)
}

// applyHeaders adds the flags' headers after the plan's, and those for one target last, since the last of a name
// counts.
func (f TargetFlags) applyHeaders(targets []replay.Target, entries entryNames) error {
	given, err := valuesByTarget("header", f.Headers, targets, entries)
	for i := range targets {
		targets[i].Headers = append(targets[i].Headers, given[&targets[i]]...)
	}
	return err
}

// applyMetricsURLs replaces the addresses of the metrics of each target that the flags give any.
func (f TargetFlags) applyMetricsURLs(targets []replay.Target, entries entryNames) error {
	isUnnamed := func(value string) bool { return !namedValue.MatchString(value) }
	isOtherEntry := func(t replay.Target) bool { return entries.of(t.Name) != entries.of(targets[0].Name) }
	if slices.ContainsFunc(f.MetricsURLs, isUnnamed) && slices.ContainsFunc(targets, isOtherEntry) {
		return flagError("with several targets, say whose metrics each --metrics-url has, as NAME=URL")
	}
	given, err := valuesByTarget("metrics-url", f.MetricsURLs, targets, entries)
	for t, addresses := range given {
		t.MetricsURLs = addresses
	}
	return err
}

// valuesByTarget returns the values of a flag that each target gets: first those for all, and then its own.
func valuesByTarget(
	flag string, values []string, targets []replay.Target, entries entryNames,
) (map[*replay.Target][]string, error) {
	given := map[*replay.Target][]string{}
	for _, value := range values {
		if !namedValue.MatchString(value) {
			for i := range targets {
				given[&targets[i]] = append(given[&targets[i]], value)
			}
		}
	}
	for _, value := range values {
		parts := namedValue.FindStringSubmatch(value)
		if parts == nil {
			continue
		}
		named, err := entries.find(targets, flag, parts[1])
		if err != nil {
			return nil, err
		}
		for _, t := range named {
			given[t] = append(given[t], parts[2])
		}
	}
	return given, nil
}

// setHeaders takes a target's "header": a line such as "X-Tenant: blue", a mapping, or a list of either.
func (t *template) setHeaders(s setting) error {
	if s.text != "" {
		t.Headers = append(t.Headers, s.text)
	}
	for _, item := range s.items {
		if err := t.setHeaders(item); err != nil {
			return err
		}
	}
	for _, member := range s.members {
		if strings.TrimSpace(member.text) == "" {
			return member.errorf("a header needs a plain value; put quotes around one that has a colon or brackets")
		}
		t.Headers = append(t.Headers, member.key+": "+member.text)
	}
	return nil
}
