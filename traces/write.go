package traces

import (
	"io"
	"iter"
	"strings"
)

// Write writes rows, which must come in arrival order, as one Parquet file.
// notes is called after the last row, and whoever opens the file gets what it
// returns as warnings.
func Write(w io.Writer, rows iter.Seq2[Row, error], notes func() []string) error {
	out := newParquetWriter(w)
	var group []record
	var keys []string
	var groupBytes, seq int64
	writeGroup := func() error {
		for _, i := range storageOrder(keys, func(i int) int64 { return group[i].Time.Sent }) {
			if err := out.write(&group[i]); err != nil {
				return err
			}
		}
		clear(group)
		group, keys, groupBytes = group[:0], keys[:0], 0
		return out.endGroup()
	}
	for row, err := range rows {
		if err != nil {
			return err
		}
		seq++
		group = append(group, record{Row: row, seq: seq})
		added := &group[len(group)-1]
		if keys, groupBytes = append(keys, sessionKey(added)), groupBytes+added.size(); len(group) == maxGroupRows || groupBytes >= maxGroupBytes {
			if err := writeGroup(); err != nil {
				return err
			}
		}
	}
	if err := writeGroup(); err != nil {
		return err
	}
	var lines strings.Builder
	for _, note := range notes() {
		lines.WriteString(strings.ToValidUTF8(strings.ReplaceAll(note, "\n", " "), "?") + "\n")
	}
	if lines.Len() > 0 {
		out.file.SetKeyValueMetadata(notesKey, lines.String())
	}
	return out.close()
}
