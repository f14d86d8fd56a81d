package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/traces"
)

const (
	// maxNesting is how deep the generic reader looks into the objects of a record, and maxNestedFields how many fields
	// it follows there.
	maxNesting      = 3
	maxNestedFields = 1 << 10
	// mostFieldsListed is how many fields a message names.
	mostFieldsListed = 12
)

// generic reads tables and JSON records by the names of their fields. It serves the files that have no format's marks,
// and the formats that are no more than a [preset] of such names.
type generic struct {
	*file
	*fieldSet
	// hasText is set if the records hold their prompts, and not only the lengths.
	hasText bool
	// starts and ends read the times of the sends and of the ends.
	starts, ends *clock

	// positions finds a JSON record's field by its name.
	positions map[string]int
	// partition has the columns that the file's folders stand for.
	partition rawjson.Object
	// cells has the current record's value of each field.
	cells []cell
	// lastTurns has each session's latest request. It is kept only if rows may follow one by a delay.
	lastTurns map[string]lastTurn
}

type lastTurn struct {
	id   string
	sent traces.Timing
	// declared is set once the session has had a delay.
	declared bool
}

// newGeneric returns a reader for the records of which one is given.
func (f *file) newGeneric(first *object, p preset) (*generic, error) {
	var names []string
	for member := range first.raw.Members() {
		names = append(names, member.Name)
	}
	partition := f.partition()
	for _, column := range partition {
		if !first.lists(column.Name) {
			names = append(names, column.Name)
		}
	}
	g := &generic{
		partition: partition,
		file:      f,
		fieldSet:  f.newFieldSet(names, p),
		positions: map[string]int{},
		lastTurns: map[string]lastTurn{},
	}
	for i, name := range names {
		g.positions[name] = i
	}
	g.cells = make([]cell, len(names))
	for i, member := range first.members {
		g.cells[i] = cell{value: member.Value}
	}
	g.fillPartition()
	g.settleByValues()
	if err := g.fill(first.raw, "", 0); err != nil {
		return nil, err
	}
	return g, g.checkRoles()
}

// settleByValues decides by a record's values what its names leave open, and so whether the file holds prompts.
func (g *generic) settleByValues() {
	for plain, r := range map[string]role{"input": inputRole, "output": outputRole} {
		i := g.named(plain)
		if i < 0 || g.fields[i].settled || g.has(r) || len(g.chosen[r]) > 0 {
			continue
		}
		hasOtherPrompt := g.has(messagesRole) || slices.ContainsFunc(g.all[promptRole], func(at int) bool {
			return g.fields[at].plain != "input"
		})
		// Beside a prompt, a string of digits is text.
		text := g.cells[i].text()
		isCount := isNumber(text) && (g.isTable || !g.cells[i].isText() || !hasOtherPrompt)
		if isCount || isMissing(text) && !hasOtherPrompt && g.isTable {
			g.assign(i, r)
		}
	}
	if i := g.named("output"); i >= 0 && i == g.at[outputRole] && !g.fields[i].settled && g.has(promptRole) &&
		!g.has(inputRole) && g.cells[i].isText() {
		g.assign(g.at[outputRole], replyRole)
	}
	g.dropRolesThatDoNotFit()
	// A table's counts are enough, and its text need not be UTF-8.
	givesLengths := g.InputColumn != "" || g.has(hashesRole) || g.isTable && g.has(inputRole)
	g.hasText = g.namesPrompt() && !givesLengths || g.PromptColumn != ""
	g.dropTextRoles()
}

// dropRolesThatDoNotFit takes the role from each field whose value shows that its name meant something else.
func (g *generic) dropRolesThatDoNotFit() {
	for i := range g.fields {
		f := &g.fields[i]
		c := g.cells[i]
		if c.isEmpty() || f.settled {
			continue
		}
		fits := true
		switch f.role {
		case bodyRole:
			fits = routeOfBody(g.newObject(c.nested())) != noRoute || g.has(routeRole) && c.nested().IsObject()
		case usageRole:
			fits = c.nested().IsObject()
		case messagesRole:
			fits = c.nested().IsArray()
		case promptRole, systemRole:
			fits = c.isText() || c.value.IsArray()
		case routeRole:
			// A data set may say where its text came from.
			fits = g.has(bodyRole) || isRoute(c.text())
		case sessionRole, modelRole, statusRole:
			fits = !c.value.IsObject()
		default:
		}
		if !fits {
			g.assign(i, noRole)
		}
	}
}

// dropTextRoles takes the roles that are of no use, given where the prompt is. Beside a whole request or a list of
// messages, other text is no part of it.
func (g *generic) dropTextRoles() {
	var dropped []role
	switch {
	case !g.hasText:
		dropped = []role{bodyRole, routeRole, messagesRole, systemRole, promptRole}
	case g.PromptColumn != "":
		dropped = []role{bodyRole, messagesRole}
	case g.has(bodyRole):
		dropped = []role{messagesRole, systemRole, promptRole}
	case g.has(messagesRole):
		dropped = []role{promptRole}
	}
	for _, r := range dropped {
		for _, i := range slices.Clone(g.all[r]) {
			g.assign(i, noRole)
		}
	}
}

// checkRoles names what is missing. A table of lengths without times must say so.
func (g *generic) checkRoles() error {
	var missing []string
	need := func(r role, isNeeded bool) {
		if !g.has(r) && isNeeded || len(g.all[r]) < len(g.chosen[r]) {
			missing = append(missing, meanings[r].flag)
		}
	}
	if g.TimeColumn != NoColumn {
		need(timeRole, g.isTable && !g.hasText)
	}
	hasCounts := g.hasText || g.has(usageRole) || g.newObject(g.cell(replyRole).nested()).has("usage")
	need(inputRole, !hasCounts)
	need(outputRole, !hasCounts)
	need(sessionRole, false)
	need(promptRole, false)
	if len(missing) == 0 {
		return g.doubt
	}
	var names []string
	for _, f := range g.fields {
		names = append(names, quoted(f.name))
	}
	advice := strings.Join(missing, ", ")
	if !g.has(inputRole) && !hasCounts && g.PromptColumn == "" {
		advice += "; or the prompt's text with --prompt-column"
	}
	return fmt.Errorf("not a known format: among %s, name the columns with %s", listed(names, mostFieldsListed), advice)
}

// fill puts the values of a JSON object into the cells, and adds the fields that are new. It looks into the objects
// that have no role, so that nothing in them is passed over unseen.
func (g *generic) fill(record rawjson.Value, path string, depth int) error {
	for member := range record.Members() {
		name := path + member.Name
		i, known := g.positions[name]
		if !known {
			if depth > 0 && len(g.fields) >= maxNestedFields {
				continue
			}
			if len(g.fields) == maxFields {
				return fatal{errTooManyKeys}
			}
			i = g.addField(name, cell{value: member.Value})
		}
		g.cells[i] = cell{value: member.Value}
		f := &g.fields[i]
		isOpen := f.role == noRole && !f.settled && !g.isSetting(f)
		if isOpen && member.Value.IsObject() && depth < maxNesting {
			if err := g.fill(member.Value, name+".", depth+1); err != nil {
				return err
			}
		}
	}
	return g.doubt
}

// fillPartition gives the columns of the file's folders their values, unless the record has its own.
func (g *generic) fillPartition() {
	for _, column := range g.partition {
		if i, known := g.positions[column.Name]; known && g.cells[i].isEmpty() {
			g.cells[i] = cell{value: column.Value}
		}
	}
}

// addField adds a field that the first record did not have, and returns its position.
func (g *generic) addField(name string, value cell) int {
	i := len(g.fields)
	g.positions[name] = i
	g.cells = append(g.cells, value)
	g.addFields([]string{name})
	g.dropRolesThatDoNotFit()
	g.dropTextRoles()
	return i
}

func (g *generic) read(record *object) error {
	clear(g.cells)
	g.fillPartition()
	if err := g.fill(record.raw, "", 0); err != nil {
		return fatal{err}
	}
	return g.addCells(record)
}

// readRow is [generic.read] for a row of a table.
func (g *generic) readRow(cells []string) error {
	clear(g.cells)
	for i, text := range cells[:min(len(cells), len(g.cells))] {
		g.cells[i].written = text
	}
	g.fillPartition()
	return g.addCells(nil)
}

// cell returns the current record's value for a role. It is empty if no field has that role.
func (g *generic) cell(r role) cell {
	if !g.has(r) {
		return cell{}
	}
	return g.cells[g.at[r]]
}

// addCells makes the rows of the current record, which is nil in a table.
func (g *generic) addCells(record *object) error {
	d := &draft{reader: g, record: record}
	d.readFields()
	if err := g.checkIgnored(); err != nil {
		return err
	}
	if d.err == nil && g.preset.adjust != nil {
		d.err = g.preset.adjust(d)
	}
	if d.err != nil {
		return d.err
	}
	if d.Order.SessionHint != "" && (g.has(delayRole) || g.preset.units[delayRole] != 0) {
		return g.addTurn(&d.Row)
	}
	return g.addRow(&d.Row)
}

// addTurn adds a request that may follow the one before in its session by a delay.
func (g *generic) addTurn(row *traces.Row) error {
	session := row.Order.SessionHint
	last := g.lastTurns[session]
	declares := last.id != "" && (row.Order.Think.Valid || last.declared)
	if declares {
		row.Order.Session = session
		row.Order.DependsOn = []string{last.id}
	}
	next := lastTurn{
		id:       g.nextID(),
		sent:     traces.Timing{Clock: row.Time.Clock, Sent: row.Time.Sent},
		declared: declares,
	}
	if err := g.addRow(row); err != nil {
		return err
	}
	g.lastTurns[session] = next
	return nil
}

// addRow adds a request with its text or its lengths. One that failed needs neither, nor does a table's row with a
// time.
func (g *generic) addRow(row *traces.Row) error {
	usage := &row.Reply.Usage
	switch {
	case g.hasText:
		return g.addText(row)
	case usage.Input.Valid || usage.Output.Valid && g.isTable:
	case !g.isTable && row.Succeeded() && g.has(inputRole):
		return fmt.Errorf("%q is missing", g.fields[g.at[inputRole]].name)
	case row.Time.Clock == traces.NoClock || !g.isTable && row.Succeeded():
		return errors.New("it has no token counts")
	}
	return g.add(row)
}

// unitOf returns the unit of a role's field, by its own name or by the format. It is 0 if neither gives one.
func (g *generic) unitOf(r role) time.Duration {
	return cmp.Or(g.fields[g.at[r]].unit, g.preset.units[r])
}
