package nsys

import "encoding/binary"

// These are SQLite's serial types, which say how each value of a record is stored. Those from 1 to 6 are integers.
const (
	serialNull  = 0
	serialFloat = 7
	// serialZero and the type after it are the numbers 0 and 1, and take no room.
	serialZero = 8
	// serialFirstBlob and the types after it are blobs and texts. Every second one is a byte longer.
	serialFirstBlob = 12
)

// valueBytes holds the size of a value of each serial type that is a null or a number.
var valueBytes = [...]int{0, 1, 2, 3, 4, 6, 8, 8, 0, 0}

// varintContinues is set in each byte of a varint that is not its last.
const varintContinues = 0x80

// varint reads one of SQLite's integers of variable length. length is 0 if the bytes end before it does.
func varint(b []byte) (value uint64, length int) {
	const maxLength = 9
	for i, c := range b {
		if i == maxLength-1 {
			return value<<8 | uint64(c), maxLength
		}
		value = value<<7 | uint64(c&^varintContinues)
		if c < varintContinues {
			return value, i + 1
		}
	}
	return 0, 0
}

// decodeRecord sets the columns of a row from a record. slots holds the place in the row of each stored column,
// or absent. It returns false unless each wanted value is an integer or a null.
//
// A record is the size of its header, the serial type of each column, and then the values. The size and the types
// are varints, of which this takes only those of one byte.
func decodeRecord(record []byte, slots []int, into *row) bool {
	at := int(record[0])
	if at >= varintContinues || at > len(record) || at <= len(slots) {
		return false
	}
	for column, serial := range record[1 : 1+len(slots)] {
		slot := slots[column]
		if int(serial) >= len(valueBytes) {
			if serial < serialFirstBlob || serial >= varintContinues || slot != absent {
				return false
			}
			at += int(serial-serialFirstBlob) / 2
			continue
		}
		end := at + valueBytes[serial]
		switch {
		case slot == absent:
		case serial == serialFloat || end > len(record):
			return false
		case serial == serialNull:
			into.ints[slot] = 0
			into.present[slot] = false
		case serial >= serialZero:
			into.setInt(slot, int64(serial-serialZero))
		default:
			into.setInt(slot, signedBigEndian(record[at:end]))
		}
		at = end
	}
	return true
}

// signedBigEndian reads an integer of one to eight bytes, in two's complement.
func signedBigEndian(b []byte) int64 {
	// One load of eight bytes is quicker than a loop. The shift drops those that belong to what follows.
	if cap(b) >= 8 {
		return int64(binary.BigEndian.Uint64(b[:8])) >> (uint(64-8*len(b)) % 64)
	}
	n := int64(int8(b[0]))
	for _, c := range b[1:] {
		n = n<<8 | int64(c)
	}
	return n
}
