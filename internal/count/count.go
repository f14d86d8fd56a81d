// Package count reads amounts as users type them.
package count

import (
	"strconv"
	"strings"
)

// Parse reads a number that may end in k, for 1,000.
func Parse(text string) (float64, error) {
	digits, thousands := strings.CutSuffix(strings.ToLower(text), "k")
	n, err := strconv.ParseFloat(digits, 64)
	if thousands {
		n *= 1000
	}
	return n, err
}
