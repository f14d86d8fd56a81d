package convert

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/traces"
)

const (
	// mooncakeBlockTokens is how many tokens of input each of Mooncake's ids stands for.
	mooncakeBlockTokens = 512
	// maxMooncakeInput keeps a nonsensical count from making an endless line.
	maxMooncakeInput = 1 << 30
)

// WriteMooncake writes JSON Lines with times in milliseconds from the first row, and an id for each 512 tokens of
// input. Rows without token counts are left out.
func (c *Conversion) WriteMooncake(w io.Writer) error {
	ids, err := newBlockIDs(c.trace)
	if err != nil {
		return err
	}
	m := &mooncakeWriter{out: bufio.NewWriter(w), ids: ids}
	for row, err := range c.convert(c.trace.Rows()) {
		if err != nil {
			return err
		}
		if err := m.write(&row); err != nil {
			return err
		}
	}
	c.Written -= m.uncounted
	if c.Written == 0 {
		return fmt.Errorf("none of the %d rows has the token counts that Mooncake's format needs", m.uncounted)
	}
	if m.uncounted > 0 {
		c.notef("rows left out because they have no token counts: %d", m.uncounted)
	}
	if m.estimated > 0 {
		c.notef("rows whose counts are estimates or limits, which Mooncake's format cannot mark: %d", m.estimated)
	}
	if m.coarsened {
		c.notef("Mooncake's blocks have 512 tokens, so each request loses up to that much reuse, " +
			"and a shorter shared prefix all of it")
	}
	return m.out.Flush()
}

// mooncakeWriter writes a line for each row, and keeps track of what the format loses.
type mooncakeWriter struct {
	out *bufio.Writer
	ids *blockIDs
	// line is reused for each row.
	line []byte
	// start is when the first row that was written had been sent.
	start traces.Optional[int64]

	// uncounted counts the rows that were left out for lack of token counts.
	uncounted int64
	// estimated counts the rows whose token counts no engine reported.
	estimated int64
	// coarsened is set if the source of any row has finer blocks than Mooncake's.
	coarsened bool
}

// write writes a row's line. Where its output was not counted, its limit stands in.
func (m *mooncakeWriter) write(row *traces.Row) error {
	usage := row.Reply.Usage
	output := usage.Output
	if !output.Valid {
		output = row.Request.MaxTokens
	}
	if !usage.Input.Valid || !output.Valid || usage.Input.Value > maxMooncakeInput {
		m.uncounted++
		return nil
	}
	if usage.InputEstimated || usage.OutputEstimated || !usage.Output.Valid {
		m.estimated++
	}
	prefix := row.Request.Prefix
	if prefix.BlockSize > 0 && (prefix.BlockSize < mooncakeBlockTokens || prefix.Unit == traces.Bytes) {
		m.coarsened = true
	}
	if !m.start.Valid {
		m.start = traces.Some(row.Time.Sent)
	}
	m.line = m.appendLine(m.line[:0], row, output.Value)
	_, err := m.out.Write(m.line)
	return err
}

// appendLine spaces the JSON as Mooncake's own files do, so that one of those comes back byte for byte.
func (m *mooncakeWriter) appendLine(line []byte, row *traces.Row, outputTokens int64) []byte {
	inputTokens := row.Reply.Usage.Input.Value
	line = append(line, '{')
	if row.Time.Clock != traces.NoClock {
		offset := time.Duration(row.Time.Sent - m.start.Value)
		line = fmt.Appendf(line, `"timestamp": %d, `, offset.Round(time.Millisecond).Milliseconds())
	}
	line = fmt.Appendf(line, `"input_length": %d, "output_length": %d, "hash_ids": [`, inputTokens, outputTokens)
	for i, id := range m.ids.of(row) {
		if i > 0 {
			line = append(line, ", "...)
		}
		line = strconv.AppendInt(line, id, 10)
	}
	line = append(line, ']')
	if row.Order.Session != "" {
		line = append(line, `, "session_id": `...)
		line = gjson.AppendJSONString(line, row.Order.Session)
	}
	if row.Simulated {
		line = append(line, `, "simulated": true`...)
	}
	return append(line, "}\n"...)
}
