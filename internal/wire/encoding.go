package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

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
		decoder, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxReplyBytes))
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
