package importer

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/traces"
)

// object is a JSON object whose keys are looked up by their plain names, so that "input_tokens" also finds
// "inputTokens". Where a method takes several names, the first that has a value counts. The object keeps the first
// error of its readers, so that a record is checked once.
type object struct {
	raw     rawjson.Value
	members rawjson.Object
	file    *file
	failure *error
	// line finds a value of the record in the file.
	line func(rawjson.Value) int
}

// newObject returns an object without members for any value that is no JSON object.
func (f *file) newObject(value rawjson.Value) *object {
	o := &object{raw: value, members: value.Object(), file: f, failure: new(error)}
	for i := range o.members {
		o.members[i].Name = f.keys.plain(o.members[i].Name)
	}
	return o
}

// item returns an element of a list that stands or falls by itself.
func (o *object) item(value rawjson.Value) *object {
	inner := o.file.newObject(value)
	inner.line = o.line
	return inner
}

// part returns a value of the record as an object that shares the record's error.
func (o *object) part(value rawjson.Value) *object {
	inner := o.item(value)
	inner.failure = o.failure
	return inner
}

// child returns the object under a key, even if it is JSON in a string.
func (o *object) child(names ...string) *object { return o.part(o.nested(names...)) }

func (o *object) err() error { return *o.failure }

// fail keeps an error, unless it is nil or there is one already.
func (o *object) fail(err error) {
	if *o.failure == nil {
		*o.failure = err
	}
}

// failAt is [object.fail] for an error in the value of a key.
func (o *object) failAt(name string, err error) {
	if err != nil {
		o.fail(fmt.Errorf("%s: %w", name, err))
	}
}

// find returns the first of the names that has a value, and that value.
func (o *object) find(names []string) (string, cell) {
	for _, name := range names {
		if value := o.members.Get(o.file.keys.plain(name)); value != nil {
			return name, cell{value: value}
		}
	}
	return names[0], cell{}
}

func (o *object) cell(names ...string) cell {
	_, c := o.find(names)
	return c
}

func (o *object) get(names ...string) rawjson.Value { return o.cell(names...).value }

// has reports whether any of the keys has a value.
func (o *object) has(names ...string) bool { return o.get(names...) != nil }

// lists reports whether the object has all the keys, even if their values are null.
func (o *object) lists(names ...string) bool {
	for _, name := range names {
		plain := o.file.keys.plain(name)
		if !slices.ContainsFunc(o.members, func(m rawjson.Member) bool { return m.Name == plain }) {
			return false
		}
	}
	return true
}

// text returns a string, or a number as it is written.
func (o *object) text(names ...string) string { return o.cell(names...).text() }

// name is [object.text] for the name of a model or a session, which is empty where the file spells out a null.
func (o *object) name(names ...string) string {
	for _, name := range names {
		if text := o.text(name); !isMissing(text) {
			return text
		}
	}
	return ""
}

// isTrue reports whether a key's value is true, as JSON or as a word.
func (o *object) isTrue(names ...string) bool { return strings.EqualFold(o.text(names...), "true") }

// nested returns the object or the list under a key, even if it is JSON in a string.
func (o *object) nested(names ...string) rawjson.Value {
	c := o.cell(names...)
	value := c.nested()
	if c.isText() {
		o.fail(checkCounts(value))
	}
	return value
}

// list returns the elements of the list under a key.
func (o *object) list(names ...string) []rawjson.Value {
	return slices.Collect(o.nested(names...).Elements())
}

func (o *object) count(names ...string) traces.Optional[int64] {
	name, c := o.find(names)
	n, err := o.file.numbers.count(c)
	o.failAt(name, err)
	return n
}

func (o *object) duration(unit time.Duration, names ...string) traces.Optional[time.Duration] {
	name, c := o.find(names)
	d, err := o.file.numbers.duration(c, unit)
	o.failAt(name, err)
	return d
}

// stamp returns the seconds on a tool's own clock.
func (o *object) stamp(name string) traces.Optional[time.Duration] {
	at, err := o.file.numbers.stamp(o.cell(name))
	o.failAt(name, err)
	return at
}

// stamps is [object.stamp] for a list.
func (o *object) stamps(name string) []time.Duration { return o.times(name, o.file.numbers.stamp) }

// durations is [object.duration] for a list.
func (o *object) durations(unit time.Duration, name string) []time.Duration {
	read := func(c cell) (traces.Optional[time.Duration], error) { return o.file.numbers.duration(c, unit) }
	return o.times(name, read)
}

func (o *object) times(name string, read func(cell) (traces.Optional[time.Duration], error)) (all []time.Duration) {
	for element := range o.nested(name).Elements() {
		d, err := read(cell{value: element})
		o.failAt(name, err)
		all = append(all, d.Value)
	}
	return all
}

// sentAt returns the timing of a request that was sent at a key's time.
func (o *object) sentAt(clock *clock, names ...string) traces.Timing {
	name, c := o.find(names)
	timing, err := clock.read(c)
	o.failAt(name, err)
	return timing
}

// since returns how long after a send a key's time is. It is unknown if the key has no value.
func (o *object) since(clock *clock, sent traces.Timing, names ...string) traces.Optional[time.Duration] {
	name, c := o.find(names)
	d, err := clock.since(sent, c)
	o.failAt(name, err)
	return d
}

// need fails unless each key has a value.
func (o *object) need(names ...string) {
	for _, name := range names {
		if !o.has(name) {
			o.fail(fmt.Errorf("%q is missing", name))
		}
	}
}
