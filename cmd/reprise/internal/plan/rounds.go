package plan

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/reprise/reprise/cmd/reprise/internal/flagvalue"
	"github.com/reprise/reprise/replay"
)

// defaultMaxRounds is the most rounds that `--rounds auto` runs, unless the user says otherwise.
const defaultMaxRounds = 10

// Rounds is a number of rounds, or "auto". The zero value means one round.
type Rounds struct {
	// Count is the number of rounds. It is 0 if Auto is set.
	Count int
	// Auto is set if rounds are added until the verdict is clear.
	Auto bool
}

// Set reads "auto", or a number of at least 1.
func (r *Rounds) Set(text string) error {
	if strings.EqualFold(text, "auto") {
		*r = Rounds{Auto: true}
		return nil
	}
	count, err := flagvalue.ParseWhole[int](text)
	if err != nil || count < 1 {
		return errors.New("give a number of at least 1, or auto")
	}
	*r = Rounds{Count: count}
	return nil
}

// setRounds gives the plan its rounds. maxRounds is 0 unless the user gave it.
func (p *Plan) setRounds(rounds Rounds, maxRounds int) {
	p.AutoRounds = rounds.Auto
	p.Rounds = max(1, rounds.Count)
	if rounds.Auto {
		p.Rounds = cmp.Or(maxRounds, defaultMaxRounds)
	}
}

// CheckAutoRounds fails if a plan that is to add rounds until its verdict is clear can have no verdict.
func CheckAutoRounds(p replay.Plan) error {
	switch {
	case len(p.Targets) < 2:
		return errors.New("--rounds auto stops when one target is clearly better than the others, so it needs two")
	case slices.ContainsFunc(p.Workloads, Searches):
		return errors.New(
			"--rounds auto compares the targets at the same loads, but --slo tries different loads on each; " +
				"give a number of rounds")
	case p.Rounds < 3:
		return errors.New("--max-rounds must be at least 3")
	}
	return nil
}
