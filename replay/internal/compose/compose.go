// Package compose turns a recorded request into the one that a target gets, and says what that changed.
//
// A [Composer] joins the [Abilities] of a target to the user's [Policy]. It builds each request in two stages. The
// first gives the prompt: the recorded one, with cache marks, translated if the target lacks its route, and with live
// replies; or else a made-up one of the recorded length. The second fits the settings to the target: the model, the
// streaming, the sampling, and the length of the reply.
package compose

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/internal/schedule"
	"github.com/reprise/reprise/replay/internal/translate"
	"github.com/reprise/reprise/traces"
)

// ErrNothingToSend is returned for a row without a body, hashes or an input length.
var ErrNothingToSend = errors.New("the row has no body, hashes or input length")

// Composer builds the requests of one trial. It may be used concurrently.
type Composer struct {
	Abilities
	Policy
}

// Request is a request that is ready to be sent.
type Request struct {
	traces.Request
	// OffersTools is set if the body lists tools.
	OffersTools bool
	// WantInput is the tokens that a made-up prompt should have. It is 0 if the prompt is held to no length.
	WantInput int64
	// WantOutput is the tokens that the reply should have. It is 0 if the reply is held to no length.
	WantOutput int64
	// Changes lists how the request differs from the recorded work. Each completes the sentence "3 of 9 requests ...".
	Changes []string
	// Dropped names the recorded fields that were left out because the target refuses them.
	Dropped []string
	// Conversation takes the reply, for the turns that follow. It is nil unless replies are live.
	Conversation *Conversation
}

// draft is a request in the making.
type draft struct {
	*Composer
	Request
	turn *schedule.Turn
	// fields holds the members of the body, until that is written out.
	fields rawjson.Object
}

func (d *draft) noteChange(change string) { d.Changes = append(d.Changes, change) }

func (d *draft) set(name string, value rawjson.Value) { d.fields = d.fields.With(name, value) }

// Compose builds the request for a turn. With live replies, earlier holds the conversations of the turns that this one
// depends on, any of which may be nil.
func (c *Composer) Compose(turn *schedule.Turn, earlier []*Conversation) (*Request, error) {
	d := &draft{Composer: c, Request: Request{Request: turn.Request}, turn: turn}
	d.Omitted = ""
	d.SaltTokens = 0
	if c.Verbatim && d.Body == nil {
		return nil, errors.New("it has no body to send verbatim; leave out --verbatim to have its text made up")
	}
	if !c.Verbatim {
		if err := d.writeBody(earlier); err != nil {
			return nil, err
		}
	}
	if redact.LostKey(d.Path) {
		d.Path = Path(d.Dialect)
		d.noteChange("went to " + d.Path + ", as their recorded path held a key")
	}
	if d.Redacted > 0 && !d.Synthetic {
		d.noteChange("had credentials, which were removed or replaced by stand-ins")
	}
	d.describeBody()
	// A copy lets the draft, with the turn and its text, be freed while the request waits.
	return new(d.Request), nil
}

func (d *draft) writeBody(earlier []*Conversation) error {
	var err error
	if d.MakesUp(&d.turn.Row) {
		err = d.makeUpPrompt(earlier)
	} else {
		err = d.rewritePrompt(earlier)
	}
	if err != nil {
		return err
	}
	recorded := d.fields
	d.adaptSettings()
	d.dropRefused(recorded)
	d.Body = d.fields.Value()
	d.Path = Path(d.Dialect)
	d.describeSharing()
	return nil
}

// describeBody makes the request's columns say what its body now asks for.
func (d *draft) describeBody() {
	parsed := d.parse(d.Body)
	d.Request.Model = parsed.Model
	d.Stream = parsed.Stream
	d.MaxTokens = parsed.MaxTokens
	d.OffersTools = parsed.OffersTools
	d.Bytes = traces.Some(int64(len(d.Body)))
}

// parse reads a body in the draft's dialect.
func (d *draft) parse(body []byte) wire.Request { return wire.ParseRequest(d.Dialect, d.Path, body) }

// rewritePrompt fills the fields from the recorded body.
func (d *draft) rewritePrompt(earlier []*Conversation) error {
	if _, known := routes[d.Dialect]; !known {
		return fmt.Errorf("its API, %q, is not one that this version knows", d.Dialect)
	}
	if !rawjson.Parse(d.Body).IsObject() {
		return errors.New("its body is not a JSON object")
	}
	d.fields = rawjson.Parse(d.withMarks(d.Body)).Object()
	if d.fields.Get("previous_response_id") != nil {
		d.fields = d.fields.Without("previous_response_id")
		d.noteChange("were sent without their history, as the response that they continue is not in the trace")
	}
	if d.NeedsTranslation(d.Dialect) {
		if err := d.translate(); err != nil {
			return err
		}
	}
	if d.LiveReplies {
		d.useLiveReplies(earlier)
	}
	return nil
}

// NeedsTranslation reports whether a dialect must be translated for OpenAI's routes: because the target lacks its
// route, or because only chat can take live replies or be pinned.
func (c *Composer) NeedsTranslation(dialect traces.Dialect) bool {
	if !c.Serves(dialect) {
		return true
	}
	if isChatOrCompletions(dialect) || wire.Embeds(dialect) {
		return false
	}
	if c.LiveReplies && c.Serves(traces.OpenAIChat) {
		return true
	}
	return c.Pin && !c.Pins(dialect) && c.Pins(traces.OpenAIChat)
}

func (d *draft) translate() error {
	limit := d.parse(d.Body).MaxTokens
	result, err := translate.ToOpenAI(d.Dialect, d.fields, d.Serves(traces.OpenAIChat))
	if err != nil || !d.Serves(result.Dialect) {
		return fmt.Errorf("the target does not serve %s, and %w", Path(d.Dialect), translate.ErrNoTranslation)
	}
	d.noteChange(fmt.Sprintf("were translated from %s to %s", Path(d.Dialect), Path(result.Dialect)))
	for _, lost := range result.Lost {
		d.noteChange("lost in translation " + lost)
	}
	d.Dialect = result.Dialect
	d.fields = result.Fields
	d.Headers = nil
	if limit.Valid && !wire.Embeds(d.Dialect) {
		d.set("max_tokens", rawjson.Number(limit.Value))
	}
	return nil
}

// describeSharing makes the prefix hashes say what the prompt shares as it is sent, and not as it was recorded.
func (d *draft) describeSharing() {
	prefix := &d.Prefix
	if prefix.BlockSize <= 0 {
		return
	}
	if d.Salted {
		prefix.Scope = fmt.Sprintf("%s+%x", prefix.Scope, d.Salt)
	}
	if d.Unique {
		prefix.Hashes = nil
	} else if d.turn.Copy > 0 {
		prefix.Hashes = slices.Clone(prefix.Hashes)
		for i := d.turn.Common; i < len(prefix.Hashes); i++ {
			prefix.Hashes[i] = cloneID(prefix.Hashes[i], d.turn.Copy)
		}
	}
}

// cloneID turns an id into one that only the given copy of a session has. Copy 0 keeps the id.
func cloneID(id uint64, clone int) uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15 // Its multiples spread evenly over 64 bits.
	return id + uint64(clone)*goldenRatio
}
