package importer

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// peekBytes is how much of a file shows its format.
const peekBytes = 256 << 10

var (
	errNoFormat = errors.New("not a trace, nor a format that reprise reads; `reprise convert --help` lists the formats")
	errNotText  = fmt.Errorf("%w. If it is UTF-16 without a byte-order mark, give --encoding utf-16le", errNoFormat)
	errNotUTF8  = errors.New("its text is not UTF-8; if the file has another encoding, " +
		"name it with --encoding, as in --encoding windows-1252")
)

// text is a file's content, with lines that end in "\n" or "\r\n". It is taken for UTF-8, and is not checked.
type text struct {
	*bufio.Reader
}

func newText(r io.Reader) *text { return &text{bufio.NewReaderSize(r, peekBytes)} }

// head returns the start of the content. A read error shows when it is reached.
func (t *text) head() []byte {
	head, _ := t.Peek(peekBytes)
	return head
}

func (t *text) startsWith(magic string) bool { return bytes.HasPrefix(t.head(), []byte(magic)) }

// encodingNamed returns the encoding of files without a byte-order mark. That of the empty name changes nothing.
func encodingNamed(name string) (encoding.Encoding, error) {
	if name == "" {
		return encoding.Nop, nil
	}
	found, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf("--encoding: %s is not known; give one such as windows-1252, gbk, shift_jis or utf-16le",
			quoted(name))
	}
	return found, nil
}

// openText unpacks and decodes a file's content.
func openText(file io.Reader, encodingName string) (*text, error) {
	unmarked, err := encodingNamed(encodingName)
	if err != nil {
		return nil, err
	}
	t, err := newText(file).unpacked()
	if err != nil {
		return nil, err
	}
	for _, other := range otherFiles {
		if t.startsWith(other.magic) {
			return nil, errors.New("this is " + other.advice)
		}
	}
	t = newText(transform.NewReader(t, unicode.BOMOverride(unmarked.NewDecoder())))

	head, err := t.Peek(peekBytes)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case len(bytes.TrimSpace(head)) == 0 && len(head) < peekBytes:
		return nil, errors.New("the file is empty")
	case bytes.IndexByte(head[:min(len(head), 16)], 0) >= 0:
		return nil, errNotText
	case bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head, '\r') >= 0:
		return newText(carriageReturns{t}), nil
	default:
		return t, nil
	}
}

var otherFiles = []struct{ magic, advice string }{
	{parquetMagic, "a compressed Parquet file; unpack it first"},
	{"PK\x03\x04", "a zip archive or a spreadsheet; unpack it, or save it as CSV"},
	{"SQLite format 3", "a SQLite database; for a GPU profile use `reprise analyze`"},
}

// unpacked returns the content of a compressed file, and any other as it is.
func (t *text) unpacked() (*text, error) {
	var content io.Reader
	var err error
	switch {
	case t.startsWith("\x1f\x8b"):
		content, err = gzip.NewReader(t.Reader)
	case t.startsWith("\x28\xb5\x2f\xfd"), len(t.head()) > 4 && string(t.head()[1:4]) == "\x2a\x4d\x18":
		// These start a zstd frame, and a skippable one. A decoder without concurrency needs no closing.
		content, err = zstd.NewReader(t.Reader, zstd.WithDecoderConcurrency(1))
	case t.startsWith("\xfd7zXZ"):
		content, err = xz.NewReader(t.Reader)
	case t.startsWith("BZh9"):
		content = bzip2.NewReader(t.Reader)
	default:
		return t, nil
	}
	if err != nil {
		return nil, damaged(err)
	}
	return newText(&unpacker{r: content}), nil
}

func damaged(err error) error {
	return fmt.Errorf("the compressed file is cut short or damaged (%s); copy it again", err.Error())
}

// unpacker repeats its error, which a peek would otherwise swallow.
type unpacker struct {
	r   io.Reader
	err error
}

func (u *unpacker) Read(p []byte) (n int, err error) {
	if u.err == nil {
		n, u.err = u.r.Read(p)
		if u.err != nil && !errors.Is(u.err, io.EOF) {
			u.err = damaged(u.err)
		}
	}
	return n, u.err
}

// carriageReturns reads a file whose lines end in "\r" alone.
type carriageReturns struct{ io.Reader }

func (r carriageReturns) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for i, c := range p[:n] {
		if c == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}

// isBlank reports whether a line is empty, a comment or a Markdown fence.
func isBlank(line []byte) bool {
	line = bytes.TrimSpace(line)
	return len(line) == 0 || line[0] == '#' || bytes.HasPrefix(line, []byte("//")) ||
		bytes.HasPrefix(line, []byte("```")) || string(line) == "\x1a"
}

// firstLines returns the start of the first lines that are not blank.
func (t *text) firstLines(n int) (lines [][]byte) {
	for line := range bytes.Lines(t.head()) {
		if !isBlank(line) {
			lines = append(lines, line)
			if len(lines) == n {
				break
			}
		}
	}
	return lines
}

// startsAsJSON reports whether the text is JSON. It allows for a title, and is not misled by one in brackets.
func (t *text) startsAsJSON() bool {
	for i, line := range t.firstLines(3) {
		if bytes.TrimSpace(line)[0] == '{' || i == 0 && startsArray(line) {
			return true
		}
	}
	return false
}

// startsArray reports whether a line starts an array of objects.
func startsArray(line []byte) bool {
	inner, hasBracket := bytes.CutPrefix(bytes.TrimSpace(line), []byte("["))
	inner = bytes.TrimSpace(inner)
	return hasBracket && (len(inner) == 0 || inner[0] == '{' || inner[0] == ']')
}
