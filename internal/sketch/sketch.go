// Package sketch reduces a reply to a few keyed hashes, so that two replies can be compared without their text.
//
// A replay makes a [Sketch] of a reply with a [Key], and stores its [Sketch.String]. A comparison reads that with
// [Parse], and asks whether one sketch [Sketch.Agrees] with another.
package sketch

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"strings"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

// maxWords is how many words of a reply are kept. Two sound replies have gone their own ways long before that.
const maxWords = 64

// Key makes sketches that can be compared only with one another. Nobody without it can test a guess against them.
// The zero value is the key that everybody has.
type Key [sha256.Size]byte

// For returns the key for the replies to one request. Since a word then has another hash in each request, counting the
// hashes of a run does not show which words they stand for.
func (k Key) For(request string) Key { return k.hash("request", request) }

func (k Key) hash(purpose, text string) Key {
	h := hmac.New(sha256.New, k[:])
	h.Write([]byte(purpose + "\x00" + text))
	return Key(h.Sum(nil))
}

func (k Key) shortHash(purpose, text string) uint32 {
	sum := k.hash(purpose, text)
	return binary.BigEndian.Uint32(sum[:])
}

// Sketch is what is kept of a reply.
type Sketch struct {
	// Greedy is set if the request asked for no sampling, so that another reply to it should be alike.
	Greedy bool
	// Loops is set if the reply says a few characters over and over.
	Loops bool

	// cut is set if the reply ended at its limit.
	cut bool
	// scope names the key.
	scope uint32
	// calls is a hash of the names of the tools that were called, and of their short arguments. It is 0 without any.
	calls uint32
	// words has a hash of each of the first words of the text, or else of the calls' long arguments.
	words []uint16
}

// Of returns the sketch of a reply. It returns nil if the reply failed, or its message is not known.
func (k Key) Of(reply *traces.Reply) *Sketch {
	hasEnded := reply.Outcome == traces.OK || reply.Outcome == ""
	if !hasEnded || len(reply.Message) == 0 {
		return nil
	}
	said := readMessage(reply.Message)
	s := &Sketch{Loops: loops(said.text), cut: wire.CutByLimit(reply.FinishReason), scope: k.shortHash("scope", "")}
	if len(said.calls) > 0 {
		s.calls = max(1, k.shortHash("calls", strings.Join(said.calls, "\x00")))
	}
	for word := range Words(said.text) {
		if len(s.words) == maxWords {
			break
		}
		s.words = append(s.words, uint16(k.shortHash("word", word)))
	}
	return s
}

// CallsTools reports whether the reply called a tool.
func (s *Sketch) CallsTools() bool { return s.calls != 0 }

// header is the start of the stored form. The words follow it.
type header struct {
	Version            uint8
	Greedy, Loops, Cut bool
	Scope, Calls       uint32
}

// version must rise with any change in how a reply is sketched, since old sketches would disagree with new ones.
const version = 1

// String returns the stored form, which is empty for a nil sketch.
func (s *Sketch) String() string {
	if s == nil {
		return ""
	}
	head := header{Version: version, Greedy: s.Greedy, Loops: s.Loops, Cut: s.cut, Scope: s.scope, Calls: s.calls}
	// Only a value without a fixed size can fail.
	encoded, _ := binary.Append(nil, binary.BigEndian, head)
	encoded, _ = binary.Append(encoded, binary.BigEndian, s.words)
	return base64.RawStdEncoding.EncodeToString(encoded)
}

// Parse reads the stored form. It returns nil for anything that is not a sketch of this version.
func Parse(stored string) *Sketch {
	if stored == "" {
		return nil
	}
	encoded, err := base64.RawStdEncoding.DecodeString(stored)
	if err != nil {
		return nil
	}
	var head header
	size, err := binary.Decode(encoded, binary.BigEndian, &head)
	if err != nil || head.Version != version {
		return nil
	}
	s := &Sketch{Greedy: head.Greedy, Loops: head.Loops, cut: head.Cut, scope: head.Scope, calls: head.Calls}
	for rest := encoded[size:]; len(rest) >= 2 && len(s.words) < maxWords; rest = rest[2:] {
		s.words = append(s.words, binary.BigEndian.Uint16(rest))
	}
	return s
}
