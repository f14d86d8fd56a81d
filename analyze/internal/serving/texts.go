package serving

import (
	"maps"
	"slices"

	"github.com/reprise/reprise/internal/describe"
	"github.com/reprise/reprise/traces"
)

const (
	// maxTextRows is how many rows are read with their text, and maxOpenings how many new system texts are compared.
	maxTextRows, maxOpenings = 2000, 64
	// maxExamples is how many broken turns are read, to say what varies.
	maxExamples = 16
)

// readTexts returns how some of the broken turns differ from those before them. It adds to lost the first turns that
// nearly share their opening with an earlier request, which only text can show.
func (j *judge) readTexts(broken []*Request, lost recomputed) []variation {
	reader := newTextReader(broken, j.Run.Requests)
	if j.Run.Trace == nil || !j.Run.keptText || len(broken) == 0 && len(reader.newcomers) < minRepeats {
		return nil
	}
	rows := 0
	for row, err := range j.Run.Trace.RowsWithText() {
		if err != nil {
			j.Run.Trace.Note("the text of the prompts could not be read: " + err.Error())
			break
		}
		reader.add(&row)
		rows++
		if rows == maxTextRows || reader.isDone() {
			break
		}
	}
	maps.Copy(lost, reader.lost)
	// The newcomers that were not read are taken to be like those that were.
	if 2*len(reader.lost) >= reader.compared && reader.compared >= minRepeats {
		for _, r := range reader.newcomers {
			lost[r] = min(r.Computed, reader.lost.total()/int64(reader.compared))
		}
	}
	return reader.seen
}

// textReader compares the texts of prompts as they are read.
type textReader struct {
	cleaner describe.StoredRows
	// examples has the broken turns that are still to be read, and earlier the turns before them, by their ids.
	examples map[string]*Request
	earlier  map[string]promptText
	// newcomers has the first turns with a new system text that are still to be read, by their ids.
	newcomers map[string]*Request
	// recent has the openings of the last few of those, and compared counts them all.
	recent   []*opening
	compared int

	seen []variation
	lost recomputed
}

func newTextReader(broken, all []*Request) *textReader {
	t := &textReader{
		examples:  map[string]*Request{},
		earlier:   map[string]promptText{},
		newcomers: map[string]*Request{},
		lost:      recomputed{},
	}
	for _, r := range broken[:min(len(broken), maxExamples)] {
		t.examples[r.ID] = r
		t.earlier[r.broken.earlier] = nil
	}
	for _, r := range all {
		if r.Succeeded && r.newSystem && !r.continues && r.Input >= minReuse {
			t.newcomers[r.ID] = r
		}
	}
	return t
}

func (t *textReader) isDone() bool {
	return len(t.examples) == 0 && (len(t.newcomers) == 0 || t.compared >= maxOpenings)
}

func (t *textReader) add(row *traces.Row) {
	_, isEarlier := t.earlier[row.ID]
	example := t.examples[row.ID]
	newcomer := t.newcomers[row.ID]
	if row.Request.Body == nil || !isEarlier && example == nil && newcomer == nil {
		return
	}
	t.cleaner.Clean(row)
	text := textOf(row)
	if isEarlier {
		t.earlier[row.ID] = text
	}
	if example != nil {
		delete(t.examples, row.ID)
		t.note(t.earlier[example.broken.earlier], text)
	}
	if newcomer != nil && t.compared < maxOpenings {
		delete(t.newcomers, row.ID)
		own := newOpening(text.head())
		own.cacheKey = row.Request.Model + "\x00" + string(parse(row).CacheKey())
		t.compareOpening(newcomer, own)
	}
}

func (t *textReader) note(before, after promptText) {
	v, found := findVariation(before, after)
	if found {
		t.seen = append(t.seen, v)
	}
}

func (t *textReader) compareOpening(r *Request, own *opening) {
	const maxRecent = 4
	t.compared++
	for _, other := range slices.Backward(t.recent) {
		if other.cacheKey != own.cacheKey {
			continue
		}
		share := float64(own.bytesLostTo(other)) / float64(r.promptBytes)
		// An engine may have had more in its cache than the hashes show.
		tokens := int64(share*float64(r.Input)) - max(0, r.Cached.Value-r.Reusable.Value)
		if tokens >= minReuse/2 {
			t.lost[r] = min(tokens, r.Computed)
			t.note(other.text, own.text)
			break
		}
	}
	t.recent = append(t.recent[max(0, len(t.recent)-maxRecent+1):], own)
}
