package traces

// Merge returns one trace with the rows and warnings of all the parts. Closing
// it closes them.
func Merge(parts ...*Trace) *Trace {
	t := &Trace{}
	for _, part := range parts {
		t.files, t.groups = append(t.files, part.files...), append(t.groups, part.groups...)
		t.notes = append(t.notes, part.Warnings()...)
	}
	t.sortGroups()
	return t
}

// StartAtZero makes the trace's times relative to its first row, so that it can
// be merged with one from another day. It changes nothing on disk.
func (t *Trace) StartAtZero() {
	if len(t.groups) == 0 {
		return
	}
	shift := -t.groups[0].extent().first
	for i, group := range t.groups {
		t.groups[i] = &editedGroup{rowGroup: group, shift: shift, edit: func(row *Row) {
			if row.Time.Clock != NoClock {
				row.Time.Clock = RelativeClock
			}
		}}
	}
}

// editedGroup changes rows as they are loaded.
type editedGroup struct {
	rowGroup
	shift int64
	edit  func(*Row)
}

func (g *editedGroup) extent() extent {
	e := g.rowGroup.extent()
	return extent{e.rows, e.first + g.shift, e.last + g.shift}
}

func (g *editedGroup) load() ([]record, error) {
	records, err := g.rowGroup.load()
	for i := range records {
		records[i].Time.Sent += g.shift
		g.edit(&records[i].Row)
	}
	return records, err
}
