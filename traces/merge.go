package traces

// Merge returns one trace with the rows and warnings of all the parts. Closing
// it closes them. Of rows with the same time, those of an earlier part come first.
func Merge(parts ...*Trace) *Trace {
	t := &Trace{}
	for _, part := range parts {
		for _, group := range part.groups {
			t.groups = append(t.groups, &editedGroup{rowGroup: group, laterBy: t.parts, edit: func(*Row) {}})
		}
		t.files = append(t.files, part.files...)
		t.notes = append(t.notes, part.Warnings()...)
		t.parts += max(1, part.parts)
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
	// shift is added to each send time, in nanoseconds.
	shift int64
	// laterBy is the number of parts that were merged in before this group's.
	laterBy int
	edit    func(*Row)
}

func (g *editedGroup) extent() extent {
	e := g.rowGroup.extent()
	return extent{rows: e.rows, first: e.first + g.shift, last: e.last + g.shift}
}

// partOf is the place of a group's source among those that were merged.
func partOf(group rowGroup) int {
	if edited, ok := group.(*editedGroup); ok {
		return edited.laterBy + partOf(edited.rowGroup)
	}
	return 0
}

func (g *editedGroup) load(wanted func(*column) bool) (table, error) {
	loaded, err := g.rowGroup.load(wanted)
	return editedTable{table: loaded, group: g}, err
}

// editedTable is the table of an [editedGroup].
type editedTable struct {
	table
	group *editedGroup
}

func (t editedTable) fill(position int, r *record, wanted func(*column) bool) {
	t.table.fill(position, r, wanted)
	r.Time.Sent += t.group.shift
	t.group.edit(&r.Row)
}
