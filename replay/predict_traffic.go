package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reprise/reprise/replay/internal/predict"
	"github.com/reprise/reprise/replay/internal/schedule"
)

// trafficSource makes traffic of a workload's trace.
type trafficSource struct {
	*workload
	// read returns the turns at a level.
	read func(schedule.Shape) schedule.Stream
	// asked is the traffic at level, which is that of the question, and turns its turns by their serial numbers.
	level schedule.Shape
	asked *predict.Traffic
	turns []*schedule.Turn
}

func newTrafficSource(ctx context.Context, given Workload) (*trafficSource, error) {
	given.Options = given.withDefaults()
	s := &trafficSource{workload: &workload{Workload: given}}
	s.level = s.levels()[0]
	s.read = func(level schedule.Shape) schedule.Stream { return s.turnsWithoutText(ctx, level) }
	if err := cmp.Or(s.checkOneLoad(), s.checkSize()); err != nil {
		return nil, err
	}
	if err := cmp.Or(s.surveyCuts(), s.takeCensus(ctx)); err != nil {
		return nil, err
	}
	var err error
	s.asked, err = predict.NewTraffic(s.read(s.level), s.level, s.policy(0), func(turn *schedule.Turn) {
		s.turns = append(s.turns, turn)
	})
	switch {
	case err != nil:
		return nil, err
	case !slices.ContainsFunc(s.turns, func(turn *schedule.Turn) bool { return !turn.Warmup }):
		return nil, errors.New("no request is left to predict, at this --load and after this --warmup")
	case s.asked.Unsized == s.asked.Requests():
		return nil, errors.New(
			"no request has both the length of its prompt and that of its reply; replay it once, " +
				"and predict from that run",
		)
	}
	return s, nil
}

// checkSize fails if the traffic has more requests than a prediction can hold in memory.
func (s *trafficSource) checkSize() error {
	const most = 3_000_000
	rows, span := s.Trace.Extent()
	requests := float64(rows) * s.level.Load * float64(max(1, s.level.Repeats))
	if s.level.Duration > 0 && s.level.Concurrency == 0 && span > 0 {
		requests *= min(1, float64(s.level.Warmup+s.level.Duration)/float64(s.level.Scaled(span)))
	}
	if requests > most {
		return fmt.Errorf(
			"that is about %.0f requests, and a prediction takes at most 3,000,000; give a shorter --duration",
			requests,
		)
	}
	return nil
}
