package importer

import (
	"errors"
	"io"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/traces"
)

// A record's size in bytes does not bound the memory that it takes, since a cell of one byte or an item of two becomes
// a value of many. So their numbers have limits too.
const (
	// maxRecordBytes bounds a JSON value. A HAR file or a Weka session is one value.
	maxRecordBytes = 256 << 20
	// maxRowBytes bounds a table's row, of which package csv holds several copies.
	maxRowBytes = 64 << 20
	// maxNameBytes bounds the name of a model, a session or an agent. A reader keeps all of those in memory.
	maxNameBytes = 64 << 10
	// maxFields bounds the cells of a table's row, and the keys of a JSON object.
	maxFields = 1 << 16
	// maxListItems bounds a JSON list.
	maxListItems = 1 << 22
	// maxWekaEntries bounds the calls and sub-agents of a Weka session, and maxWekaDepth how deep those are nested.
	maxWekaEntries = 1 << 17
	maxWekaDepth   = 16
	// maxWekaHashes bounds the hash ids of all its calls, which are held until the session ends.
	maxWekaHashes = 1 << 25
	// maxConversationMessages bounds a conversation, and maxConversationBytes its requests together. Each
	// request repeats the one before, so the work grows with the square of the length.
	maxConversationMessages = 1 << 12
	maxConversationBytes    = 1 << 30
	// maxFolderFiles bounds the files of a folder and its subfolders.
	maxFolderFiles = 1 << 20
	// maxTrials bounds the loads in one file of a load tool.
	maxTrials = 1000
)

var (
	errTooLong      = errors.New("this record is over the limit of 256 MiB")
	errRowTooLong   = errors.New("this row is over the limit of 64 MiB")
	errNameTooLong  = errors.New("this row has a model, session or id that is over the limit of 64 KiB")
	errTooManyCells = errors.New("this row is over the limit of 65,536 cells")
	errTooManyKeys  = errors.New("this record has an object that is over the limit of 65,536 keys")
	errTooManyItems = errors.New("this record has a list that is over the limit of 4,194,304 items")
	errWekaTooLarge = errors.New(
		"this session is over the limit of 131,072 calls, of 33,554,432 hash ids, or of 16 levels of sub-agents")
	errTooManyTrials        = errors.New("the file is over the limit of 1,000 loads")
	errTooManyFiles         = errors.New("the folder and its subfolders are over the limit of 1,048,576 files")
	errTooManyMessages      = errors.New("this conversation is over the limit of 4,096 messages")
	errConversationTooLarge = errors.New(
		"each request of this conversation repeats its history, and together they are over the limit of 1 GiB")
)

// checkNames makes a row's names fit to store, and fails if one is too long.
func checkNames(row *traces.Row) error {
	order := &row.Order
	for _, name := range []*string{
		&row.ID, &row.Request.Model, &row.Reply.FinishReason, &order.Session, &order.Agent,
		&order.SessionHint, &order.AgentHint, &order.ParentHint, &order.ResponseID,
	} {
		if len(*name) > maxNameBytes {
			return errNameTooLong
		}
		*name = asName(*name)
	}
	return nil
}

// checkCounts fails if an object or a list anywhere in JSON text is too long.
func checkCounts(text []byte) error {
	if len(text) < maxFields {
		return nil
	}
	// open has an entry for each object and list that has begun and not ended.
	type container struct {
		commasLeft int
		tooLong    error
	}
	var open []container
	for i := 0; i < len(text) && len(open) <= rawjson.MaxDepth; i++ {
		last := len(open) - 1
		c := text[i]
		switch {
		case c == '"':
			length, _ := new(rawjson.Scanner).Scan(text[i:])
			i += length - 1
		case c == '{':
			open = append(open, container{commasLeft: maxFields - 1, tooLong: errTooManyKeys})
		case c == '[':
			open = append(open, container{commasLeft: maxListItems - 1, tooLong: errTooManyItems})
		case last < 0:
		case c == '}' || c == ']':
			open = open[:last]
		case c == ',':
			open[last].commasLeft--
			if open[last].commasLeft < 0 {
				return open[last].tooLong
			}
		}
	}
	return nil
}

// cellState is where in a cell the text of a table has got to.
type cellState int

const (
	beforeCell cellState = iota
	inPlainCell
	inQuotedCell
	// afterQuote follows a quote in a quoted cell, which either ends the cell or is doubled.
	afterQuote
	// inBrokenLine follows a quote that is out of place. Package csv goes on with the next line.
	inBrokenLine
)

// rowLimit passes on the text of a table, and fails in a row that is too long or has too many cells. It follows the
// quotes as package csv does, which holds a whole row before it can be asked.
type rowLimit struct {
	text      io.Reader
	delimiter byte
	// bytes counts what was read since the caller set it to zero, which it does after each row.
	bytes int

	state cellState
	// delimiters counts those of the row so far.
	delimiters int
}

func (r *rowLimit) Read(p []byte) (int, error) {
	if r.bytes > maxRowBytes {
		return 0, errRowTooLong
	}
	if r.delimiters >= maxFields {
		return 0, errTooManyCells
	}
	n, err := r.text.Read(p)
	r.bytes += n
	for i, c := range p[:n] {
		r.follow(c)
		if r.delimiters >= maxFields {
			return i, errTooManyCells
		}
	}
	return n, err
}

// follow takes the next byte of the table.
func (r *rowLimit) follow(c byte) {
	switch {
	case r.state == inQuotedCell:
		if c == '"' {
			r.state = afterQuote
		}
	case c == '\n':
		r.state = beforeCell
		r.delimiters = 0
	case c == r.delimiter:
		r.delimiters++
		if r.state != inBrokenLine {
			r.state = beforeCell
		}
	case c == '"' && (r.state == beforeCell || r.state == afterQuote):
		r.state = inQuotedCell
	case c == '"' || r.state == afterQuote:
		r.state = inBrokenLine
	case r.state == beforeCell && (c > ' ' || r.delimiter == '\t'):
		r.state = inPlainCell
	}
}
