// Package parquetfile opens Parquet files that may be damaged.
package parquetfile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// bestRatio is the most by which LZ4 can shrink a page.
const bestRatio = 256

// ErrForeign means that a Parquet file holds some other table than a trace.
var ErrForeign = errors.New("this Parquet file is not a reprise trace")

var errBadPage = errors.New("a page is not valid LZ4")

// Open reads a file's footer. It also checks every page in LZ4, since the Parquet library answers a damaged one by
// doubling its buffer until memory runs out.
func Open(r io.ReaderAt, size int64) (*parquet.File, error) {
	file, err := parquet.OpenFile(r, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, err
	}
	groups := file.Metadata().RowGroups
	for _, group := range groups {
		for i, chunk := range group.Columns {
			// The library reads all of a column with the codec of its first chunk.
			if i >= len(groups[0].Columns) || groups[0].Columns[i].MetaData.Codec != format.Lz4Raw {
				continue
			}
			start := cmp.Or(chunk.MetaData.DictionaryPageOffset, chunk.MetaData.DataPageOffset)
			if err := checkPages(io.NewSectionReader(r, start, chunk.MetaData.TotalCompressedSize)); err != nil {
				return nil, fmt.Errorf("column %q: %w", strings.Join(chunk.MetaData.PathInSchema, "."), err)
			}
		}
	}
	return file, nil
}

// checkPages unpacks each page of a column chunk.
func checkPages(chunk io.Reader) error {
	pages := bufio.NewReader(chunk)
	headers := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(pages))
	var unpacked []byte
	for {
		if _, err := pages.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		var header format.PageHeader
		if err := headers.Decode(&header); err != nil {
			return err
		}
		page, err := io.ReadAll(io.LimitReader(pages, int64(header.CompressedPageSize)))
		if err != nil {
			return err
		}
		packed, isPacked := packedPart(&header, page)
		if !isPacked {
			continue
		}
		size := min(max(0, int(header.UncompressedPageSize)), bestRatio*len(packed))
		unpacked = slices.Grow(unpacked[:0], size)[:size]
		if _, err := lz4.UncompressBlock(packed, unpacked); err != nil {
			return errBadPage
		}
	}
}

// packedPart returns the part of a page that is compressed, if any is.
func packedPart(header *format.PageHeader, page []byte) (packed []byte, isPacked bool) {
	if header.Type != format.DataPageV2 {
		return page, true
	}
	details := header.DataPageHeaderV2.V
	levels := max(0, int(details.RepetitionLevelsByteLength)) + max(0, int(details.DefinitionLevelsByteLength))
	return page[min(levels, len(page)):], !details.IsCompressed.Valid || details.IsCompressed.V
}
