package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/cmd/reprise/internal/convert"
	"github.com/reprise/reprise/cmd/reprise/internal/flagvalue"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/progress"
)

// traceFormat is a format in which a trace can be written.
type traceFormat int

const (
	unknownFormat traceFormat = iota
	parquetFormat
	mooncakeFormat
)

// traceOutput is the file that convert or generate writes.
type traceOutput struct {
	path string
	// asked is the format that --format names, if it was given.
	asked traceFormat
	force bool
}

func defineTraceOutput(flags *pflag.FlagSet) *traceOutput {
	o := &traceOutput{}
	flags.VarP(destination{path: &o.path}, "output", "o",
		"the `file` to write (required): Parquet, or Mooncake's format if it ends in .jsonl")
	flagvalue.DefineChoice(flags, "format", "the `format` to write, if the file's name does not say",
		&o.asked, []flagvalue.Choice[traceFormat]{
			{Name: "parquet", Value: parquetFormat},
			{Name: "mooncake", Value: mooncakeFormat},
		})
	flags.BoolVar(&o.force, "force", false, "replace the file if it exists")
	return o
}

// format returns the format that was asked for, or else the one that the file's name implies.
func (o *traceOutput) format() traceFormat {
	if o.asked != unknownFormat {
		return o.asked
	}
	switch strings.ToLower(filepath.Ext(o.path)) {
	case ".parquet", "":
		return parquetFormat
	case ".jsonl":
		return mooncakeFormat
	default:
		return unknownFormat
	}
}

// check reports why the file cannot be written, before any work is done.
func (o *traceOutput) check() error {
	if o.path == "" {
		return usage("-o is required")
	}
	if o.format() == unknownFormat {
		return usage("-o must end in .parquet or .jsonl, unless --format says what to write")
	}
	return checkOutput(o.path, o.force)
}

// write writes the file, and says what it holds.
func (o *traceOutput) write(c *console, conversion *convert.Conversion) error {
	write := conversion.WriteParquet
	if o.format() == mooncakeFormat {
		write = conversion.WriteMooncake
	}
	howFar := func() string { return progress.Requests(conversion.Rows()) }
	if err := c.writeWithProgress(o.path, o.force, howFar, write); err != nil {
		return err
	}
	c.warn(conversion.Notes()...)
	written := human.Counted(conversion.Written, "request")
	if read, _ := conversion.Rows(); conversion.Written < read {
		written += " of " + human.Count(read)
	}
	c.say(fmt.Sprintf("wrote %s to %s", written, o.path))
	c.sayRedacted(conversion.Redacted)
	return nil
}
