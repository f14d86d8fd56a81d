package serving

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

// section is one tool or one message of a prompt.
type section struct {
	role string
	text []byte
}

func (s section) equals(other section) bool {
	return s.role == other.role && bytes.Equal(s.text, other.text)
}

// promptText is a prompt in its canonical order.
type promptText []section

func textOf(row *traces.Row) promptText {
	var text promptText
	parse(row).WalkPrompt(&text)
	return text
}

// parse reads the body of a row's request.
func parse(row *traces.Row) wire.Request {
	return wire.ParseRequest(row.Request.Dialect, row.Request.Path, row.Request.Body)
}

// Message implements [wire.PromptVisitor].
func (p *promptText) Message(role string) { *p = append(*p, section{role: role}) }

// Part implements [wire.PromptVisitor].
func (p *promptText) Part(kind wire.PartKind, value rawjson.Value) {
	if kind == wire.PartMedia || len(*p) == 0 {
		return
	}
	last := &(*p)[len(*p)-1]
	value.Text(func(piece []byte) { last.text = append(last.text, piece...) })
}

// leading returns the sections at the start that have one of some roles.
func (p promptText) leading(roles ...string) promptText {
	end := slices.IndexFunc(p, func(s section) bool { return !slices.Contains(roles, s.role) })
	if end < 0 {
		return p
	}
	return p[:end]
}

// head returns the tools and the leading system text.
func (p promptText) head() promptText { return p.leading(wire.RoleTools, wire.RoleSystem) }

func (p promptText) joined() []byte {
	var all []byte
	for _, s := range p {
		all = append(append(all, s.text...), '\n')
	}
	return all
}

// varying is the kind of thing that differs between two prompts, as words that follow "is".
type varying string

const (
	aClock         varying = "a clock"
	anID           varying = "an id"
	reorderedTools varying = "the order of the tools"
	changedTools   varying = "the set of tools"
	editedHistory  varying = "the history, which is edited"
	otherText      varying = "text of no known kind"
)

// variation is where two prompts first differ, and how.
type variation struct {
	// place is such as "the system text", and offset is in bytes within it.
	place  string
	offset int
	kind   varying
	// before and after quote the two prompts there.
	before, after string
}

// findVariation returns the first difference between two prompts. found is false if one only goes on from the other.
func findVariation(before, after promptText) (v variation, found bool) {
	i := 0
	for i < min(len(before), len(after)) && before[i].equals(after[i]) {
		i++
	}
	if i == min(len(before), len(after)) {
		return variation{}, false
	}
	was, is := before[i].text, after[i].text
	v.offset = commonLength(was, is)
	v.before = excerpt(was, v.offset)
	v.after = excerpt(is, v.offset)
	v.kind = kindAt(was, is, v.offset)
	head := len(after.head())
	switch {
	case before[i].role == wire.RoleTools || after[i].role == wire.RoleTools:
		v.place = fmt.Sprintf("tool %d", i+1)
		if haveSameTools(before, after) {
			v.kind = reorderedTools
		} else if v.kind == otherText {
			v.kind = changedTools
		}
	case i < head:
		v.place = "the system text"
	case after[i].role == wire.RolePlain:
		v.place = "the prompt"
	default:
		v.place = fmt.Sprintf("message %d", i-head+1)
		if v.kind == otherText {
			v.kind = editedHistory
		}
	}
	return v, true
}

func haveSameTools(a, b promptText) bool {
	sorted := func(p promptText) []string {
		var tools []string
		for _, tool := range p.leading(wire.RoleTools) {
			tools = append(tools, string(tool.text))
		}
		slices.Sort(tools)
		return tools
	}
	return slices.Equal(sorted(a), sorted(b))
}

var (
	// clockPattern matches a time of day, a date, or the seconds or milliseconds since 1970.
	clockPattern = regexp.MustCompile(
		`\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?)?|\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?|` +
			`\d\d?/\d\d?/\d{2,4}|\b[12]\d{9}(?:\d{3})?(?:\.\d+)?\b`)
	// idPattern matches a word with a digit in it, which is an id if it is long enough.
	idPattern = regexp.MustCompile(`[\w-]*\d[\w-]*`)
)

// kindAt says what two texts have at the offset at which they first differ.
func kindAt(was, is []byte, offset int) varying {
	const shortestID = 5
	switch {
	case matchAt(clockPattern, was, offset) > 0 && matchAt(clockPattern, is, offset) > 0:
		return aClock
	case matchAt(idPattern, was, offset) >= shortestID && matchAt(idPattern, is, offset) >= shortestID:
		return anID
	default:
		return otherText
	}
}

// matchAt returns the length of the match of a pattern that covers an offset of a text, or 0 if none does.
func matchAt(pattern *regexp.Regexp, text []byte, offset int) int {
	const reach = 64
	from := max(0, offset-reach)
	for _, match := range pattern.FindAllIndex(text[from:min(len(text), offset+reach)], -1) {
		if from+match[0] <= offset && offset < from+match[1] {
			return match[1] - match[0]
		}
	}
	return 0
}

func excerpt(text []byte, offset int) string {
	const reach = 32
	return strings.ToValidUTF8(string(text[max(0, offset-reach):min(len(text), offset+reach)]), "")
}

// phrases is the set of a text's runs of four words, by their hashes.
type phrases map[uint64]struct{}

var phraseSeed = maphash.MakeSeed()

func phrasesOf(text []byte) phrases {
	const length, maxBytes = 4, 256 << 10
	words := bytes.Fields(text[:min(len(text), maxBytes)])
	set := phrases{}
	for i := length; i <= len(words); i++ {
		set[maphash.Bytes(phraseSeed, bytes.Join(words[i-length:i], []byte{' '}))] = struct{}{}
	}
	return set
}

// opening is the start of a prompt that many requests might share: its tools and its system text.
type opening struct {
	text    promptText
	joined  []byte
	phrases phrases
	// cacheKey is the model, salt and adapter. Openings with different ones could not have shared a block.
	cacheKey string
}

func newOpening(text promptText) *opening {
	joined := text.joined()
	return &opening{text: text, joined: joined, phrases: phrasesOf(joined)}
}

// bytesLostTo returns how much of the opening comes after its first difference from another, if nearly all of that
// is the same again. Otherwise the two are different texts, and it returns 0.
func (o *opening) bytesLostTo(other *opening) int {
	const nearlyAll = 0.8
	start := commonLength(o.joined, other.joined)
	rest := o.joined[start:]
	// Text without spaces has no phrases, and is held to its end.
	sameEnd := 0
	for sameEnd < min(len(rest), len(other.joined)) &&
		rest[len(rest)-1-sameEnd] == other.joined[len(other.joined)-1-sameEnd] {
		sameEnd++
	}
	if float64(sameEnd) >= nearlyAll*float64(len(rest)) {
		return sameEnd
	}
	own := phrasesOf(rest)
	same := 0
	for phrase := range own {
		if _, found := other.phrases[phrase]; found {
			same++
		}
	}
	if len(own) == 0 || float64(same) < nearlyAll*float64(len(own)) {
		return 0
	}
	return len(rest) * same / len(own)
}
