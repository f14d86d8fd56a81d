package traces

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/parquet-go/parquet-go"
)

// MendChecksums makes the frames of a mutated journal pass for intact.
func MendChecksums(journal []byte) {
	for len(journal) >= frameHeaderSize {
		end := min(len(journal), frameHeaderSize+int(binary.LittleEndian.Uint32(journal[4:])))
		frame{journal[:end]}.finish()
		journal = journal[end:]
	}
}

// CheckJournal requires that a journal is refused, or else that
// it can be loaded and sealed with the same number of rows.
func CheckJournal(t *testing.T, data []byte, seal bool) {
	t.Helper()
	open := func() *journal { return &journal{file: bytes.NewReader(data), size: int64(len(data))} }
	j := open()
	rows := 0
	err := j.scan(func(entries []journalEntry, _ []string) error {
		_, err := newJournalGroup(*j, entries).load(notText)
		rows += len(entries)
		if err != nil {
			t.Errorf("scanned but not loaded: %v", err)
		}
		return nil
	})
	if err != nil || !seal {
		return
	}
	var segment bytes.Buffer
	err = open().writeParquet(&segment, pageBytes)
	if errors.Is(err, errNoRows) && rows == 0 {
		return
	}
	file, openErr := parquet.OpenFile(bytes.NewReader(segment.Bytes()), int64(segment.Len()))
	if err != nil || openErr != nil || file.NumRows() != int64(rows) {
		t.Errorf("sealing %d rows: %v, %v", rows, err, openErr)
	}
}
