package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// ErrTooLarge means that a body decompresses to more than the limit.
var ErrTooLarge = errors.New("the body is over the size limit")

// ContentEncoding returns how a body is compressed, or "" if it is not.
func ContentEncoding(header http.Header) string {
	encoding := strings.ToLower(strings.TrimSpace(header.Get("Content-Encoding")))
	if encoding == "identity" {
		return ""
	}
	return encoding
}

// Decompress returns at most limit bytes.
func Decompress(encoding string, body []byte, limit int64) ([]byte, error) {
	decoder, err := newDecoder(encoding, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(decoder, limit+1))
	if int64(len(text)) > limit {
		err = ErrTooLarge
	}
	return text, errors.Join(err, decoder.Close())
}

func newDecoder(encoding string, in io.Reader) (io.ReadCloser, error) {
	switch encoding {
	case "gzip", "x-gzip":
		return gzip.NewReader(in)
	case "br":
		return io.NopCloser(brotli.NewReader(in)), nil
	case "zstd":
		decoder, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxReplyBytes))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case "deflate": // meant to have a zlib header, but often sent bare
		buffered := bufio.NewReader(in)
		if head, err := buffered.Peek(2); err == nil && head[0]&0x0f == 8 && (int(head[0])<<8|int(head[1]))%31 == 0 {
			return zlib.NewReader(buffered)
		}
		return flate.NewReader(buffered), nil
	default:
		return nil, fmt.Errorf("unknown content encoding %q", encoding)
	}
}

// encodedBody is a compressed body, with the arrival of each piece.
type encodedBody struct {
	encoding   string
	data       []byte
	arrivals   []arrival
	overflowed bool

	// read and now are the position of a replay, and when that byte arrived.
	read int
	now  time.Duration
}

type arrival struct {
	end int
	at  time.Duration
}

func (b *encodedBody) add(p []byte, at time.Duration) {
	if b.overflowed = b.overflowed || len(b.data)+len(p) > MaxReplyBytes; !b.overflowed && len(p) > 0 {
		b.data = append(b.data, p...)
		b.arrivals = append(b.arrivals, arrival{end: len(b.data), at: at})
	}
}

// Read gives no more than one arrival's bytes, so that a decoder cannot read
// ahead in time.
func (b *encodedBody) Read(p []byte) (int, error) {
	if len(b.arrivals) == 0 {
		return 0, io.EOF
	}
	next := b.arrivals[0]
	n := copy(p, b.data[b.read:next.end])
	if b.read, b.now = b.read+n, next.at; b.read == next.end {
		b.arrivals = b.arrivals[1:]
	}
	return n, nil
}

// replay feeds the decoded bytes with the times at which they became readable.
// A body that was merely cut short still counts as readable.
func (b *encodedBody) replay(feed func([]byte, time.Duration)) (readable bool) {
	const maxDecodedBytes = 16 * MaxReplyBytes // a stream's framing is most of its size
	decoder, err := newDecoder(b.encoding, b)
	if err == nil {
		defer func() { _ = decoder.Close() }() // its errors were seen by Read
	}
	buf := make([]byte, 32<<10)
	for total := 0; err == nil && total <= maxDecodedBytes; {
		var n int
		n, err = decoder.Read(buf)
		feed(buf[:n], b.now)
		total += n
	}
	return !b.overflowed && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF))
}
