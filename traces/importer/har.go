package importer

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/describe"
	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

func init() {
	register(&format{
		name:      "HAR",
		marks:     func(o *object) bool { return o.child("log").get("entries").IsArray() },
		newReader: func(f *file, _ *object) (recordReader, error) { return har{f}, nil },
	})
}

// har reads HTTP archives. They hold whole replies but no chunk times, so rows
// have an end and no TTFT.
type har struct{ *file }

func (h har) read(o *object) error {
	clock := h.newClock(0)
	return h.readEach(o, o.child("log").get("entries"), func(entry *object) error { return h.readEntry(entry, clock) })
}

func (h har) readEntry(entry *object, clock *clock) error {
	request := entry.child("request")
	response := entry.child("response")
	request.need("method", "url")
	u, err := url.Parse(request.text("url"))
	if err != nil || entry.err() != nil {
		return cmp.Or(entry.err(), errors.New("its URL is not valid"))
	}
	dialect, ok := wire.Route(strings.ToUpper(request.text("method")), u.Path)
	if !ok {
		h.passOver("entries for other routes")
		return nil
	}
	timing, err := clock.read(entry.cell("startedDateTime"))
	if err != nil {
		return err
	}
	var took traces.Optional[time.Duration]
	if !strings.HasPrefix(entry.text("time"), "-") { // which means unknown
		took = entry.duration(time.Millisecond, "time")
	}
	if !utf8.Valid(request.get("postData")) {
		return errNotUTF8
	}
	header := harHeader(request)
	body := harContent(request.child("postData"))
	reply, end := harReply(dialect, response)
	if err := cmp.Or(entry.err(), checkContent(header, body)); err != nil {
		return err
	}
	row := h.textPolicy.Parse(describe.Request{
		Dialect: dialect,
		URL:     u,
		Header:  header,
		Body:    append([]byte{}, body...),
	}).Row(reply, end)
	row.Time, row.Time.End = timing, took
	if row.Reply.ErrorKind == traces.ErrorIncomplete && response.child("content").text("text") == "" {
		// The archive was saved without its content.
		row.Reply = traces.Reply{Status: row.Reply.Status}
		wire.EstimateInput(row)
	}
	return h.add(row)
}

func harReply(dialect traces.Dialect, response *object) (*wire.Reply, wire.Ending) {
	status, _ := rawjson.Value(response.text("status")).Int()
	if status <= 0 {
		return nil, wire.Ending{Err: io.ErrUnexpectedEOF}
	}
	header := harHeader(response)
	content := response.child("content")
	body := harContent(content)
	if err := checkContent(header, body); err != nil {
		response.fail(err)
		return nil, wire.Ending{}
	}
	if header.Get("Content-Type") == "" {
		header.Set("Content-Type", content.text("mimeType"))
	}
	reply := wire.NewReply(dialect, int(status), header, 0)
	reply.Feed(body, 0)
	return reply, wire.Ending{}
}

func harHeader(message *object) http.Header {
	header := http.Header{}
	for value := range message.get("headers").Elements() {
		line := message.item(value)
		header.Add(line.text("name"), line.text("value"))
	}
	return header
}

func harContent(content *object) (body []byte) {
	text := []byte(content.get("text").String())
	if content.text("encoding") != "base64" {
		return text
	}
	// Polly.JS keeps a list of pieces, as they came off the wire.
	pieces := []string{string(text)}
	if list := rawjson.Parse(text); list.IsArray() {
		pieces = nil
		for piece := range list.Elements() {
			pieces = append(pieces, piece.String())
		}
	}
	for _, piece := range pieces {
		var err error
		body, err = base64.StdEncoding.AppendDecode(body, []byte(piece))
		if err != nil {
			content.fail(errors.New("its content is not valid base64"))
		}
	}
	return body
}

// checkContent holds a body to the limits of a record. It drops the header's encoding unless the body has it, since
// most archives keep the header and unpack the body.
func checkContent(header http.Header, body []byte) error {
	encoding := wire.ContentEncoding(header)
	if encoding == "" {
		return checkCounts(body)
	}
	unpacked, err := wire.Decompress(encoding, body, maxRecordBytes)
	if err != nil {
		header.Del("Content-Encoding")
		return checkCounts(body)
	}
	return checkCounts(unpacked)
}
