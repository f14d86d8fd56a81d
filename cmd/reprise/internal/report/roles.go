package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

// roleWords names the parts of a model in prose.
var roleWords = map[string]string{
	"attention_projections": "attention's projections",
	"mlp":                   "the MLP or experts",
	"small_kernels":         "norms and other small kernels",
	"output_head":           "the output head",
	"sampler":               "the sampler",
	"draft_model":           "the draft model",
	"unknown":               "work of no known part",
}

func roleText(name string) string { return cmp.Or(roleWords[name], name) }

// phaseRoles is the parts of the model in one phase.
type phaseRoles struct {
	phase string
	roles []analyze.Role
	// owned sums their time.
	owned time.Duration
	// roofline is nil unless the phase has a floor.
	roofline *analyze.Roofline
}

// rolesByPhase groups the roles, the phase with the most time first. It leaves out a phase in which no part is known
// and that has no floor.
func rolesByPhase(d *analyze.Diagnosis) []phaseRoles {
	var all []phaseRoles
	for _, role := range d.Roles {
		if len(all) == 0 || all[len(all)-1].phase != role.Phase {
			all = append(all, phaseRoles{phase: role.Phase, roofline: rooflineOf(d, role.Phase)})
		}
		last := &all[len(all)-1]
		last.roles = append(last.roles, role)
		last.owned += role.Owned
	}
	all = slices.DeleteFunc(all, func(p phaseRoles) bool {
		attends := func(role analyze.Role) bool { return role.Name == "attention" }
		return p.roofline == nil && !slices.ContainsFunc(p.roles, attends)
	})
	slices.SortStableFunc(all, func(a, b phaseRoles) int { return cmp.Compare(b.owned, a.owned) })
	return all
}

func rooflineOf(d *analyze.Diagnosis, phase string) *analyze.Roofline {
	for i := range d.Roofline {
		if r := &d.Roofline[i]; r.Phase == phase && r.Floor != nil && !r.FromRun {
			return r
		}
	}
	return nil
}

// perStep returns a role's time in the mean step, and the part of that above its floor.
func perStep(role analyze.Role) (owned, above time.Duration) {
	owned = role.Owned / time.Duration(role.Steps)
	if role.Floor == nil {
		return owned, owned
	}
	return owned, owned - *role.Floor/time.Duration(role.Steps)
}

// stepWords names the steps of a phase, as the subject of a sentence.
func stepWords(phase string) string {
	if phase == "unknown" {
		return "A step"
	}
	return "A " + phase + " step"
}

// mainPhaseText says how near the main phase is to the hardware's limit, and where the rest goes. It is empty if no
// part of the model is known.
func mainPhaseText(d *analyze.Diagnosis) string {
	const maxNamed = 3
	phases := rolesByPhase(d)
	if len(phases) == 0 {
		return ""
	}
	main := phases[0]
	var largest []string
	for _, role := range main.roles {
		_, above := perStep(role)
		if role.Name != "one_offs" && len(largest) < maxNamed {
			largest = append(largest, fmt.Sprintf("%s (%s)", roleText(role.Name), human.Duration(above)))
		}
	}
	r := main.roofline
	if r == nil && 2*main.owned < totalsOf(d).busy/time.Duration(len(d.GPUs)) {
		return ""
	}
	if r == nil {
		return fmt.Sprintf("%s spends most in %s.", stepWords(main.phase), strings.Join(largest, ", "))
	}
	limit := "bandwidth"
	if *r.Bound == "compute" {
		limit = "arithmetic"
	}
	text := fmt.Sprintf("%s reaches %s of the hardware's %s: it is busy for %s, and the floor is %s.",
		stepWords(main.phase), percent(*r.ShareOfLimit), limit, human.Duration(r.Busy), human.Duration(*r.Floor))
	if len(main.roles) > 1 && main.roles[0].Name != "unknown" {
		text += " The rest is mostly in " + strings.Join(largest, ", ") + "."
	}
	if r.EvenFloor != nil {
		text += fmt.Sprintf(" That floor assumes that all tokens choose the same experts. "+
			"With random choices it is %s, so much of the experts' time may be unavoidable.",
			human.Duration(*r.EvenFloor))
	}
	return text
}

// addRoles adds a table of the model's parts for each phase that has a twentieth of the first one's time.
func addRoles(p *page.Page, d *analyze.Diagnosis) {
	phases := rolesByPhase(d)
	for _, phase := range phases {
		if 20*phase.owned >= phases[0].owned {
			addRolesOfPhase(p, phase)
		}
	}
	explained := slices.ContainsFunc(d.Warnings, func(warning string) bool { return strings.Contains(warning, "floor") })
	if len(phases) > 0 && len(d.Roofline) == 0 && !d.OnCPU && !explained {
		p.Line("  To see the least possible time of each part, give --model-config and --hardware.")
	}
}

func addRolesOfPhase(p *page.Page, phase phaseRoles) {
	p.Heading(stepWords(phase.phase) + ", by part of the model")
	columns := []page.Column{page.Left("part"), page.Right("time"), page.Right("share")}
	hasFloors := slices.ContainsFunc(phase.roles, func(role analyze.Role) bool { return role.Floor != nil })
	if hasFloors {
		columns = append(columns, page.Right("floor"), page.Right("above it"), page.Right("of the limit"))
	}
	table := page.NewTable(columns...)
	for _, role := range phase.roles {
		owned, above := perStep(role)
		cells := []string{human.Duration(owned), percentOf(role.Owned, phase.owned)}
		switch {
		case role.Floor != nil:
			cells = append(cells, human.Duration(owned-above), human.Duration(above),
				percentOf(*role.Floor, role.Owned))
		case hasFloors:
			cells = append(cells, unknown, unknown, unknown)
		}
		table.Add(role.Name, cells...)
	}
	p.Table(table)
	if r := phase.roofline; r != nil {
		p.Paragraph(floorText(r))
	}
}

// floorText says what the floor of a whole step rests on.
func floorText(r *analyze.Roofline) string {
	text := fmt.Sprintf("The step must move %s and compute %s, so it is %s-bound. That takes at least %s on %s, "+
		"which is %s of the %s that it took.",
		withPrefix(float64(*r.Bytes), "B"), withPrefix(float64(*r.FLOPs), "FLOP"), *r.Bound,
		human.Duration(*r.Floor), cmp.Or(human.Printable(r.Hardware), "this hardware"), percent(*r.ShareOfLimit),
		human.Duration(r.Busy))
	if len(r.Without) > 0 {
		text += " That leaves out " + strings.Join(r.Without, " and ") + ", whose cost is not known."
	}
	if slices.Contains(r.Without, "attention") {
		text += " Attention needs the context lengths, from a run (--run) or detailed step labels."
	}
	return text
}

// addRoleDifferences sets the parts of the model on both sides beside their floors, for the phase with the most time.
func addRoleDifferences(p *page.Page, all []analyze.RoleDifference) {
	if len(all) == 0 {
		return
	}
	p.Heading(stepWords(all[0].Phase) + ", by part of the model")
	columns := []page.Column{page.Left("part"), page.Right("baseline"), page.Right("this one")}
	hasFloors := slices.ContainsFunc(all, func(role analyze.RoleDifference) bool {
		return role.BaselineFloor != nil || role.CandidateFloor != nil
	})
	if hasFloors {
		columns = append(columns, page.Right("floor"), page.Right("baseline reaches"), page.Right("this one reaches"))
	}
	table := page.NewTable(columns...)
	for _, role := range all {
		cells := []string{human.Duration(role.Baseline), human.Duration(role.Candidate)}
		if hasFloors {
			cells = append(cells, floorsText(role),
				reachedText(role.BaselineFloor, role.Baseline), reachedText(role.CandidateFloor, role.Candidate))
		}
		if role.Phase == all[0].Phase {
			table.Add(role.Name, cells...)
		}
	}
	p.Table(table)
}

// floorsText gives the floor of both sides, or the two floors if their steps did different work.
func floorsText(role analyze.RoleDifference) string {
	var texts []string
	for _, floor := range []*time.Duration{role.BaselineFloor, role.CandidateFloor} {
		if floor != nil {
			texts = append(texts, human.Duration(*floor))
		}
	}
	return cmp.Or(strings.Join(slices.Compact(texts), " and "), unknown)
}

func reachedText(floor *time.Duration, took time.Duration) string {
	if floor == nil {
		return unknown
	}
	return percentOf(*floor, took)
}
