package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// shortfalls counts the requests whose slow part a target never did. Percentiles leave them out, which flatters it.
type shortfalls struct {
	rateLimited int
	// onlyReasoned counts the replies that reached their limit in hidden reasoning.
	onlyReasoned int
}

func (s *shortfalls) add(row *traces.Row) {
	if trials.IsRateLimited(&row.Reply) {
		s.rateLimited++
	}
	if trials.OnlyReasoned(row) {
		s.onlyReasoned++
	}
}

// checkShortfalls allows a hundredth of the requests to have been rate limited, and as many to have shown no token.
// It does not matter whether the other side had the same trouble.
func (s *Side) checkShortfalls() {
	requests := len(s.requests)
	if limited := s.shortfalls.rateLimited; limited*100 > requests {
		s.differ(allMeasures, fmt.Sprintf("%s was rate limited on %d of %d requests, so it served a lighter load",
			s.run.Name, limited, requests))
	}
	if silent := s.shortfalls.onlyReasoned; silent*100 > requests {
		s.differ(allMeasures, fmt.Sprintf(
			"%s spent %d of %d replies entirely on hidden reasoning, and gave no answer in them",
			s.run.Name, silent, requests))
	}
}

// checkRefusedWork wants both engines to have got the same fields, of those that cost work.
func (c *workCheck) checkRefusedWork() {
	for _, sides := range [][2]*Side{{c.own, c.baseline}, {c.baseline, c.own}} {
		refusing := sides[0].run
		other := sides[1].run
		refusedByOther := strings.Split(other.Engine.RefusedWork, ",")
		for field := range strings.SplitSeq(refusing.Engine.RefusedWork, ",") {
			if field != "" && !slices.Contains(refusedByOther, field) {
				c.differf("%s refused the field %s, and so skipped work that %s did",
					refusing.Name, field, other.Name)
			}
		}
	}
}
