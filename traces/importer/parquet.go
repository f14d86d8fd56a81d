package importer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/reprise/reprise/internal/parquetfile"
)

const parquetMagic = "PAR1"

func isParquet(content io.ReaderAt) bool {
	start := make([]byte, len(parquetMagic))
	_, err := content.ReadAt(start, 0)
	return err == nil && bytes.Equal(start, []byte(parquetMagic))
}

// parquetRecords gives the rows of a Parquet file that is no trace as JSON records. A row's number stands for its line.
type parquetRecords struct {
	rows *parquetfile.JSONRows
	row  int
}

func openParquet(content *os.File) (*parquetRecords, error) {
	info, err := content.Stat()
	if err != nil {
		return nil, err
	}
	rows, err := parquetfile.NewJSONRows(content, info.Size(), parquetfile.Limits{
		RowBytes: maxRecordBytes,
		RowItems: maxListItems,
	})
	if err != nil {
		return nil, fmt.Errorf("the Parquet file is damaged: %w", err)
	}
	return &parquetRecords{rows: rows}, nil
}

func (p *parquetRecords) next() (record []byte, line int, err error) {
	p.row++
	record, err = p.rows.Next()
	if errors.Is(err, parquetfile.ErrRowTooLarge) {
		err = fmt.Errorf("%w: the limits are 256 MiB, and 4,194,304 items in a column", err)
	}
	return record, p.row, err
}

func (p *parquetRecords) close() error { return p.rows.Close() }
