package main

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/flagvalue"
)

// defineSLO declares the limits within which a report counts goodput.
func defineSLO(flags *pflag.FlagSet, o *analyze.SummaryOptions) {
	flags.Var(flagvalue.SLO{Limits: &o.SLO, Percentiles: &o.SLOPercentiles}, "slo",
		"report goodput within these limits: any of ttft=500ms,tpot=50ms,e2e=10s, or a percentile such as ttft.p99=1s")
}

// defineJSON declares --json.
func defineJSON(flags *pflag.FlagSet, asJSON *bool) {
	flags.BoolVar(asJSON, "json", false, "print JSON instead of text")
}

// defineTrial declares the flags that choose among the trials of a run.
func defineTrial(flags *pflag.FlagSet, workload, load *string) {
	flags.StringVar(workload, "workload", "", "if a run has several workloads, use the one with this `name`")
	flags.StringVar(load, "load", "", "if a run has several loads, use this `level`, such as 2 or concurrency=8")
}

// defineSpool declares --spool. byDefault says which folder is used without it.
func defineSpool(flags *pflag.FlagSet, spool *string, byDefault string) {
	flags.Var(destination{path: spool, localOnly: true}, "spool",
		"with -o s3://, the local `folder` in which files wait to be uploaded (default: "+byDefault+")")
}

// defineMoment declares a flag for a time in a profile. A bare number is seconds, as Nsight Systems shows them.
func defineMoment(flags *pflag.FlagSet, name, usage string, into **time.Duration) {
	flags.Func(name, usage, func(text string) error {
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			text += "s"
		}
		at, err := time.ParseDuration(text)
		if err != nil {
			return errors.New("give a time such as 12.5s or 800ms")
		}
		*into = &at
		return nil
	})
}

// defineList declares a flag for numbers between commas.
func defineList[T int | int64 | float64](
	flags *pflag.FlagSet,
	name, usage string,
	into *[]T,
	parse func(string) (T, error),
) {
	flags.Func(name, usage, flagvalue.SetList(into, parse))
}

// definePositive declares a flag for a number above zero.
func definePositive(flags *pflag.FlagSet, name, usage string, into *float64) {
	flags.Func(name, usage, flagvalue.SetPositive(into))
}

// parseWhole reads one whole number of a list.
func parseWhole[T int | int64](text string) (T, error) { return flagvalue.ParseWhole[T](text) }

// isShare reports whether a number is above 0 and at most 1, which NaN is not.
func isShare(n float64) bool { return n > 0 && n <= 1 }

// setPrice returns the reader of a --price, which is one for all or NAME=PRICE for one. A name may hold "=" itself.
func setPrice(prices map[string]float64) func(string) error {
	const maxPrice = 1e12
	return func(text string) error {
		split := strings.LastIndex(text, "=")
		price, err := strconv.ParseFloat(strings.TrimLeft(text[split+1:], "$€£ "), 64)
		inRange := price > 0 && price < maxPrice // NaN is not.
		if err != nil || !inRange {
			return errors.New("give a number above 0, such as 4.50 or vllm=4.50")
		}
		prices[text[:max(0, split)]] = price
		return nil
	}
}
