package replay

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/reprise/reprise/internal/describe"
	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/internal/compose"
	"github.com/reprise/reprise/replay/internal/grade"
	"github.com/reprise/reprise/replay/internal/identity"
	"github.com/reprise/reprise/replay/internal/schedule"
	"github.com/reprise/reprise/replay/internal/target"
	"github.com/reprise/reprise/traces"
)

// job is a request for the schedule to send. Its reply hands a conversation on to the turns that wait for it.
type job = schedule.Job[*compose.Conversation]

// sender builds a trial's requests, sends them, and records a row for each. It may be used concurrently.
type sender struct {
	options  *Options
	composer *compose.Composer
	balancer *balancer
	namer    identity.Namer
	recorder *traces.Recorder
	tally    *tally
	sketcher *sketcher
	// labels holds the columns that all rows of the trial share.
	labels traces.Trial
	// idPrefix turns the id of a turn into that of its row.
	idPrefix string
	// abort ends the trial.
	abort context.CancelCauseFunc
	// suspectEngine is called after a failure that may mean that the engine is gone.
	suspectEngine func()
}

// outgoing is a request that is ready to leave, with the start of its row.
type outgoing struct {
	composed *compose.Request
	// post is addressed to the first replica.
	post   *http.Request
	row    traces.Row
	limits target.Limits
	// followsTurn is set if the request waited for another in the source.
	followsTurn bool
	// simulatedSource is set if the source was captured in front of a simulated engine.
	simulatedSource bool
}

// preparer returns the function with which a schedule builds its jobs. They are sent under ctx.
func (s *sender) preparer(ctx context.Context) func(*schedule.Turn, []*compose.Conversation) (job, error) {
	return func(turn *schedule.Turn, earlier []*compose.Conversation) (job, error) {
		request, err := s.build(turn, earlier)
		if errors.Is(err, compose.ErrNothingToSend) {
			return job{Send: s.skip}, nil
		}
		if err != nil {
			return job{}, fmt.Errorf("row %q: %w", turn.Source.ID, err)
		}
		send := func(departure schedule.Departure) *compose.Conversation {
			s.send(ctx, request, departure)
			return request.composed.Conversation
		}
		return job{Bytes: request.composed.Bytes.Value, Send: send}, nil
	}
}

// skip stands in for sending a turn from which no request can be built.
func (s *sender) skip(schedule.Departure) *compose.Conversation {
	s.tally.countSkipped()
	return nil
}

// build does all the work on a request that can be done before it is due.
func (s *sender) build(turn *schedule.Turn, earlier []*compose.Conversation) (*outgoing, error) {
	composed, err := s.composer.Compose(turn, earlier)
	if err != nil {
		return nil, err
	}
	request := &outgoing{
		composed:        composed,
		row:             s.newRow(turn, composed),
		limits:          s.limitsOf(turn),
		followsTurn:     len(turn.DependsOn) > 0 && !turn.Overlaps,
		simulatedSource: turn.Simulated,
	}
	request.post, err = newPost(s.balancer.first(), &request.row)
	return request, err
}

// newPost returns the HTTP request that takes a row to a server. The user's own headers win over the session's.
func newPost(server *target.Server, row *traces.Row) (*http.Request, error) {
	post, err := server.NewRequest(&row.Request)
	if err != nil {
		return nil, err
	}
	for name, values := range redact.ParseHeaders(row.Order.SessionHeaders) {
		if post.Header.Get(name) == "" {
			post.Header[name] = values
		}
	}
	return post, nil
}

func (s *sender) newRow(turn *schedule.Turn, composed *compose.Request) traces.Row {
	row := traces.Row{
		ID:      s.idPrefix + turn.ID,
		Request: composed.Request,
		Trial:   s.labels,
		// The links are those of the source, although here a turn may overtake the one before it.
		Order: traces.Order{Session: turn.Session, Agent: turn.Agent, SessionHeaders: s.namer.Headers(turn)},
	}
	if len(row.Request.Prefix.Hashes) > 0 {
		// With the prefix's hashes, these show where a turn stops matching the one before.
		row.Order.SystemHash = turn.Order.SystemHash
		row.Order.MessageHashes = turn.Order.MessageHashes
	}
	row.Trial.SourceID = turn.Source.ID
	row.Trial.Copy = turn.Copy
	if recorded := &turn.Reply.Usage; recorded.Cached.Valid && recorded.Input.Valid && !recorded.InputEstimated {
		row.Trial.SourceInput = recorded.Input
		row.Trial.SourceCached = recorded.Cached
	}
	for _, id := range turn.DependsOn {
		row.Order.DependsOn = append(row.Order.DependsOn, s.idPrefix+id)
	}
	if s.gradesAnswer(&row) {
		row.Trial.SourceAnswer = grade.Answer(&turn.Row)
	}
	row.Trial.SourceSketch = s.sketcher.ofRecorded(turn, &row)
	return row
}

// gradesAnswer reports whether a reply says anything of the model's quality. A pinned reply does not, nor does one to
// made-up text.
func (s *sender) gradesAnswer(row *traces.Row) bool {
	return s.options.NoPin && !row.Request.Synthetic
}

func (s *sender) limitsOf(turn *schedule.Turn) target.Limits {
	limits := target.Limits{Timeout: s.options.Timeout, Stall: s.options.StallTimeout}
	// The recorded client left after so many chunks or after so long, and nothing says which. The first to come counts.
	if turn.Reply.Outcome == traces.Cancelled && turn.Time.End.Valid {
		limits.CancelAfter = max(1, turn.Time.End.Value)
		limits.CancelChunks = len(turn.Time.Chunks)
	}
	return limits
}

// send makes one request and records it, however it ends.
func (s *sender) send(ctx context.Context, request *outgoing, departure schedule.Departure) {
	row := &request.row
	if departure.Warmup {
		row.Trial.Phase = traces.PhaseWarmup
	}
	s.tally.countSent()
	cause := s.exchange(ctx, request, departure.Due)
	if conversation := request.composed.Conversation; conversation != nil {
		conversation.AddReply(&row.Reply)
	}
	if suggestsCrash(&row.Reply) {
		s.suspectEngine()
	}
	if s.gradesAnswer(row) {
		row.Reply.Answer = grade.Answer(row)
	}
	row.Reply.Sketch = s.sketcher.of(row)
	engineError := s.redact(row, cause)
	if err := s.recorder.Append(row); err != nil {
		s.abort(fmt.Errorf("writing the run: %w", err))
	}
	refusedAll := s.tally.countFinished(request, departure, engineError, cause)
	if refusedAll && !s.options.IgnoreContext {
		reason := fmt.Sprintf("it refused the first %d requests, the last with HTTP %d",
			hopelessRefusals, row.Reply.Status)
		s.abort(&failure{status: traces.Refused, reason: reason})
	}
}

// exchange sends a request to the replica whose turn it is, and returns what [target.Server.Exchange] does.
func (s *sender) exchange(ctx context.Context, request *outgoing, due time.Time) error {
	row := &request.row
	replica := s.balancer.start(row.Order.Session)
	defer s.balancer.end(replica)
	server := s.balancer.servers[replica]
	post := request.post
	if s.balancer.hasReplicas() {
		row.Trial.Replica = s.balancer.names[replica]
		post, _ = newPost(server, row) // Only the row could make this fail, and it has passed once.
	}
	return server.Exchange(ctx, post, row, request.composed.OffersTools, due, request.limits)
}

// suggestsCrash reports whether a request failed in any way other than by being refused.
func suggestsCrash(reply *traces.Reply) bool {
	if reply.ErrorKind == traces.ErrorHTTPStatus {
		return reply.Status >= http.StatusInternalServerError
	}
	return reply.ErrorKind != ""
}

// runKey keys the hashes and stand-ins that a run stores. It is forgotten with the process, so that a run cannot help
// to guess its prompts.
var runKey = link.NewKey()

// redact takes the keys out of a row, and all text too unless that is to be kept. It returns the row's error in the
// engine's own words, without keys. cause is how the transfer ended.
func (s *sender) redact(row *traces.Row, cause error) (engineError string) {
	describe.ConcealHashes(row, runKey)
	cleaner := redact.NewCleaner(s.balancer.secrets(), runKey)
	engineError = cleaner.Error(row.Reply.Error)
	row.Order.ResponseID = cleaner.Label(row.Order.ResponseID)
	if s.options.KeepText {
		row.Reply.Error = engineError
		row.Reply.Message = cleaner.JSON(row.Reply.Message)
		row.Request.Redacted += cleaner.Count
		return engineError
	}
	row.Reply.Error = wire.ErrorWithoutText(&row.Reply, cause)
	row.Reply.Message = nil
	row.Request.Body = nil
	row.Request.Omitted = traces.OmittedByPolicy
	return engineError
}
