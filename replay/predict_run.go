package replay

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/reprise/reprise/internal/capacity"
	"github.com/reprise/reprise/internal/describe"
	"github.com/reprise/reprise/replay/internal/predict"
	"github.com/reprise/reprise/traces"
)

// predictedRun collects the rows of a prediction as a run.
type predictedRun struct {
	*predictor
	fleet   predict.Fleet
	spec    trialSpec
	builder traces.Builder
	// load follows the measured rows under no SLO, to show whether a queue grows.
	load *capacity.Trial
	// replicas names them. It is empty if there is one.
	replicas []string
}

func newPredictedRun(p *predictor, fleet predict.Fleet) *predictedRun {
	r := &predictedRun{
		predictor: p,
		fleet:     fleet,
		spec:      newTrialSpec(p.engine.Name, p.source.workload, p.source.level, 1),
	}
	r.load = capacity.NewTrial(traces.Objective{}, p.source.level.Concurrency > 0)
	for i := 0; i < fleet.Replicas && fleet.Replicas > 1; i++ {
		r.replicas = append(r.replicas, "replica "+strconv.Itoa(i+1))
	}
	return r
}

// play plays the traffic that was asked about, and keeps a row for each request.
func (r *predictedRun) play() (predict.Outcome, error) {
	var err error
	outcome := r.source.asked.Play(r.fleet, predict.Watcher{WantsTokens: true, OnReply: func(reply *predict.Reply) {
		row := r.rowOf(reply)
		if !reply.IsWarmup {
			r.load.Add(&row)
		}
		err = cmp.Or(err, r.builder.Add(&row))
	}})
	if err != nil {
		return outcome, errors.Join(err, r.builder.Discard())
	}
	return outcome, nil
}

func (r *predictedRun) rowOf(reply *predict.Reply) traces.Row {
	const idPrefix = "predicted-"
	turn := r.source.turns[reply.Number]
	row := traces.Row{
		ID:        idPrefix + turn.ID,
		Simulated: r.isSimulated,
		Trial: traces.Trial{
			SourceID: turn.Source.ID,
			Copy:     turn.Copy,
			Workload: r.spec.id.Workload,
			Load:     r.spec.id.Load,
			Round:    traces.Some[int64](1),
		},
		Order:   traces.Order{Session: turn.Session, Agent: turn.Agent},
		Request: traces.Request{Dialect: turn.Request.Dialect, Stream: true, Omitted: traces.OmittedByPolicy},
	}
	for _, id := range turn.DependsOn {
		row.Order.DependsOn = append(row.Order.DependsOn, idPrefix+id)
	}
	if len(r.replicas) > 0 {
		row.Trial.Replica = r.replicas[reply.Replica]
	}
	if r.question.Cache != CacheNone {
		row.Request.Model = turn.Request.Model
		row.Request.Prefix = turn.Request.Prefix
		row.Request.Prefix.Hashes = predict.CloneOf(turn).Hashes(turn.Request.Prefix.Hashes)
		describe.ConcealHashes(&row, runKey)
	}
	reply.Describe(&row)
	return row
}

// finish returns the run, whose reports will repeat the notes.
func (r *predictedRun) finish(notes []string) (*traces.Trace, error) {
	rows, err := r.builder.Finish(nil)
	if err != nil {
		return nil, err
	}
	manifest := traces.Manifest{
		Writer:   "predict",
		Command:  "predict",
		Status:   traces.Complete,
		Engine:   r.describeEngine(),
		Settings: r.spec.settings(sharedStart{}, ""),
		Notes:    notes,
	}
	manifest.Rows, _ = rows.Extent()
	for _, note := range notes {
		rows.Note(note)
	}
	return traces.JoinTrials([]*traces.Trace{rows}, []traces.Manifest{manifest}), nil
}

// describeEngine returns the measured engine, with the settings that were predicted.
func (r *predictedRun) describeEngine() traces.Engine {
	var measured traces.Engine
	for _, manifest := range r.engine.Runs[0].Trace.Manifests() {
		measured = manifest.Engine
	}
	limits := describeLimits(r.fleet.Limits)
	engine := traces.Engine{
		Name:         measured.Name,
		Version:      measured.Version,
		Model:        measured.Model,
		Quantization: measured.Quantization,
		Setup: &traces.Setup{
			KVTokens:      limits.KVTokens,
			MaxBatch:      limits.MaxBatch,
			BatchTokens:   limits.BatchTokens,
			PrefixCaching: new(!r.fleet.Limits.NoReuse),
		},
	}
	if len(r.replicas) > 0 {
		engine.Fleet = &traces.Fleet{Routing: string(r.fleet.Routing), Replicas: r.replicas}
	}
	return engine
}
