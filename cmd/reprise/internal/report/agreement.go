package report

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/traces"
)

// namesOf lists once the name of each run that a test chooses.
func namesOf(runs []analyze.RunSummary, chosen func(*analyze.RunSummary) bool) []string {
	var names []string
	for i := range runs {
		if chosen(&runs[i]) && !slices.Contains(names, runs[i].Name) {
			names = append(names, runs[i].Name)
		}
	}
	return names
}

// addUnchecked ends the verdict with the runs whose answers were not held against the baseline's, if there are any.
func (v *comparisonView) addUnchecked() {
	unchecked := namesOf(v.Runs, func(r *analyze.RunSummary) bool {
		return !r.Baseline && statusOf(r) == traces.Complete && r.Agreement == nil
	})
	if len(unchecked) > 0 {
		v.page.Lead("Caution, answers not checked: nothing shows that " + listed(unchecked) +
			" answered as the baseline did.")
	}
}

func isUnsound(r *analyze.RunSummary) bool { return len(r.Unsound) > 0 }

// unsoundCaveat names the runs whose answers were unsound. The sentence begins with a space, and is empty if there are
// none.
func unsoundCaveat(runs []analyze.RunSummary) string {
	unsound := namesOf(runs, isUnsound)
	if len(unsound) == 0 {
		return ""
	}
	return " The answers of " + listed(unsound) + " were unsound."
}

// addSoundness shows all that is known of the answers of a trial's runs.
func (v *comparisonView) addSoundness(runs []analyze.RunSummary) {
	hasCounts := slices.ContainsFunc(runs, func(r analyze.RunSummary) bool {
		return r.Quiz != nil || r.Agreement != nil
	})
	hasKinds := slices.ContainsFunc(runs, func(r analyze.RunSummary) bool { return r.Answers != nil })
	if !hasCounts && !hasKinds {
		return
	}
	v.page.Heading("Were the answers sound?")
	if hasCounts {
		v.addAgreementTable(runs)
	}
	if hasCounts && hasKinds {
		v.page.Gap()
	}
	v.addAnswers(runs)
	for _, r := range runs {
		for _, fault := range r.Unsound {
			v.page.Bullet(fault + ", so it cannot win.")
		}
	}
	for _, r := range runs {
		if r.Agreement != nil && len(r.Agreement.Differences) > 0 {
			v.addDifferences(r.Name, baselineOf(runs).Name, r.Agreement.Differences)
		}
	}
}

func (v *comparisonView) addAgreementTable(runs []analyze.RunSummary) {
	table := v.newSideBySide(runs)
	table.addValues(page.Plain("simple questions right"), func(r *analyze.RunSummary) string {
		if r.Quiz == nil {
			return "not asked"
		}
		return fmt.Sprintf("%d of %d", r.Quiz.Right, r.Quiz.Asked)
	})
	table.addValues(page.Plain("replies that agree with "+baselineOf(runs).Name), func(r *analyze.RunSummary) string {
		switch {
		case r.Baseline:
			return ""
		case r.Agreement == nil:
			return "not checked"
		default:
			return human.Count(r.Agreement.Agreed) + " of " + human.Count(r.Agreement.Compared)
		}
	})
	table.addCountsUnlessZero(page.Plain("others that may differ by chance"), func(r *analyze.RunSummary) int64 {
		if r.Agreement == nil {
			return 0
		}
		return r.Agreement.Excused
	})
	v.page.Table(table.Table)
	if allFailedTheQuiz(runs) {
		v.page.Paragraph("No run got most of the quiz right, which is usual for a simulated engine or a test model. " +
			"So the runs' answers are only compared with one another.")
	}
}

// allFailedTheQuiz reports whether every run took the quiz, and none got over half of it right.
func allFailedTheQuiz(runs []analyze.RunSummary) bool {
	return !slices.ContainsFunc(runs, func(r analyze.RunSummary) bool {
		return r.Quiz == nil || 2*r.Quiz.Right > r.Quiz.Asked
	})
}

func (v *comparisonView) addDifferences(name, baseline string, differences []analyze.ReplyDifference) {
	v.page.Heading("Where " + name + " differs most from " + baseline)
	for _, difference := range differences {
		theirs := "(it kept no text)"
		if difference.Baseline != nil {
			theirs = *difference.Baseline
		}
		v.page.Paragraph("Request " + difference.Request + ":")
		v.page.Bullet(baseline + ": " + theirs)
		v.page.Bullet(name + ": " + difference.Reply)
	}
}
