package link

import "maps"

// turnsByHash has the latest turns under each hash. The zero value is empty.
type turnsByHash struct {
	// A hash is in one of these. Nearly every hash has a single turn, which takes far less memory without a slice.
	single  map[uint64]*turn
	several map[uint64][]*turn
	// found backs what find returns for a single turn.
	found [1]*turn
}

func (h *turnsByHash) add(hash uint64, t *turn) {
	if h.single == nil {
		h.single = map[uint64]*turn{}
		h.several = map[uint64][]*turn{}
	}
	if turns, isShared := h.several[hash]; isShared {
		h.several[hash] = appendBounded(turns, t)
		return
	}
	if earlier := h.single[hash]; earlier != nil {
		delete(h.single, hash)
		h.several[hash] = []*turn{earlier, t}
		return
	}
	h.single[hash] = t
}

// find returns the turns under a hash, the newest last. The slice is valid until the next call.
func (h *turnsByHash) find(hash uint64) []*turn {
	h.found[0] = h.single[hash]
	if h.found[0] != nil {
		return h.found[:]
	}
	return h.several[hash]
}

// forget drops the hashes whose newest turn is old.
func (h *turnsByHash) forget(old func(*turn) bool) {
	maps.DeleteFunc(h.single, func(_ uint64, t *turn) bool { return old(t) })
	maps.DeleteFunc(h.several, func(_ uint64, turns []*turn) bool { return old(turns[len(turns)-1]) })
}
