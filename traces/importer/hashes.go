package importer

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/traces"
)

// hashes returns the hash ids under a key.
func (o *object) hashes(name string) []uint64 {
	hashes, err := readHashes(o.cell(name))
	o.fail(err)
	return hashes
}

// readHashes reads a list of ids exactly: they use all 64 bits, which a float does not hold.
func readHashes(c cell) ([]uint64, error) {
	if c.isEmpty() {
		return nil, nil
	}
	list := c.nested()
	if !list.IsArray() {
		return nil, errors.New("the hash ids are not a list")
	}
	items := bytes.Count(list, []byte(",")) + 1
	if items > maxListItems {
		return nil, errTooManyItems
	}
	hashes := make([]uint64, 0, items)
	for element := range list.Elements() {
		hash, err := parseHash(element)
		if err != nil {
			return nil, err
		}
		hashes = append(hashes, hash)
	}
	return hashes, nil
}

func parseHash(element rawjson.Value) (uint64, error) {
	if hash, err := strconv.ParseUint(string(element), 10, 64); err == nil {
		return hash, nil
	}
	text := strings.TrimSuffix(cell{value: element}.text(), ".0")
	if hash, err := strconv.ParseUint(text, 10, 64); err == nil {
		return hash, nil
	}
	if hash, err := strconv.ParseInt(text, 10, 64); err == nil {
		return uint64(hash), nil
	}
	rounded, err := strconv.ParseFloat(text, 64)
	if err == nil && rounded == math.Trunc(rounded) && math.Abs(rounded) < 1<<53 {
		return uint64(int64(rounded)), nil
	}
	return 0, fmt.Errorf("the hash id %s is not a whole number of 64 bits", quoted(text))
}

// tokenPrefix checks that the ids cover the input, whether a last, short block has one or not.
func tokenPrefix(hashes []uint64, input, blockSize int64, scope string) (traces.Prefix, error) {
	n := int64(len(hashes))
	if blockSize <= 0 || n != input/blockSize && n != (input+blockSize-1)/blockSize {
		return traces.Prefix{}, fmt.Errorf("%d hash ids do not fit %d tokens in blocks of %d", n, input, blockSize)
	}
	return traces.Prefix{Hashes: hashes, Unit: traces.Tokens, BlockSize: blockSize, Length: input, Scope: scope}, nil
}
