package importer

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/traces"
)

// draft is the row that the generic reader makes of its current record, apart from any text.
type draft struct {
	traces.Row
	reader *generic
	// record is nil in a table.
	record *object
	// err is the first fault in a value.
	err error
}

// check keeps the first error, with the name of the role's field.
func (d *draft) check(r role, err error) {
	if d.err == nil && err != nil {
		d.err = fmt.Errorf("%s: %w", asName(d.reader.fields[d.reader.at[r]].name), err)
	}
}

func (d *draft) name(r role) string {
	if text := d.reader.cell(r).text(); !isMissing(text) {
		return text
	}
	return ""
}

func (d *draft) count(r role) traces.Optional[int64] {
	n, err := d.reader.numbers.count(d.reader.cell(r))
	d.check(r, err)
	return n
}

func (d *draft) duration(r role) traces.Optional[time.Duration] {
	g := d.reader
	if d.name(r) == "" {
		return traces.Optional[time.Duration]{}
	}
	if _, hasUnit := ownDuration(g.cell(r)); !hasUnit && g.unitOf(r) == 0 {
		name := g.fields[g.at[r]].name
		d.check(r, fatalf(
			"the column's name gives no unit; add one, as in %s. If the column does not matter, give --ignore-column %s",
			quoted(name+"_ms"), quoted(name)))
	}
	length, err := g.numbers.duration(g.cell(r), g.unitOf(r))
	d.check(r, err)
	return length
}

func (d *draft) readFields() {
	d.Request.Model = d.name(modelRole)
	d.Request.MaxTokens = d.limit()
	d.Order.SessionHint = d.name(sessionRole)
	d.Order.Think = d.duration(delayRole)
	d.Simulated = saysYes(d.name(simulatedRole))
	d.Predicted = saysYes(d.name(predictedRole))
	d.readSendTime()
	d.readUsage()
	d.readLatencies()
	d.readOutcome()
	d.readHashes()
}

// limit returns the reply's limit. Some engines write a negative one for none.
func (d *draft) limit() traces.Optional[int64] {
	if strings.HasPrefix(d.name(limitRole), "-") {
		return traces.Optional[int64]{}
	}
	return d.count(limitRole)
}

// readSendTime reads when the request was sent. A later turn of a session may give only its delay. It is then placed
// that long after the turn before, and a replay counts the delay from that turn's end.
func (d *draft) readSendTime() {
	g := d.reader
	if !g.has(timeRole) {
		return
	}
	if g.starts == nil {
		f := &g.fields[g.at[timeRole]]
		g.starts = g.newClock(0)
		g.starts.unit = cmp.Or(g.starts.unit, f.unit)
		if f.plain == "timestamp" {
			g.starts.usual = g.preset.timestampUnit
		}
	}
	if last, isLaterTurn := g.lastTurns[d.Order.SessionHint]; isLaterTurn && d.name(timeRole) == "" {
		d.Time = last.sent
		d.Time.Sent = min(d.Time.Sent+int64(d.Order.Think.Value), latestEpoch*int64(time.Second))
		return
	}
	when := g.cell(timeRole)
	if g.has(dayRole) {
		hour, _, hasColon := strings.Cut(when.text(), ":")
		if hasColon && !strings.ContainsAny(hour, "-/. ") {
			when = cell{written: g.cell(dayRole).text() + " " + when.text()}
		}
	}
	var err error
	d.Time, err = g.starts.read(when)
	d.check(timeRole, err)
}

// readUsage reads the token counts, from fields of their own or from a usage object.
func (d *draft) readUsage() {
	g := d.reader
	counts := loggedCounts{
		input:      d.count(inputRole),
		output:     d.count(outputRole),
		total:      d.count(totalRole),
		cached:     d.count(cachedRole),
		cacheRead:  d.count(cacheReadRole),
		cacheWrite: d.count(cacheWriteRole),
		reasoning:  d.count(reasoningRole),
		isPrompt:   g.has(inputRole) && strings.HasSuffix(g.fields[g.at[inputRole]].plain, "prompttokens"),
	}
	usage := counts.usage()
	if !counts.total.Valid && usage.Input.Valid && counts.cached.Value > counts.input.Value {
		d.err = cmp.Or(d.err, errors.New("this row has more cached tokens than input tokens, "+
			"but the input count must include the cached tokens; if your input count excludes them, "+
			"name the cached column cache_read_input_tokens"))
	}
	for _, object := range []rawjson.Value{g.cell(usageRole).nested(), usageInResponse(g.cell(replyRole))} {
		if object.IsObject() {
			counts := g.newObject(object)
			usage = orUsage(usage, counts.usage())
			d.err = cmp.Or(d.err, counts.err())
		}
	}
	if saysYes(d.name(estimatedRole)) {
		usage.InputEstimated = usage.Input.Valid
		usage.OutputEstimated = usage.Output.Valid
	}
	d.Reply.Usage = usage
}

func usageInResponse(response cell) rawjson.Value {
	members := response.nested().Object()
	if body := members.Get("body"); body.IsObject() {
		members = body.Object()
	}
	return members.Get("usage", "usageMetadata")
}

func (d *draft) readLatencies() {
	g := d.reader
	if g.has(endRole) && d.err == nil {
		if g.ends == nil {
			g.ends = g.newClock(0)
			g.ends.unit = cmp.Or(g.ends.unit, g.unitOf(endRole))
		}
		var err error
		d.Time.End, err = g.ends.since(d.Time, g.cell(endRole))
		d.check(endRole, err)
	}
	// Beside an end, a duration without a unit is not needed.
	if g.has(durationRole) && (g.unitOf(durationRole) != 0 || !g.has(endRole)) {
		d.Time.End = cmp.Or(d.duration(durationRole), d.Time.End)
	}
	d.Time.FirstToken = d.duration(ttftRole)
	d.Reply.Engine.Queue = d.duration(queueRole)
	setLastToken(&d.Row, d.duration(tpotRole))
}

func (d *draft) readOutcome() {
	g := d.reader
	d.Reply.FinishReason = d.name(finishRole)
	if d.Reply.FinishReason == "error" || d.Reply.FinishReason == "abort" {
		setOutcome(&d.Reply, traces.Failed, 0)
	}
	for _, r := range []role{statusRole, successRole, errorRole} {
		for _, i := range g.all[r] {
			text := g.cells[i].text()
			if isMissing(text) || text == "{}" {
				continue
			}
			outcome, code, known := outcomeIn(r, text)
			if known {
				setOutcome(&d.Reply, outcome, code)
			} else if d.err == nil {
				name := g.fields[i].name
				d.err = fmt.Errorf("%s: reprise cannot tell whether %s means success; write it as an HTTP status, or as ok, "+
					"failed or cancelled, or give --ignore-column %s",
					asName(name), quoted(text), quoted(name))
			}
		}
	}
}

// outcomeIn returns what the value of a status, a success or an error says. code is 0 unless it is an HTTP status.
func outcomeIn(r role, text string) (outcome traces.Outcome, code int, known bool) {
	outcome, code, known = readStatus(text)
	switch {
	case r == statusRole || known && (r == successRole || outcome != traces.Failed):
		return outcome, code, known
	case r == successRole && saysYes(text), r == errorRole && saysNo(text):
		return traces.OK, 0, true
	default:
		return traces.Failed, code, r == errorRole || saysNo(text)
	}
}

func (d *draft) readHashes() {
	g := d.reader
	if d.err != nil || g.cell(hashesRole).isEmpty() || g.hasText {
		return
	}
	hashes, err := readHashes(g.cell(hashesRole))
	if err != nil {
		d.err = err
		return
	}
	blockSize := cmp.Or(g.BlockSize, g.preset.blockSize, mooncakeBlockSize)
	d.Request.Prefix, err = tokenPrefix(hashes, d.Reply.Usage.Input.Value, blockSize, g.local(asName(d.Request.Model)))
	if err != nil {
		d.err = fmt.Errorf("%w; if the blocks have another size, give it with --block-size", err)
	}
}
