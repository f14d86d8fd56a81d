package compare

import (
	"cmp"
	"math"

	"github.com/reprise/reprise/internal/sketch"
	"github.com/reprise/reprise/traces"
)

// replies is what a side said to the trace's own prompts.
type replies struct {
	// all is in arrival order, and has only the requests whose reply was sketched.
	all []reply
	// rounds has, for each request under [Key.AnyRound], the places in all of its replies.
	rounds map[Key][]int32
	// model is the one that the first request named.
	model string
	// simulated is set if a simulated engine gave any reply.
	simulated bool
	// dropped is set if all stays empty.
	dropped bool
	// comparable counts the replies that can be held against the recorded ones, and sharedWords sums the shares of
	// their words that those have too.
	comparable, sharedWords float64
}

// reply is the sketch of one reply.
type reply struct {
	key Key
	own *sketch.Sketch
	// recorded is nil if the recorded reply is not known.
	recorded *sketch.Sketch
	// textRow is the id of its row. It is empty unless the row kept its text.
	textRow string
}

func (r *replies) add(row *traces.Row) {
	r.model = cmp.Or(r.model, row.Request.Model)
	r.simulated = r.simulated || row.Simulated
	own := sketch.Parse(row.Reply.Sketch)
	if own == nil {
		return
	}
	added := reply{key: KeyOf(row), own: own, recorded: sketch.Parse(row.Trial.SourceSketch)}
	if sketch.Comparable(own, added.recorded) {
		r.comparable++
		r.sharedWords += own.SharedWords(added.recorded)
	}
	if r.dropped {
		return
	}
	if row.Request.Omitted == "" {
		added.textRow = row.ID
	}
	if r.rounds == nil {
		r.rounds = map[Key][]int32{}
	}
	request := added.key.AnyRound()
	r.rounds[request] = append(r.rounds[request], int32(len(r.all)))
	r.all = append(r.all, added)
}

// find returns the reply to a request in its round, or else in another, and the next one that it got after that.
// Either is zero if there is none.
func (r *replies) find(key Key) (partner, repeat reply) {
	places := r.rounds[key.AnyRound()]
	if len(places) == 0 {
		return reply{}, reply{}
	}
	at := 0
	for i, place := range places {
		if r.all[place].key == key {
			at = i
		}
	}
	if len(places) > 1 {
		repeat = r.all[places[(at+1)%len(places)]]
	}
	return r.all[places[at]], repeat
}

// source gives another reply to the request that a reply was to, or nil if it has none.
type source func(to *reply) *sketch.Sketch

// recordedReply is the source of the replies in the trace.
func recordedReply(to *reply) *sketch.Sketch { return to.recorded }

// partnerReply is the source of the side's replies.
func (s *Side) partnerReply(to *reply) *sketch.Sketch {
	partner, _ := s.replies.find(to.key)
	return partner.own
}

// repeatedReply is the source of the side's replies in another round than that of [Side.partnerReply].
func (s *Side) repeatedReply(to *reply) *sketch.Sketch {
	_, repeat := s.replies.find(to.key)
	return repeat.own
}

// endsReplies reports whether the side's replies ended by themselves. A pinned reply runs on past its end.
func (s *Side) endsReplies() bool {
	return s.run.Replay != nil && s.run.Replay.Settings.NoPin && len(s.replies.all) > 0
}

// model returns the name of the model that the side served, or "" if that is not known.
func (s *Side) model() string { return cmp.Or(s.run.Engine.Model, s.replies.model) }

// resemblesRecorded reports whether the side's replies use the words of the recorded ones, as even two samples of one
// model do.
func (s *Side) resemblesRecorded() bool {
	const minSharedWords = 0.2
	return s.replies.comparable > 0 && s.replies.sharedWords/s.replies.comparable >= minSharedWords
}

// checkLoops condemns the side if most of its replies loop where those of a source do not. A sound model loops now and
// then, and a small one at temperature 0 often.
func (s *Side) checkLoops(name string, theirs source) {
	var pairs, loops float64
	for i := range s.replies.all {
		r := &s.replies.all[i]
		other := theirs(r)
		if other == nil {
			continue
		}
		pairs++
		loops += oneIf(r.own.Loops) - oneIf(other.Loops)
	}
	if len(s.run.Nonsense) == 0 && loops > max(pairs/2, math.Sqrt(2*pairs)) {
		s.run.condemn("%s said a few words over and over in %.0f more of %.0f replies than %s",
			s.run.Name, loops, pairs, name)
	}
}
