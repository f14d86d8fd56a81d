package compare

import (
	"math"

	"github.com/reprise/reprise/internal/sketch"
)

// minSameModelShare is the least share of their replies in which two runs of one model agree, if a run of that model
// agrees with itself in all of them. Another quantization or engine stays well above it.
const minSameModelShare = 0.25

// yardstick says how many of a side's replies should agree with those of a reference. Engines do not repeat themselves
// exactly, least of all when they sample, so that goes by how often other replies agree with the reference.
type yardstick struct {
	reference source
	// repeats is the reference's engine in another round. It may be nil.
	repeats source
	// capture is the recorded replies, if they are not the reference. They count as repeats if they agree often enough
	// to be of the same model. It may be nil.
	capture source
	// rivals may be broken, so they can only raise what is expected.
	rivals []source
	// expectsCalls and expectsText are set if such replies at temperature 0 should all agree, without a sign that they
	// do not.
	expectsCalls, expectsText bool
}

// replyClass is the replies that are about equally likely to agree.
type replyClass struct {
	calls, greedy bool
}

// matches counts some of a side's replies.
type matches struct {
	// pairs counts those that the reference has a reply for, and agreed those that agree with it.
	pairs, agreed int64
	// expected is how many would agree if the side were the reference's engine. It is at least agreed.
	expected int64
	// unjudged counts those that disagree, where nothing shows how often the reference disagrees with itself.
	unjudged int64
}

func (m matches) plus(other matches) matches {
	return matches{
		pairs:    m.pairs + other.pairs,
		agreed:   m.agreed + other.agreed,
		expected: m.expected + other.expected,
		unjudged: m.unjudged + other.unjudged,
	}
}

// fallsShort reports whether far fewer agree than another run of the model would, by two standard deviations or more.
func (m matches) fallsShort() bool {
	agreed := float64(m.agreed)
	expected := float64(m.expected)
	return agreed < minSameModelShare*expected && expected-agreed >= 2*math.Sqrt(expected+agreed)
}

// measure counts the side's replies, apart by whether the reference called a tool.
func (y yardstick) measure(s *Side) (calls, text matches) {
	classes := map[replyClass][]*reply{}
	for i := range s.replies.all {
		r := &s.replies.all[i]
		reference := y.reference(r)
		if sketch.Comparable(r.own, reference) {
			class := replyClass{calls: reference.CallsTools(), greedy: r.own.Greedy}
			classes[class] = append(classes[class], r)
		}
	}
	for class, members := range classes {
		if class.calls {
			calls = calls.plus(y.measureClass(members, class.greedy && y.expectsCalls))
		} else {
			text = text.plus(y.measureClass(members, class.greedy && y.expectsText))
		}
	}
	return calls, text
}

func (y yardstick) measureClass(members []*reply, expectsAll bool) matches {
	m := matches{pairs: int64(len(members))}
	for _, r := range members {
		if r.own.Agrees(y.reference(r)) {
			m.agreed++
		}
	}
	share, isKnown := y.shareAgreeing(members, y.repeats)
	if recorded, _ := y.shareAgreeing(members, y.capture); recorded >= minSameModelShare {
		share = max(share, recorded)
		isKnown = true
	}
	if expectsAll && !isKnown {
		share = 1
		isKnown = true
	}
	for _, rival := range y.rivals {
		theirs, _ := y.shareAgreeing(members, rival)
		share = max(share, theirs)
	}
	m.expected = max(m.agreed, int64(math.Round(share*float64(m.pairs))))
	if !isKnown {
		m.unjudged = m.pairs - m.expected
	}
	return m
}

// shareAgreeing returns the share of a source's replies to some requests that agree with the reference's. isKnown is
// false if the source is nil, or has none.
func (y yardstick) shareAgreeing(members []*reply, theirs source) (share float64, isKnown bool) {
	if theirs == nil {
		return 0, false
	}
	var pairs, agreed float64
	for _, r := range members {
		reference := y.reference(r)
		other := theirs(r)
		if sketch.Comparable(other, reference) {
			pairs++
			agreed += oneIf(other.Agrees(reference))
		}
	}
	return agreed / max(1, pairs), pairs > 0
}
