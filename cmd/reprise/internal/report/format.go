package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/mattn/go-runewidth"

	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

// unknown stands for a figure that the files do not give.
const unknown = "-"

// optional formats a figure that may not be known.
func optional[T int64 | float64 | time.Duration](v *T, format func(T) string) string {
	if v == nil {
		return unknown
	}
	return format(*v)
}

// orUnknown replaces empty text with the mark of what is not known.
func orUnknown(text string) string {
	if text == "" {
		return unknown
	}
	return text
}

func nanoseconds(ns int64) string {
	return human.Duration(time.Duration(ns))
}

// signed writes a change of time with its sign.
func signed(d time.Duration) string {
	if d > 0 {
		return "+" + human.Duration(d)
	}
	return human.Duration(d)
}

// clockTime writes a moment as a profiler's timeline shows it.
func clockTime(at time.Duration) string {
	return fmt.Sprintf("%.6f s", at.Seconds())
}

// percent writes a share with one decimal. It never rounds some to none, or nearly all to all.
func percent(share float64) string {
	switch {
	case share > 0 && share < 0.0005:
		return "<0.1%"
	case share < 1 && share >= 0.9995:
		return ">99.9%"
	default:
		return fmt.Sprintf("%.1f%%", 100*share)
	}
}

// share returns part over whole, or zero if the whole is zero.
func share[T int64 | time.Duration](part, whole T) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

// percentOf writes part as a percentage of whole.
func percentOf[T int64 | time.Duration](part, whole T) string {
	return percent(share(part, whole))
}

// ratioText writes a ratio with two decimals, or with three significant digits if it is very large or small.
func ratioText(ratio float64) string {
	if ratio >= 100 || (ratio > 0 && ratio < 0.1) {
		return human.Number(ratio)
	}
	return strconv.FormatFloat(ratio, 'f', 2, 64)
}

// tokenSize writes a number of tokens in thousands or more, such as "16.4k" or "1.05M".
func tokenSize(tokens int64) string {
	size := float64(tokens) / 1000
	for _, prefix := range []string{"k", "M", "G"} {
		if size < 999.5 {
			return human.Number(size) + prefix
		}
		size /= 1000
	}
	return human.Number(size) + "T"
}

// tokenTotal writes a sum of tokens, and says so if part of it is an estimate.
func tokenTotal(tokens *int64, estimated bool) string {
	if tokens != nil && estimated {
		return "about " + human.Count(*tokens)
	}
	return optional(tokens, human.Count)
}

// shorten makes text printable, and cuts it to at most width columns.
func shorten(text string, width int) string {
	return runewidth.Truncate(human.Printable(text), width, "…")
}

// shortenedCell returns a cell of at most width columns, whose whole text HTML shows on request.
func shortenedCell(text string, width int) page.Cell {
	return abridgedCell(shorten(text, width), text)
}

// abridgedCell returns a cell with a short text in place of a full one.
func abridgedCell(short, full string) page.Cell {
	if short == human.Printable(full) {
		return page.Plain(short)
	}
	return page.Cell{Text: short, Full: full}
}

// inWords turns an identifier such as "too_few_samples" into words.
func inWords[T ~string](id T) string {
	return strings.ReplaceAll(string(id), "_", " ")
}

// listed joins items as prose does: "a, b and c".
func listed(items []string) string {
	return english.WordSeries(items, "and")
}

// firstN returns the first n items, or all if there are fewer.
func firstN[T any](items []T, n int) []T {
	return items[:min(n, len(items))]
}

// largestFirst returns a map's keys in descending order of their values, and by name where those are equal.
func largestFirst[T int | time.Duration](values map[string]T) []string {
	return slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(cmp.Compare(values[b], values[a]), cmp.Compare(a, b))
	})
}
