package traces

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/parquet-go/parquet-go"
)

// valueKind is how a column's values are held. Journals store the letter.
type valueKind byte

const (
	integerKind valueKind = 'i'
	booleanKind valueKind = 'b'
	stringKind  valueKind = 's'
)

// column moves one field between a record and storage.
type column struct {
	name string
	kind valueKind
	leaf parquet.Node
	list bool
	// text columns are large, and are loaded only on request.
	text bool
	// get appends the field's values; a null has none. They alias the record.
	get func(dst []parquet.Value, r *record) []parquet.Value
	// add takes one value that is not null, and copies what it keeps.
	add func(r *record, v parquet.Value)
	// setStrings takes all of a row's values at once, of which there are some. It is nil unless they are strings.
	setStrings func(r *record, values []string)
	// setIntegers is the same for a list of integers.
	setIntegers func(r *record, values []int64)
}

type integer interface{ ~int | ~int64 | ~uint64 }

func (c column) unsigned() column {
	c.leaf = parquet.Uint(64)
	return c
}

// rising stores the column as differences, which suits integers that grow in small steps.
func (c column) rising() column {
	c.leaf = parquet.Encoded(c.leaf, &parquet.DeltaBinaryPacked)
	return c
}

// unique stores the column without a dictionary, which suits strings that seldom repeat.
func (c column) unique() column {
	c.leaf = plainString
	return c
}

var (
	plainString      = parquet.Encoded(parquet.String(), &parquet.Plain)
	dictionaryString = parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
)

// stringValue returns s as a Parquet value, without a copy. It replaces invalid UTF-8, which would make
// other readers refuse the whole file.
func stringValue(s string) parquet.Value {
	s = strings.ToValidUTF8(s, string(utf8.RuneError))
	return parquet.ByteArrayValue(unsafe.Slice(unsafe.StringData(s), len(s)))
}

func stringColumn[T ~string](name string, field func(*record) *T) column {
	return column{
		name: name, kind: stringKind, leaf: dictionaryString,
		get: func(dst []parquet.Value, r *record) []parquet.Value {
			if s := *field(r); s != "" {
				return append(dst, stringValue(string(s)))
			}
			return dst
		},
		add:        func(r *record, v parquet.Value) { *field(r) = T(v.ByteArray()) },
		setStrings: func(r *record, values []string) { *field(r) = T(values[0]) },
	}
}

func stringsColumn(name string, field func(*record) *[]string) column {
	return column{
		name: name, kind: stringKind, leaf: dictionaryString, list: true,
		get: func(dst []parquet.Value, r *record) []parquet.Value {
			for _, s := range *field(r) {
				dst = append(dst, stringValue(s))
			}
			return dst
		},
		add:        func(r *record, v parquet.Value) { *field(r) = append(*field(r), string(v.ByteArray())) },
		setStrings: func(r *record, values []string) { *field(r) = slices.Clone(values) },
	}
}

func textColumn(name string, field func(*record) *[]byte) column {
	return column{
		name: name, kind: stringKind, leaf: plainString, text: true,
		get: func(dst []parquet.Value, r *record) []parquet.Value {
			text := *field(r)
			if len(text) == 0 {
				return dst
			}
			return append(dst, stringValue(unsafe.String(&text[0], len(text))))
		},
		add: func(r *record, v parquet.Value) { *field(r) = bytes.Clone(v.ByteArray()) },
	}
}

func boolColumn(name string, field func(*record) *bool) column {
	return column{
		name: name, kind: booleanKind, leaf: parquet.Leaf(parquet.BooleanType),
		get: func(dst []parquet.Value, r *record) []parquet.Value {
			return append(dst, parquet.BooleanValue(*field(r)))
		},
		add: func(r *record, v parquet.Value) { *field(r) = v.Boolean() },
	}
}

// countColumn is a column of integers in which zero is stored as null.
func countColumn[T integer](name string, field func(*record) *T) column {
	return column{
		name: name, kind: integerKind, leaf: parquet.Int(64),
		get: func(dst []parquet.Value, r *record) []parquet.Value {
			if n := *field(r); n != 0 {
				return append(dst, parquet.Int64Value(int64(n)))
			}
			return dst
		},
		add: func(r *record, v parquet.Value) { *field(r) = T(v.Int64()) },
	}
}

func optionalColumn[T integer](name string, field func(*record) *Optional[T]) column {
	return column{
		name: name, kind: integerKind, leaf: parquet.Int(64),
		get: func(dst []parquet.Value, r *record) []parquet.Value {
			if n := field(r); n.Valid {
				return append(dst, parquet.Int64Value(int64(n.Value)))
			}
			return dst
		},
		add: func(r *record, v parquet.Value) { *field(r) = Some(T(v.Int64())) },
	}
}

func integersColumn[T integer](name string, field func(*record) *[]T) column {
	return column{
		name: name, kind: integerKind, leaf: parquet.Int(64), list: true,
		get: func(dst []parquet.Value, r *record) []parquet.Value {
			dst = slices.Grow(dst, len(*field(r)))
			for _, n := range *field(r) {
				dst = append(dst, parquet.Int64Value(int64(n)))
			}
			return dst
		},
		add: func(r *record, v parquet.Value) { *field(r) = append(*field(r), T(v.Int64())) },
		setIntegers: func(r *record, values []int64) {
			list := make([]T, len(values))
			for i, value := range values {
				list[i] = T(value)
			}
			*field(r) = list
		},
	}
}

// clockColumn holds the send time of the rows that are on the given clock.
func clockColumn(name string, clock Clock) column {
	leaf := parquet.Int(64)
	if clock == UTCClock {
		leaf = parquet.Timestamp(parquet.Nanosecond)
	}
	return column{
		name: name, kind: integerKind, leaf: leaf,
		get: func(dst []parquet.Value, r *record) []parquet.Value {
			if r.Time.Clock == clock {
				return append(dst, parquet.Int64Value(r.Time.Sent))
			}
			return dst
		},
		add: func(r *record, v parquet.Value) {
			r.Time.Clock = clock
			r.Time.Sent = v.Int64()
		},
	}
}
