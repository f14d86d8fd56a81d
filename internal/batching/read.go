package batching

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// minRequests is the fewest requests with latencies that a load must have.
const minRequests = 4

// These say why a trial cannot be fitted to.
var (
	ErrPredicted   = errors.New("it is a prediction, and not a measurement")
	ErrNoLatencies = errors.New("it has fewer than 4 successful requests with token counts and an end-to-end latency")
	ErrReversed    = errors.New("its TTFTs are longer than its end-to-end latencies; check the units of those columns")
	ErrNoSendTimes = errors.New(
		"it has neither send times nor a number of clients, so nothing shows which requests overlapped",
	)
)

// Read returns what one trial of a run, or a whole capture or table, shows of its engine.
func Read(trial *traces.Trace) (Load, error) {
	r := &reader{windows: map[windowName]*readWindow{}, settings: trials.Settings(trial)}
	for row, err := range trial.Rows() {
		if err != nil {
			return Load{}, err
		}
		if row.Predicted {
			return Load{}, ErrPredicted
		}
		asked := Request{Input: row.Reply.Usage.Input.Value, Output: row.Reply.Usage.Output.Value}
		if err := asked.Check(); err != nil {
			return Load{}, err
		}
		r.add(&row)
	}
	kind := r.kindOf(trial)
	load := Load{Stated: statedLimits(trial, kind), Simulated: r.simulated, kindIsKnown: kind != engine.Unknown}
	level, _ := trials.SplitRepeats(r.settings.Load)
	if trials.Kind(level) == "concurrency" && !strings.Contains(level, ",") {
		load.clients = int(trials.Level(level))
	}
	load.mayBeCut = r.settings.Load == "" && r.hasSendTimes
	load.isReplay = r.settings.Cache != ""
	r.settleCache(&load.Stated, kind)
	for _, w := range r.inOrder {
		if !r.hasSendTimes {
			if err := w.layOut(r.settings.Load); err != nil {
				return Load{}, err
			}
		}
		load.survey(w)
		load.Windows = append(load.Windows, w.Window)
	}
	if load.Requests() < minRequests {
		return Load{}, ErrNoLatencies
	}
	if r.reversed > load.Requests()/10 {
		return Load{}, ErrReversed
	}
	load.Failed = r.failed
	load.Steps = r.steps()
	return load, nil
}

// reader collects the rows of a trial.
type reader struct {
	settings traces.Settings
	prompts  Prompts
	chains   link.Chains
	witness  engine.Witness
	// windows has a window for each round of each replica, and inOrder the same as they first appeared.
	windows      map[windowName]*readWindow
	inOrder      []*readWindow
	hasSendTimes bool
	simulated    bool
	// reversed counts the requests that ended before their first token, and failed those that did not succeed.
	reversed, failed int
	// chunks counts the chunk times that have been kept.
	chunks int
}

type windowName struct {
	round   int64
	replica string
}

type readWindow struct {
	Window
	// origin is the first request's send time.
	origin int64
	// tokenTimes has, for each request, when each of its tokens came. It is nil for one whose chunks do not tell.
	tokenTimes [][]time.Duration
}

func (r *reader) add(row *traces.Row) {
	// maxChunks bounds the memory for chunk times, of which a small part shows the steps.
	const maxChunks = 2_000_000
	usage := &row.Reply.Usage
	output := cmp.Or(usage.Output.Value, int64(len(row.Time.Chunks)))
	if row.Reply.Outcome == traces.Failed {
		r.failed++
	}
	if row.Trial.Phase == traces.PhaseProfiled || usage.Input.Value <= 0 || output <= 0 {
		return
	}
	r.witness.Add(row)
	r.settings.Load = cmp.Or(r.settings.Load, row.Trial.Load) // A file has no manifest.
	r.simulated = r.simulated || row.Simulated
	r.hasSendTimes = row.Time.Clock != traces.NoClock
	w := r.windowOf(row)
	request := Measured{
		Request: Request{Input: usage.Input.Value, Output: output, Cached: usage.Cached},
		Sent:    time.Duration(row.Time.Sent - w.origin).Seconds(),
		Times:   latenciesOf(row, output),
	}
	if request.TTFT > request.EndToEnd && request.EndToEnd > 0 {
		r.reversed++
	}
	request.Counts = row.Succeeded() && row.Trial.Phase != traces.PhaseWarmup && request.EndToEnd > 0
	if r.settings.Cache != "none" {
		row.Request.Prefix = r.chains.Prefix(row)
		// Each round has cache marks of its own.
		prompt, reusable := r.prompts.Add(row, request.Input, Clone{Copy: int(row.Trial.Round.Value)})
		request.Prompt = prompt
		request.reusable = traces.Optional[int64]{Value: reusable, Valid: prompt != nil}
	}
	var tokenTimes []time.Duration
	if int64(len(row.Time.Chunks)) == output && row.TPOT().Valid && r.chunks < maxChunks {
		tokenTimes = slices.Clone(row.Time.Chunks)
		r.chunks += len(tokenTimes)
	}
	w.Requests = append(w.Requests, request)
	w.tokenTimes = append(w.tokenTimes, tokenTimes)
}

func (r *reader) windowOf(row *traces.Row) *readWindow {
	name := windowName{row.Trial.Round.Value, row.Trial.Replica}
	if r.windows[name] == nil {
		r.windows[name] = &readWindow{origin: row.Time.Sent}
		r.inOrder = append(r.inOrder, r.windows[name])
	}
	return r.windows[name]
}

func latenciesOf(row *traces.Row, output int64) Times {
	times := Times{
		TTFT:     max(0, row.TTFT().Value.Seconds()),
		TPOT:     row.TPOT().Value.Seconds(),
		EndToEnd: max(0, row.EndToEnd().Value.Seconds()),
	}
	if row.Time.Buffered() || row.Reply.TokensHidden {
		times.TTFT = 0 // The first token came before the stream showed it.
	}
	// A table may have only the two ends of a reply.
	if times.TPOT == 0 && times.TTFT > 0 && times.EndToEnd > times.TTFT && output > 1 && row.Reply.Choices <= 1 {
		times.TPOT = (times.EndToEnd - times.TTFT) / float64(output-1)
	}
	return times
}

// kindOf returns the kind of the trial's engine, which is never nil.
func (r *reader) kindOf(trial *traces.Trace) *engine.Kind {
	for _, manifest := range trial.Manifests() {
		if kind := engine.Named(manifest.Engine.Name); kind != nil {
			return kind
		}
	}
	return r.witness.Kind()
}

func statedLimits(trial *traces.Trace, kind *engine.Kind) Limits {
	setup := engine.StoredSetup(trial.Manifests())
	var ranks int64
	for _, manifest := range trial.Manifests() {
		if serving := manifest.Engine.Serving; serving != nil {
			ranks = int64(serving.Data)
		}
	}
	unknown := new(int64)
	return Limits{
		KVTokens:      *cmp.Or(setup.KVTokens, unknown),
		MaxBatch:      *cmp.Or(setup.MaxBatch, unknown),
		BatchTokens:   *cmp.Or(setup.BatchTokens, unknown),
		Ranks:         ranks,
		NoReuse:       setup.PrefixCaching != nil && !*setup.PrefixCaching,
		HasSlots:      kind.HasSlots,
		PrefillsAlone: kind.PrefillsAlone,
	}
}

// settleCache forgets counts of cached tokens that mean nothing. If real ones show that nothing was reused although
// much could have been, it takes the cache to be off.
func (r *reader) settleCache(limits *Limits, kind *engine.Kind) {
	var input, reusable, cached int64
	for _, w := range r.inOrder {
		for i := range w.Requests {
			request := &w.Requests[i]
			if kind.ReportsZeroCached && request.Cached.Value == 0 {
				request.Cached = traces.Optional[int64]{}
			}
			if request.Cached.Valid {
				input += request.Input
				reusable += request.reusable.Value
				cached += request.Cached.Value
			}
		}
	}
	if cached == 0 && reusable > input/5 {
		limits.NoReuse = true
	}
}

// layOut makes a closed loop of a window without send times. The times that it gives show only which requests met.
func (w *readWindow) layOut(load string) error {
	if !trials.IsClosedLoop(load) || trials.Kind(load) == "rate" {
		return ErrNoSendTimes
	}
	w.Clients = max(1, min(int(trials.Level(load)), len(w.Requests)))
	freeAt := make([]float64, w.Clients)
	for i := range w.Requests {
		client := slices.Index(freeAt, slices.Min(freeAt))
		w.Requests[i].Sent = freeAt[client]
		freeAt[client] += w.Requests[i].EndToEnd
		w.tokenTimes[i] = nil
	}
	return nil
}

// survey notes the most that a window had in flight and decoding.
func (l *Load) survey(w *readWindow) {
	type change struct {
		at                         float64
		inFlight, decoding, tokens int64
	}
	changes := make([]change, 0, 3*len(w.Requests))
	for _, r := range w.Requests {
		l.Extent.Context = max(l.Extent.Context, r.Input+r.Output)
		end := r.Sent + r.EndToEnd
		// The start and the end of a reply are left out, since the clients see them a little apart.
		margin := 0.05 * (r.EndToEnd - r.TTFT)
		tokens := r.Input + r.Output/2
		if r.EndToEnd > r.TTFT {
			changes = append(changes,
				change{at: r.Sent, inFlight: 1},
				change{at: r.Sent + r.TTFT + min(margin, r.TPOT), decoding: 1, tokens: tokens},
				change{at: end - min(margin, r.TPOT), inFlight: -1, decoding: -1, tokens: -tokens})
		}
	}
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	var now change
	for _, c := range changes {
		now.inFlight += c.inFlight
		now.decoding += c.decoding
		now.tokens += c.tokens
		l.peakInFlight = max(l.peakInFlight, now.inFlight)
		l.Extent.Batch = max(l.Extent.Batch, now.decoding)
		l.peakTokens = max(l.peakTokens, now.tokens)
	}
}
