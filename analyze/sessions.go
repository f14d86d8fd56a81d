package analyze

import (
	"cmp"
	"slices"
	"time"

	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/analyze/internal/serving"
	"github.com/reprise/reprise/analyze/internal/summary"
	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/traces"
)

// Session is one task's requests, those of its sub-agents included, and where its time went.
type Session struct {
	// Name is the client's name for it, or else the id of its first request.
	Name string `json:"session"`
	// Round numbers the measured rounds of a run from 1. It is 0 outside a run.
	Round int64 `json:"round,omitempty"`
	// Simulated is set if a simulated engine gave any of its replies.
	Simulated bool `json:"simulated"`
	// Predicted is set if a model of an engine gave the times.
	Predicted bool `json:"predicted"`
	// Offset is the time from the trace's first send to its own. It is nil if the rows have no times.
	Offset *time.Duration `json:"offset_ns"`

	// Turns counts its requests, and Failed those that failed.
	Turns  int64 `json:"turns"`
	Failed int64 `json:"failed"`
	// SubAgents counts its conversations beside the main one.
	SubAgents int64 `json:"sub_agents"`

	// Duration runs from its first send to its last end. It is nil unless every request has both.
	Duration *time.Duration `json:"duration_ns"`
	// Model, Queue and ToolsOrThinking sum to Duration. All are nil if that is, or if its client read a reply slowly.
	// Model is the time in which the engine had one of its requests, and that one was not known to wait.
	Model *time.Duration `json:"model_ns"`
	// Queue is the time in which all its requests waited for others, by the engine's own word or else by an estimate
	// that errs low. It is also nil if no reply was streamed or gave that time.
	Queue *time.Duration `json:"queue_ns"`
	// ToolsOrThinking is the time in which it had no request in flight.
	ToolsOrThinking *time.Duration `json:"tools_or_thinking_ns"`

	// InputTokens and OutputTokens sum the requests that have such a count. Each is nil if none has.
	InputTokens  *int64 `json:"input_tokens"`
	OutputTokens *int64 `json:"output_tokens"`
	// Estimated is set if any of those counts is an estimate, and not the engine's.
	Estimated bool `json:"estimated"`
	// CachedTokens is the input that the engine served from its cache, and CacheHitShare is that over the input of the
	// requests for which it said so. Both are nil if it said so for none.
	CachedTokens  *int64   `json:"cached_tokens"`
	CacheHitShare *float64 `json:"cache_hit_share"`
	// IdealReuseShare is the share of the input that a prefix cache without bounds would have held. It is nil without
	// the hashes of the prompts.
	IdealReuseShare *float64 `json:"ideal_reuse_share"`
}

// Sessions returns the sessions among a trace's measured requests, the longest first. Those without a duration come
// last, the one with the most input first. A request that belongs to no session is left out, though it still keeps
// others waiting.
func Sessions(trace *traces.Trace) ([]Session, error) {
	grouper := sessionGrouper{byKey: map[sessionKey]*sessionTally{}}
	run, err := serving.ReadWithoutTurns(trace, grouper.add)
	if err != nil {
		return nil, err
	}
	// Only the turns and their sessions are needed from here on.
	grouper = sessionGrouper{sessions: grouper.sessions, turns: grouper.turns}
	run.Estimate()
	if err := run.Close(); err != nil {
		return nil, err
	}
	for i, turn := range grouper.turns {
		if turn.session != nil {
			turn.session.addRequest(run.Requests[i], turn.reportedQueue)
		}
	}
	sessions := make([]Session, 0, len(grouper.sessions))
	names := redact.NewCleaner(redact.Secrets{}, nil)
	for _, tally := range grouper.sessions {
		session := tally.finish()
		session.Name = names.Label(session.Name)
		sessions = append(sessions, session)
	}
	slices.SortStableFunc(sessions, func(a, b Session) int {
		return cmp.Or(compareKnown(b.Duration, a.Duration), compareKnown(b.InputTokens, a.InputTokens))
	})
	return sessions, nil
}

// compareKnown orders two values, of which one that is not known is the lesser.
func compareKnown[T int64 | time.Duration](a, b *T) int {
	const unknown = -1
	return cmp.Compare(*cmp.Or(a, new(T(unknown))), *cmp.Or(b, new(T(unknown))))
}

// sessionKey tells a session from its repeat in another round.
type sessionKey struct {
	name  string
	round int64
}

// sessionGrouper finds the session of each measured row.
type sessionGrouper struct {
	linker    link.Linker
	firstSent traces.Optional[int64]
	byKey     map[sessionKey]*sessionTally
	// sessions is in the order of their first requests.
	sessions []*sessionTally
	// turns has one for each measured row.
	turns []sessionTurn
}

// sessionTurn is what only the row shows of a request.
type sessionTurn struct {
	// session is nil if it belongs to none.
	session       *sessionTally
	reportedQueue traces.Optional[time.Duration]
}

// add takes every row in arrival order, and reports whether it is measured.
func (g *sessionGrouper) add(row *traces.Row) bool {
	links := g.linker.Add(row)
	g.firstSent = cmp.Or(g.firstSent, traces.Some(row.Time.Sent))
	if !summary.IsMeasured(row) {
		return false
	}
	turn := sessionTurn{reportedQueue: row.Reply.Engine.Queue}
	if links.Session != "" {
		turn.session = g.sessionOf(sessionKey{links.Session, row.Trial.Round.Value}, row)
		turn.session.addRow(row, links.Agent)
	}
	g.turns = append(g.turns, turn)
	return true
}

func (g *sessionGrouper) sessionOf(key sessionKey, row *traces.Row) *sessionTally {
	if g.byKey[key] != nil {
		return g.byKey[key]
	}
	s := &sessionTally{Session: Session{Name: key.name, Round: key.round}}
	if row.Time.Clock != traces.NoClock {
		s.Offset = new(time.Duration(row.Time.Sent - g.firstSent.Value))
	}
	g.byKey[key] = s
	g.sessions = append(g.sessions, s)
	return s
}

// sessionTally is a session while it is summed.
type sessionTally struct {
	Session
	agents map[string]bool
	// inFlight has the span of each request, and served has that without its wait in the queue.
	inFlight, served                    []timeline.Interval
	lacksTime, hasSlowClient, knowsWait bool
	cached, reusable                    inputShare
}

// inputShare sums some of the input of the requests for which it is known.
type inputShare struct{ part, whole int64 }

func (s *inputShare) add(part traces.Optional[int64], input int64) {
	if part.Valid && input > 0 {
		s.part += min(part.Value, input)
		s.whole += input
	}
}

// share returns nil if it is known of no request.
func (s *inputShare) share() *float64 {
	if s.whole == 0 {
		return nil
	}
	return new(float64(s.part) / float64(s.whole))
}

func (s *sessionTally) addRow(row *traces.Row, agent string) {
	s.Turns++
	if row.Reply.Outcome == traces.Failed {
		s.Failed++
	}
	if agent != "" {
		if s.agents == nil {
			s.agents = map[string]bool{}
		}
		s.agents[agent] = true
	}
	usage := &row.Reply.Usage
	s.InputTokens = plusKnown(s.InputTokens, usage.Input)
	s.OutputTokens = plusKnown(s.OutputTokens, usage.Output)
	s.Estimated = s.Estimated || usage.InputEstimated || usage.OutputEstimated
	s.Simulated = s.Simulated || row.Simulated
	s.Predicted = s.Predicted || row.Predicted
	s.lacksTime = s.lacksTime || row.Time.Clock == traces.NoClock || !row.Time.End.Valid
	s.hasSlowClient = s.hasSlowClient || row.Time.SlowClient
}

// plusKnown adds a count to a sum, which stays nil until one is known.
func plusKnown(sum *int64, count traces.Optional[int64]) *int64 {
	if !count.Valid {
		return sum
	}
	return new(*cmp.Or(sum, new(int64)) + count.Value)
}

func (s *sessionTally) addRequest(r *serving.Request, reportedQueue traces.Optional[time.Duration]) {
	s.cached.add(r.Cached, r.Input)
	s.reusable.add(r.Reusable, r.Input)
	queued := r.Queued
	if reportedQueue.Valid {
		queued = min(max(0, int64(reportedQueue.Value)), r.End-r.Sent)
	}
	s.knowsWait = s.knowsWait || reportedQueue.Valid || r.HasChunks()
	s.inFlight = append(s.inFlight, timeline.Interval{Start: r.Sent, End: r.End})
	s.served = append(s.served, timeline.Interval{Start: r.Sent + queued, End: r.End})
}

func (s *sessionTally) finish() Session {
	s.SubAgents = int64(len(s.agents))
	s.IdealReuseShare = s.reusable.share()
	s.CacheHitShare = s.cached.share()
	if s.CacheHitShare != nil {
		s.CachedTokens = new(s.cached.part)
	}
	if !s.lacksTime {
		s.divideTime()
	}
	return s.Session
}

// divideTime gives each moment one owner, so that sub-agents that work at once do not count twice.
func (s *sessionTally) divideTime() {
	whole := s.inFlight[0]
	for _, span := range s.inFlight {
		whole = whole.Hull(span)
	}
	s.Duration = new(time.Duration(whole.Length()))
	if s.hasSlowClient {
		return
	}
	inFlight := time.Duration(timeline.Covered(timeline.Union(s.inFlight), whole))
	served := time.Duration(timeline.Covered(timeline.Union(s.served), whole))
	s.Model = new(served)
	s.ToolsOrThinking = new(*s.Duration - inFlight)
	if s.knowsWait {
		s.Queue = new(inFlight - served)
	}
}
