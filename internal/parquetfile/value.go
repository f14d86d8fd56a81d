package parquetfile

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/reprise/reprise/internal/rawjson"
)

const (
	secondsPerDay = 24 * 60 * 60
	// julianEpoch is the Julian day of 1970-01-01, in which Spark's timestamps of 96 bits count.
	julianEpoch = 2440588
	// maxDecimalScale is far above the 38 digits that warehouses have.
	maxDecimalScale = 100
)

// appendValue appends a value as JSON. Times become dates in UTC, and a float that is no number becomes null.
func appendValue(out []byte, kind parquet.Type, v parquet.Value) []byte {
	if v.IsNull() {
		return append(out, "null"...)
	}
	if logical := kind.LogicalType(); logical != nil {
		if text, ok := appendLogical(out, logical, v); ok {
			return text
		}
	}
	if converted := kind.ConvertedType(); converted != nil && *converted == deprecated.Interval {
		return appendInterval(out, v.ByteArray())
	}
	switch v.Kind() {
	case parquet.Boolean:
		return strconv.AppendBool(out, v.Boolean())
	case parquet.Int32, parquet.Int64:
		return strconv.AppendInt(out, integer(v), 10)
	case parquet.Int96:
		words := v.Int96()
		days := int64(words[2]) - julianEpoch
		return appendDate(out, time.Unix(days*secondsPerDay, int64(words[1])<<32|int64(words[0])))
	case parquet.Float:
		return appendFloat(out, float64(v.Float()), 32)
	case parquet.Double:
		return appendFloat(out, v.Double(), 64)
	default:
		return rawjson.AppendQuoted(out, string(v.ByteArray()))
	}
}

// appendLogical appends a value whose logical type changes what it means. ok is false for any other.
func appendLogical(out []byte, logical *format.LogicalType, v parquet.Value) (text []byte, ok bool) {
	switch t := logical.Value.(type) {
	case *format.TimestampType:
		perSecond := int64(time.Second / t.Unit.Value.Duration())
		ns := v.Int64() % perSecond * t.Unit.Value.Duration().Nanoseconds()
		return appendDate(out, time.Unix(v.Int64()/perSecond, ns)), true
	case *format.DateType:
		return rawjson.AppendQuoted(out, time.Unix(integer(v)*secondsPerDay, 0).UTC().Format(time.DateOnly)), true
	case *format.TimeType:
		at := time.Time{}.Add(time.Duration(integer(v)) * t.Unit.Value.Duration())
		return rawjson.AppendQuoted(out, at.Format("15:04:05.999999999")), true
	case *format.DecimalType:
		return appendDecimal(out, v, min(max(0, int(t.Scale)), maxDecimalScale)), true
	case *format.IntType:
		if v.Kind() == parquet.Int32 {
			return strconv.AppendUint(out, uint64(v.Uint32()), 10), !t.IsSigned
		}
		return strconv.AppendUint(out, v.Uint64(), 10), !t.IsSigned
	case *format.UUIDType:
		id, err := uuid.FromBytes(v.ByteArray())
		return rawjson.AppendQuoted(out, id.String()), err == nil
	case *format.JsonType:
		return append(out, v.ByteArray()...), rawjson.Valid(v.ByteArray())
	default:
		return out, false
	}
}

func integer(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func appendDate(out []byte, at time.Time) []byte {
	return rawjson.AppendQuoted(out, at.UTC().Format(time.RFC3339Nano))
}

func appendFloat(out []byte, value float64, bits int) []byte {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return append(out, "null"...)
	}
	return strconv.AppendFloat(out, value, 'f', -1, bits)
}

// appendDecimal appends an integer, or one in big-endian bytes, with its last digits as decimals.
func appendDecimal(out []byte, v parquet.Value, scale int) []byte {
	unscaled := new(big.Int)
	if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
		unscaled.SetInt64(integer(v))
	} else if digits := v.ByteArray(); len(digits) > 0 {
		unscaled.SetBytes(digits)
		if digits[0] >= 0x80 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
		}
	}
	divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return append(out, new(big.Rat).SetFrac(unscaled, divisor).FloatString(scale)...)
}

// appendInterval appends months, days and milliseconds as a length of time. One with months has no fixed length.
func appendInterval(out, interval []byte) []byte {
	const size = 12
	if len(interval) != size || binary.LittleEndian.Uint32(interval) != 0 {
		return append(out, `"months"`...)
	}
	days := int64(binary.LittleEndian.Uint32(interval[4:]))
	return fmt.Appendf(out, `"%dms"`, days*secondsPerDay*1000+int64(binary.LittleEndian.Uint32(interval[8:])))
}

// durationUnits returns the unit of each column that is a length of time. Parquet has no such type, so Arrow writes
// plain integers, and keeps its own schema in the footer.
func durationUnits(file *parquet.File) map[string]string {
	encoded, _ := file.Lookup("ARROW:schema")
	message, err := base64.StdEncoding.DecodeString(encoded)
	// The message starts with a marker and its length, which the library would allocate.
	if err != nil || len(message) < 8 || int64(binary.LittleEndian.Uint32(message[4:])) > int64(len(message)) {
		return nil
	}
	stream, err := ipc.NewReader(bytes.NewReader(message))
	if err != nil {
		return nil
	}
	defer stream.Release()
	units := map[string]string{}
	for _, field := range stream.Schema().Fields() {
		if duration, isDuration := field.Type.(*arrow.DurationType); isDuration {
			units[field.Name] = duration.Unit.String()
		}
	}
	return units
}
