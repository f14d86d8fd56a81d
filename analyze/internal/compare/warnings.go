package compare

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/trials"
)

// namedWarnings is the warnings on one run, or on one trial.
type namedWarnings struct {
	name     string
	warnings []string
}

// Warnings returns the warnings on all the trials and their runs. What is true of all is said once, and anything else
// begins with the name of the trial or the run of which it is true.
func Warnings(judged []Trial) []string {
	var ofTrials []namedWarnings
	for _, trial := range judged {
		ofTrials = append(ofTrials, namedWarnings{name: trial.Name, warnings: trial.warnings()})
	}
	return mergeWarnings(ofTrials)
}

func (t Trial) warnings() []string {
	var warnings []string
	var ofRuns []namedWarnings
	for _, r := range t.Runs {
		for _, difference := range r.Unequal {
			warnings = append(warnings, "unequal work: "+difference)
		}
		if r.Unpaired {
			warnings = append(warnings, "unpaired: the results do not show that the runs had the same prompts, "+
				"or the same prefix sharing, so they are compared as wholes, not request by request")
		}
		for _, fault := range r.faults() {
			warnings = append(warnings, "unsound answers: "+fault)
		}
		for _, caveat := range []string{r.Disturbance(), r.Buffering()} {
			if caveat != "" {
				warnings = append(warnings, caveat)
			}
		}
		warnings = append(warnings, r.doubts...)
		own := r.Warnings
		if r.Buffering() != "" {
			// The comparison has just said what the run's summary says of its bursts.
			own = slices.DeleteFunc(slices.Clone(own), func(text string) bool {
				return strings.HasSuffix(text, trials.WereBuffered)
			})
		}
		ofRuns = append(ofRuns, namedWarnings{name: r.Name, warnings: own})
	}
	return append(slices.Compact(warnings), mergeWarnings(ofRuns)...)
}

// mergeWarnings says each warning once. Unless all the lists have it, it begins with the names of those that do.
func mergeWarnings(lists []namedWarnings) []string {
	var inOrder []string
	names := map[string][]string{}
	for _, list := range lists {
		for _, warning := range list.warnings {
			if names[warning] == nil {
				inOrder = append(inOrder, warning)
			}
			if !slices.Contains(names[warning], list.name) {
				names[warning] = append(names[warning], list.name)
			}
		}
	}
	for i, warning := range inOrder {
		if len(names[warning]) < len(lists) {
			inOrder[i] = strings.Join(names[warning], ", ") + ": " + warning
		}
	}
	return inOrder
}
