package workload

import (
	"fmt"
	"strconv"
	"time"

	"github.com/reprise/reprise/cmd/reprise/internal/flagvalue"
)

// Written returns the settings that are not at their defaults, each as NAME=VALUE with the name of its flag. It leaves
// out those that choose the loads: --speed, --load, --concurrency, --slo and --slo-share.
func (s *Settings) Written() []string {
	o, in := &s.Options, &s.Input
	var w pairs
	w.add("timing", string(o.Timing))
	w.add("max-idle", timeText(o.MaxIdle))
	w.add("duration", timeText(o.Duration))
	w.add("repeat", numberText(o.Repeats))
	w.add("warmup", timeText(o.Warmup))
	w.add("warmup", numberText(o.WarmupRequests))
	w.add("timeout", timeText(o.Timeout))
	w.add("stall-timeout", timeText(o.StallTimeout))

	w.add("cache", string(o.Cache))
	w.addIf(o.Prime, "prime", "true")
	w.addIf(o.LiveReplies, "replies", "live")
	w.addIf(o.NoPin, "no-pin", "true")
	w.addIf(o.Verbatim, "verbatim", "true")
	w.addIf(o.Scale != 0, "scale", strconv.FormatFloat(o.Scale, 'f', -1, 64))
	w.addIf(o.IgnoreContext, "ignore-context", "true")
	w.addIf(o.NoPreflight, "no-preflight", "true")
	w.addIf(o.KeepText, "keep-text", "true")
	w.addIf(o.Profile, "profile", "true")
	w.add("profile-requests", numberText(o.ProfileRequests))

	w.add("time-column", in.TimeColumn)
	w.add("input-column", in.InputColumn)
	w.add("output-column", in.OutputColumn)
	w.add("session-column", in.SessionColumn)
	w.add("prompt-column", in.PromptColumn)
	w.add("ignore-column", in.IgnoreColumn)
	w.add("route", in.Route)
	w.add("encoding", in.Encoding)
	w.add("time-unit", nameOf(in.TimeUnit, timeUnits))
	w.add("date-order", string(in.DateOrder))
	w.add("decimal", nameOf(in.DecimalMark, decimalMarks))
	w.add("block-size", numberText(in.BlockSize))
	w.addIf(in.SkipBadRows, "skip-bad-rows", "true")
	return w
}

// pairs is a list of NAME=VALUE.
type pairs []string

// add adds a pair, unless its value is empty.
func (p *pairs) add(name, value string) { p.addIf(value != "", name, value) }

func (p *pairs) addIf(isSet bool, name, value string) {
	if isSet {
		*p = append(*p, name+"="+value)
	}
}

// timeText returns "" for zero.
func timeText(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return d.String()
}

// numberText returns "" for zero.
func numberText[T int | int64](n T) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n)
}

// nameOf returns the word that stands for a value, or "" if none does.
func nameOf[T comparable](value T, choices []flagvalue.Choice[T]) string {
	for _, choice := range choices {
		if choice.Value == value {
			return choice.Name
		}
	}
	return ""
}
