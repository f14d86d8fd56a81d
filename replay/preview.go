package replay

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/replay/internal/compose"
	"github.com/reprise/reprise/replay/internal/prose"
	"github.com/reprise/reprise/replay/internal/schedule"
)

// Forecast says what one workload would send.
type Forecast struct {
	// Workload is the [Workload.Name].
	Workload string
	// Levels has an entry for each load level of the options. A search may add others.
	Levels []LevelForecast
	// Targets has an entry for each target of the plan.
	Targets []TargetForecast
}

// LevelForecast gives the size of one trial, which is the same for every target.
type LevelForecast struct {
	// Load names the level, as [Trial.Load] does.
	Load string
	// Requests counts all the requests, including WarmupRequests and SyntheticRequests.
	Requests int64
	// WarmupRequests counts the requests that are known beforehand not to be measured.
	WarmupRequests int64
	// SyntheticRequests counts the requests whose text is made up.
	SyntheticRequests int64
	// Sessions counts the sessions, including their clones. It is zero if no row belongs to one.
	Sessions int64
	// InputTokens is the recorded length of all prompts, multiplied by [Options.Scale].
	InputTokens int64
	// OutputTokens is the same for the replies. A reply of unknown length counts as zero.
	OutputTokens int64
	// LongestTokens is the same for the longest prompt with its reply.
	LongestTokens int64
	// Duration is how long the trial takes on an engine that is as fast as the recorded one. It is zero for a closed
	// loop over a trace that does not say how fast that was.
	Duration time.Duration
	// Caveat says how the trial may differ from these figures, or from its load. It is empty if it should not.
	Caveat string
}

// TargetForecast says how the requests of the first level would be changed for one target.
type TargetForecast struct {
	// Target is the [Target.Name].
	Target string
	// Engine is the kind of engine that the target was taken for.
	Engine string
	// Changes has a sentence for each way in which requests would differ from the recorded work. Empty means none.
	Changes []string
	// Path is the route of the first request. It is empty if there are no requests.
	Path string
	// Body is the body of the first request. It is nil if there are no requests.
	Body []byte
}

// Preview reads the traces of a plan, and returns what [Run] would send of each. It reaches no target, so it takes each
// for the kind of engine that its Engine or else its Name gives, or failing that for a plain OpenAI server.
func Preview(ctx context.Context, plan Plan) ([]Forecast, error) {
	workloads, err := surveyAll(ctx, &plan)
	if err != nil {
		return nil, err
	}
	var forecasts []Forecast
	for _, w := range workloads {
		forecast, err := previewWorkload(ctx, w, plan.Targets, plan.Shard)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", w.Name, err)
		}
		forecasts = append(forecasts, forecast)
	}
	return forecasts, nil
}

func previewWorkload(ctx context.Context, w *workload, targets []Target, shard Shard) (Forecast, error) {
	forecast := Forecast{Workload: w.Name}
	var previews []*targetPreview
	for _, t := range targets {
		previews = append(previews, newTargetPreview(t, w))
	}
	for _, level := range w.levels() {
		levelForecast, err := previewLevel(ctx, w, level, shard, previews)
		if err != nil {
			return Forecast{}, err
		}
		forecast.Levels = append(forecast.Levels, levelForecast)
		for _, preview := range previews {
			preview.forecast.Changes = preview.changes.sentences(levelForecast.Requests)
			forecast.Targets = append(forecast.Targets, preview.forecast)
		}
		previews = nil // Requests are built only for the first level.
	}
	return forecast, nil
}

// previewLevel counts the turns of a level, and has each of the targets build their requests.
func previewLevel(
	ctx context.Context, w *workload, level schedule.Shape, shard Shard, targets []*targetPreview,
) (LevelForecast, error) {
	counter := levelCounter{
		level:    level,
		policy:   w.policy(0),
		forecast: LevelForecast{Load: levelName(level)},
		sessions: map[string]bool{},
	}
	for turn, err := range shard.ownTurns(w.turns(ctx, level), level.Causal) {
		if err != nil {
			return LevelForecast{}, err
		}
		isSent := counter.add(turn)
		if !isSent {
			continue
		}
		for _, t := range targets {
			if err := t.add(turn); err != nil {
				return LevelForecast{}, fmt.Errorf("row %q: %w", turn.Source.ID, err)
			}
		}
	}
	forecast := counter.forecast
	switch {
	case level.Concurrency > 0:
		forecast.Duration, forecast.Caveat = counter.closedLoopDuration()
	case shard.Count > 0:
		forecast.Caveat = fmt.Sprintf("this is the part of shard %d of %d", shard.Index, shard.Count)
	default:
		if achieved := w.achieved(level, forecast.Requests, 0); achieved > 0 {
			forecast.Caveat = describeShortfall(level, achieved)
		}
	}
	return forecast, nil
}

// levelCounter adds up the turns of one level.
type levelCounter struct {
	level    schedule.Shape
	policy   compose.Policy
	forecast LevelForecast
	sessions map[string]bool
	// busy is the time that one client would take over all the turns.
	busy time.Duration
}

// add counts a turn. It reports false, and counts nothing, for a turn from which no request can be built.
func (c *levelCounter) add(turn *schedule.Turn) bool {
	input := c.policy.InputTokens(&turn.Row)
	madeUp := c.policy.MakesUp(&turn.Row)
	if madeUp && input == 0 {
		return false
	}
	output, recorded := c.policy.OutputTokens(&turn.Row)
	if !recorded {
		output = 0
	}
	f := &c.forecast
	f.Requests++
	if turn.Warmup {
		f.WarmupRequests++
	}
	if madeUp {
		f.SyntheticRequests++
	}
	if turn.Session != "" && !c.sessions[turn.Session] {
		c.sessions[turn.Session] = true
		f.Sessions++
	}
	f.InputTokens += input
	f.OutputTokens += output
	f.LongestTokens = max(f.LongestTokens, input+output)
	f.Duration = max(f.Duration, turn.At+turn.Time.End.Value)
	c.busy += turn.Time.End.Value
	if c.level.Causal {
		c.busy += turn.Think.Value
	}
	return true
}

// closedLoopDuration returns how long the clients of a closed loop take, with a caveat if a time limit may stop them.
func (c *levelCounter) closedLoopDuration() (duration time.Duration, caveat string) {
	clients := max(1, min(int64(c.level.Concurrency), c.forecast.Requests))
	duration = c.busy / time.Duration(clients)
	limit := c.level.Warmup + c.level.Limit()
	if c.level.Duration > 0 && (duration == 0 || duration > limit) {
		return limit, "it sends only as many of these as the engine serves within --duration"
	}
	return duration, ""
}

// targetPreview builds the requests for one target, and counts what they change.
type targetPreview struct {
	forecast TargetForecast
	composer compose.Composer
	changes  changeCounts
}

func newTargetPreview(t Target, w *workload) *targetPreview {
	kind := cmp.Or(engine.Named(t.Engine), engine.Named(t.Name), engine.Generic)
	if base := t.baseURL(); t.Engine == "" && base != nil && engine.ParseAzureAddress(base).Certain {
		kind = engine.Azure
	}
	abilities := compose.Abilities{Kind: kind, Model: cmp.Or(t.Model, kind.Model), Prose: prose.Uncalibrated()}
	abilities.UnpinnedRoutes = w.needs.Samples.UnpinnedRoutes(kind)
	return &targetPreview{
		forecast: TargetForecast{Target: t.Name, Engine: kind.Name},
		composer: compose.Composer{Abilities: abilities, Policy: w.policy(0)},
	}
}

func (t *targetPreview) add(turn *schedule.Turn) error {
	request, err := t.composer.Compose(turn, nil)
	if err != nil {
		return err
	}
	t.changes.add(request.Changes)
	if t.forecast.Body == nil {
		t.forecast.Path = request.Path
		t.forecast.Body = request.Body
	}
	return nil
}
