package flagvalue

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

var errDuration = errors.New("give a time above zero, such as 30s, 90m or 7d")

// ParseDuration reads a time above zero, in Go's units or in days.
func ParseDuration(text string) (time.Duration, error) {
	scale := time.Duration(1)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		text = days + "h"
		scale = 24
	}
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 || d > math.MaxInt64/scale {
		return 0, errDuration
	}
	return d * scale, nil
}

// Duration is a flag for what [ParseDuration] reads. Zero is refused because it stands for the default.
type Duration time.Duration

// Set reads a time above zero.
func (d *Duration) Set(text string) error {
	parsed, err := ParseDuration(text)
	if err != nil {
		return err
	}
	*d = Duration(parsed)
	return nil
}

// String returns the number of nanoseconds.
func (d *Duration) String() string { return strconv.FormatInt(int64(*d), 10) }

// Type names the value in help.
func (d *Duration) Type() string { return "duration" }
