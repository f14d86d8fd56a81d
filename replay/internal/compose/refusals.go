package compose

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/replay/internal/translate"
	"github.com/reprise/reprise/traces"
)

// Refusal is something that one route of a target does not take. With only a Route and a Field, the field is always
// left out. At most one of the other members is set.
type Refusal struct {
	Route traces.Dialect
	// Field is a member of the body. If it is [MaxTokens], the limit is sent as max_completion_tokens.
	Field string
	// Only, unless empty, is the one [Variant] of the field that is refused.
	Only string
	// Except lists the variants of the field that are taken all the same.
	Except []string
	// Beside, unless empty, names another field. Each of the two is taken without the other.
	Beside string
	// Below, unless 0, is the lowest limit that the route takes for a reply. Field is then empty.
	Below int64
}

// Variant returns what tells a field's value from those that a server may treat differently. That is the type of an
// object that has one, or else the value itself if it is short.
func Variant(value rawjson.Value) string {
	const longestValue = 64
	kind := value.Object().Get("type")
	switch {
	case kind != nil:
		return "type " + string(kind)
	case len(value) > longestValue:
		return "long"
	default:
		return string(value)
	}
}

// Refuses reports whether a route refuses a field, with some value or with all.
func (a *Abilities) Refuses(route traces.Dialect, field string) bool {
	return slices.ContainsFunc(a.Refusals, func(r Refusal) bool {
		return r.Route == route && r.Field == field && r.Beside == ""
	})
}

// lowestLimit returns the lowest limit that a route takes for a reply, or 0 if it takes any.
func (a *Abilities) lowestLimit(route traces.Dialect) int64 {
	var lowest int64
	for _, refusal := range a.Refusals {
		if refusal.Route == route {
			lowest = max(lowest, refusal.Below)
		}
	}
	return lowest
}

// dropRefused leaves out the fields that the target refuses. It states each that is among the recorded ones.
func (d *draft) dropRefused(recorded rawjson.Object) {
	drop := func(name, reason string) {
		d.fields = d.fields.Without(name)
		if recorded.Get(name) == nil || name == StreamOptions {
			return
		}
		d.Dropped = append(d.Dropped, name)
		d.noteChange(fmt.Sprintf("were sent without the field %s, which the engine refuses%s",
			translate.SafeName(name), reason))
	}
	for _, field := range d.fields {
		if d.isRefused(field) {
			drop(field.Name, "")
		}
	}
	for _, refusal := range d.Refusals {
		if refusal.Route != d.Dialect || refusal.Beside == "" {
			continue
		}
		// Only temperature and top_p exclude each other, and either has no effect at 1.
		value := d.fields.Get(refusal.Field)
		other := d.fields.Get(refusal.Beside)
		switch {
		case value == nil || other == nil:
		case isOne(value):
			d.fields = d.fields.Without(refusal.Field)
		case isOne(other):
			d.fields = d.fields.Without(refusal.Beside)
		default:
			drop(refusal.Field, " beside "+refusal.Beside)
		}
	}
}

// isRefused reports whether the target refuses a member of the body, whatever else the body has.
func (d *draft) isRefused(field rawjson.Member) bool {
	isUnlisted := d.Kind.Accepts != nil && !slices.Contains(d.Kind.Accepts, field.Name)
	if isUnlisted && isChatOrCompletions(d.Dialect) && field.Name != maxCompletionTokens {
		return true
	}
	return slices.ContainsFunc(d.Refusals, func(r Refusal) bool {
		if r.Route != d.Dialect || r.Field != field.Name || r.Beside != "" {
			return false
		}
		variant := Variant(field.Value)
		return (r.Only == "" || r.Only == variant) && !slices.Contains(r.Except, variant)
	})
}
