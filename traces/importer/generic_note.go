package importer

import (
	"slices"
	"strings"
	"time"
)

var _ finisher = (*generic)(nil)

// finish says which fields were taken for what, and which were ignored. Of a format, it names only the fields that are
// not the format's own and were ignored.
func (g *generic) finish() error {
	var taken, settings, ignored []string
	for i, f := range g.fields {
		name := asName(f.name)
		hasChildren := slices.ContainsFunc(g.fields[i+1:min(len(g.fields), maxNestedFields+i)], func(other field) bool {
			return strings.HasPrefix(other.name, f.name+".")
		})
		_, isPreset := g.preset.roles[f.plain]
		switch {
		case f.role != noRole:
			taken = append(taken, name+" as "+meanings[f.role].label+g.unitText(&f))
		case f.isSetting:
			settings = append(settings, name)
		case !isPreset && !hasChildren && f.plain != "":
			ignored = append(ignored, name)
		}
	}
	if len(settings) > 0 {
		taken = append(taken, listed(settings, mostFieldsListed)+" as settings of the request")
	}
	var parts []string
	if g.format == nil {
		parts = append(parts, "read "+strings.Join(taken, ", "))
	}
	if len(ignored) > 0 {
		parts = append(parts, "ignored "+listed(ignored, mostFieldsListed))
	}
	switch {
	case g.format == nil:
		g.note("no known format: " + strings.Join(parts, "; "))
	case len(parts) > 0:
		g.note(g.format.name + "'s format: " + parts[0])
	}
	return nil
}

var unitNames = map[time.Duration]string{
	time.Nanosecond: "ns", time.Microsecond: "µs", time.Millisecond: "ms", time.Second: "s",
	time.Minute: "min", day: "days",
}

// unitText returns such as " in ms" for a field that was read in a unit.
func (g *generic) unitText(f *field) string {
	unit := f.unit
	if f.role == timeRole && g.starts != nil {
		unit = g.starts.unit
	}
	if name, known := unitNames[unit]; known && meanings[f.role].timed {
		return " in " + name
	}
	return ""
}
