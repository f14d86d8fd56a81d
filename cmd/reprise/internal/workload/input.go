package workload

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/cmd/reprise/internal/flagvalue"
	"github.com/reprise/reprise/traces/importer"
)

// DefineInput declares the flags that say how to read a trace of another format.
func DefineInput(flags *pflag.FlagSet, o *importer.Options) {
	flags.StringVar(&o.TimeColumn, "time-column", "", "the `name` of a table's time column, or none")
	flags.StringVar(&o.InputColumn, "input-column", "", "the `name` of a table's column of input tokens")
	flags.StringVar(&o.OutputColumn, "output-column", "", "the `name` of a table's column of output tokens")
	flags.StringVar(&o.SessionColumn, "session-column", "", "the `name` of a table's session column")
	flags.StringVar(&o.PromptColumn, "prompt-column", "", "the `names` of the columns that make up the prompt's text")
	flags.StringVar(&o.IgnoreColumn, "ignore-column", "", "the `names` of columns that do not matter, such as a,b")
	flags.StringVar(&o.Route, "route", "",
		"the API `path` to assume for request bodies that have no URL, such as /v1/embeddings")
	flags.StringVar(&o.Encoding, "encoding", "", "the `name` of a file's encoding, such as windows-1252 (default UTF-8)")
	flagvalue.DefineChoice(flags, "time-unit", "the `unit` of numeric times", &o.TimeUnit, timeUnits)
	flagvalue.DefineChoice(flags, "date-order", "the `order` in dates like 01/02/2024",
		&o.DateOrder, []flagvalue.Choice[importer.DateOrder]{
			{Name: "dmy", Value: importer.DayFirst},
			{Name: "mdy", Value: importer.MonthFirst},
			{Name: "ymd", Value: importer.YearFirst},
		})
	flagvalue.DefineChoice(flags, "decimal", "the decimal `mark`", &o.DecimalMark, decimalMarks)
	flags.Int64Var(&o.BlockSize, "block-size", 0,
		"the `tokens` that each of a row's hash_ids stands for (default 512, or 16 for Bailian)")
	flags.BoolVar(&o.SkipBadRows, "skip-bad-rows", false, "leave out rows that cannot be read, and say how many")
}

var timeUnits = []flagvalue.Choice[time.Duration]{
	{Name: "s", Value: time.Second},
	{Name: "ms", Value: time.Millisecond},
	{Name: "us", Value: time.Microsecond},
	{Name: "ns", Value: time.Nanosecond},
	{Name: "min", Value: time.Minute},
	{Name: "d", Value: 24 * time.Hour},
}

var decimalMarks = []flagvalue.Choice[byte]{
	{Name: "point", Value: '.'},
	{Name: "comma", Value: ','},
}
