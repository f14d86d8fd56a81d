package compare

import (
	"cmp"
	"hash/maphash"
	"iter"

	"github.com/reprise/reprise/traces"
)

// Key is equal for the requests of two runs that are the same request.
type Key struct {
	// source is the id of the recorded row, and clone the number of its copy.
	source string
	clone  int
	// round counts from 1. It is 0 in a key that stands for any round.
	round int64
}

// KeyOf returns the key of a row. A row of a capture has the key of its replay in the first round.
func KeyOf(row *traces.Row) Key {
	return Key{
		source: cmp.Or(row.Trial.SourceID, row.ID),
		clone:  row.Trial.Copy,
		round:  max(1, row.Trial.Round.Value),
	}
}

// AnyRound returns a key that is equal for the same request in all rounds.
func (k Key) AnyRound() Key {
	k.round = 0
	return k
}

// shortKey is a [Key] in less memory. Among a million requests, two have the same hash once in 30 million runs.
type shortKey struct {
	// request is a hash of the key's source and clone.
	request uint64
	round   int64
}

var keySeed = maphash.MakeSeed()

func (k Key) short() shortKey {
	return shortKey{request: maphash.Comparable(keySeed, k.AnyRound()), round: k.round}
}

// anyRound is like [Key.AnyRound].
func (k shortKey) anyRound() shortKey { return shortKey{request: k.request} }

// pair is the same request on two sides.
type pair struct {
	own, other *request
}

// positionOf finds a request by its key. That of its first round is found under any round instead. The index is made
// only now, once the rows are read and the memory for that is free again.
func (s *Side) positionOf(key shortKey) (position int32, found bool) {
	if s.positions == nil {
		s.positions = map[shortKey]int32{}
		for i := range s.requests {
			filed := s.requests[i].key
			if _, seen := s.positions[filed.anyRound()]; !seen {
				filed = filed.anyRound()
			}
			s.positions[filed] = int32(i)
		}
	}
	position, found = s.positions[key]
	return position, found
}

// partner returns the side's request with that key, or else the same request in its first round, or else nil.
func (s *Side) partner(key shortKey) *request {
	if position, ok := s.positionOf(key); ok {
		return &s.requests[position]
	}
	return s.firstRoundOf(key)
}

// firstRoundOf returns a request as the side first sent it, or nil if it never did.
func (s *Side) firstRoundOf(key shortKey) *request {
	if position, ok := s.positionOf(key.anyRound()); ok {
		return &s.requests[position]
	}
	return nil
}

// pairsWith yields each of the side's requests that has a partner on the other side, in order.
func (s *Side) pairsWith(other *Side) iter.Seq[pair] {
	return func(yield func(pair) bool) {
		for i := range s.requests {
			own := &s.requests[i]
			partner := other.partner(own.key)
			if partner != nil && !yield(pair{own: own, other: partner}) {
				return
			}
		}
	}
}

// allPairedWith reports whether each of the side's requests has a partner on the other side.
func (s *Side) allPairedWith(other *Side) bool {
	for i := range s.requests {
		if other.partner(s.requests[i].key) == nil {
			return false
		}
	}
	return true
}
