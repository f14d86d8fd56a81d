package link

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
)

// InSample picks about the given share of sessions, the same ones everywhere. A
// larger share includes those of a smaller.
func InSample(session string, share float64) bool {
	sum := sha256.Sum256([]byte(session))
	return float64(binary.BigEndian.Uint64(sum[:])) <= share*math.MaxUint64
}
