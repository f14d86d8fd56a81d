package kineto

import (
	"bufio"
	"bytes"
	"io"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxTraceBytes bounds what a compressed file may unpack to.
const maxTraceBytes = 64 << 30

// decode returns the text of a file, unpacked and in UTF-8.
func decode(file io.Reader) (io.Reader, error) {
	text := bufio.NewReaderSize(file, 64<<10)
	if head, _ := text.Peek(2); bytes.Equal(head, []byte{0x1f, 0x8b}) {
		unpacked, err := gzip.NewReader(text)
		if err != nil {
			return nil, readError(err)
		}
		text = bufio.NewReader(io.LimitReader(unpacked, maxTraceBytes))
	}
	if head, _ := text.Peek(1); len(head) > 0 && head[0] >= 0xEF { // a byte order mark
		return transform.NewReader(text, unicode.BOMOverride(transform.Nop)), nil
	}
	return text, nil
}
