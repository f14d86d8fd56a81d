package progress

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/reprise/reprise/cmd/reprise/internal/human"
)

// Bytes says how far a task is with a number of bytes, as in "40% of 1.2 GB". It returns "" for a total of zero.
func Bytes(done, total int64) string {
	if total <= 0 {
		return ""
	}
	return fmt.Sprintf("%d%% of %s", percent(done, total), humanize.Bytes(uint64(total)))
}

// Requests says how far a task is with a number of requests, as in "40% of 2,000 requests". It returns "" for a total
// of zero.
func Requests(done, total int64) string {
	if total <= 0 {
		return ""
	}
	return fmt.Sprintf("%d%% of %s", percent(done, total), human.Counted(total, "request"))
}

// percent rounds down, so that 100 means done.
func percent(done, total int64) int64 { return 100 * min(done, total) / total }
