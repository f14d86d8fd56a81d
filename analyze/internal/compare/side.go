package compare

import (
	"cmp"
	"math"
	"slices"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/truncation"
	"github.com/reprise/reprise/traces"
)

// Side is one run of a trial, with what it did for each request. Give it the measured rows with [Side.Add], and then
// call [Side.Finish].
type Side struct {
	// run collects the results, and outlives the side.
	run *Run
	slo traces.SLO
	// hourlyPrice is what an hour of the engine costs, or 0 if that is not known.
	hourlyPrice float64

	// requests is in arrival order, and positions is nil until [Side.positionOf] needs it.
	requests  []request
	positions map[shortKey]int32
	// sessionStarts has the position of the first request of each session. It is nil once the side is finished.
	sessionStarts map[string]int32
	// answers numbers the kinds of answer that its requests have.
	answers answerCodes
	// replies has the sketches of its replies.
	replies replies
	// rounds lists the rounds that have any request.
	rounds []int64
	// load is such as "load=2". It is empty without requests.
	load string
	// tool names the load tool that sent the requests, unless that was reprise.
	tool string
	// hasTimes is set if the requests have send times.
	hasTimes bool
	// synthetic is set if any prompt was made up.
	synthetic bool
	// overlapped is set if over a tenth of the requests arrived while another was in flight.
	overlapped bool
	// invalidated is the measures that its unequal work bears on.
	invalidated scope
	// prompts collects the prompts until the side is finished, and cut then says which the engine cut.
	prompts truncation.Survey
	cut     truncation.Verdict
	// streams collects how the chunks arrived, until the side is finished.
	streams streams
	// shortfalls counts the requests that a hosted API did not serve in full.
	shortfalls shortfalls
}

// NewSide returns a side without requests. The SLO and the price of an hour are zero if there are none.
func NewSide(name string, slo traces.SLO, hourlyPrice float64) *Side {
	return &Side{
		run:           &Run{Name: name},
		slo:           slo,
		hourlyPrice:   hourlyPrice,
		sessionStarts: map[string]int32{},
	}
}

// Reserve makes room for about so many requests, which saves copying them as they come.
func (s *Side) Reserve(requests int64) {
	// A damaged file may claim any number.
	const mostReserved = 1 << 22
	s.requests = slices.Grow(s.requests, int(min(requests, mostReserved)))
}

// DropReplies says that the side's replies will be held against no other side's, so that it need not keep their
// sketches. That is so unless a replay let them end by themselves.
func (s *Side) DropReplies() { s.replies.dropped = true }

// Add takes the next row in arrival order, which need not have its chunk times, with its links and their digest. The
// rounds must follow one another without a pause.
func (s *Side) Add(row *traces.Row, links link.Links, digest ChunkDigest) {
	position := int32(len(s.requests))
	r := newRequest(row, s.slo)
	r.gaps = digest.gaps
	r.answer = s.answers.code(row.Reply.Answer)
	r.sourceAnswer = s.answers.code(row.Trial.SourceAnswer)
	r.session = s.sessionStart(row, links, position)
	r.laterTurn = r.session != position
	s.requests = append(s.requests, r)

	if !slices.Contains(s.rounds, r.key.round) {
		s.rounds = append(s.rounds, r.key.round)
	}
	s.load = cmp.Or(row.Trial.Load, "load=1")
	s.tool = row.Trial.Tool
	s.hasTimes = row.Time.Clock != traces.NoClock
	s.synthetic = s.synthetic || row.Request.Synthetic
	s.prompts.Add(row)
	s.streams.add(row, digest)
	s.shortfalls.add(row)
	s.replies.add(row)
	s.run.Requests++
	if r.failed() {
		s.run.Failed++
	}
}

// sessionStart returns the position of the first request in the session of the row at a position.
func (s *Side) sessionStart(row *traces.Row, links link.Links, position int32) int32 {
	session := links.Session
	if session == "" {
		// A request outside any session is a session by itself.
		session = "\x00" + row.ID
	}
	if start, ok := s.sessionStarts[session]; ok {
		return start
	}
	s.sessionStarts[session] = position
	return position
}

// Finish takes what is known of the run as a whole, after its last row.
func (s *Side) Finish(overview Overview) {
	s.run.Overview = overview
	s.run.noise = noiseOf(overview.Conditions)
	s.run.bursts = s.streams.judge()
	s.streams = streams{}
	s.sessionStarts = nil
	s.cut = s.prompts.Judge(overview.Engine)
	s.prompts = truncation.Survey{}
	switch {
	case overview.Duration == nil:
	case s.hasTimes:
		s.timeSessions()
		crowded := shareDuration(s.requests)
		s.overlapped = 10*crowded > len(s.requests)
	default:
		shareByLatency(s.requests, *overview.Duration)
		s.overlapped = s.load != "concurrency=1"
	}
}

// timeSessions gives the first request of each session the time from its send to the session's last end. It leaves
// out the sessions in which a request did not succeed, and all sessions if none has a second request.
func (s *Side) timeSessions() {
	if !slices.ContainsFunc(s.requests, func(r request) bool { return r.laterTurn }) {
		return
	}
	for i := range s.requests {
		r := &s.requests[i]
		first := &s.requests[r.session]
		if r == first {
			first.sessionTime = 0
		}
		if r.succeeded {
			// The maximum of NaN and anything is NaN, so a session that was left out stays out.
			first.sessionTime = max(first.sessionTime, float64(r.end-first.sent))
		} else {
			first.sessionTime = math.NaN()
		}
	}
}

// requestsPerRound returns the mean number of requests in a round. The side must have some.
func (s *Side) requestsPerRound() int {
	return len(s.requests) / len(s.rounds)
}
