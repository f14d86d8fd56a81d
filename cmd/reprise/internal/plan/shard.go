package plan

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/replay"
)

// IndexVariable is the environment variable in which an Indexed Job of Kubernetes tells a pod which one it is.
const IndexVariable = "JOB_COMPLETION_INDEX"

// SetShard reads --shard, which is I/N, or only N if [IndexVariable] holds I.
func (f *Flags) SetShard(text string) error {
	indexText, countText, hasIndex := strings.Cut(text, "/")
	if !hasIndex {
		indexText = ""
		countText = text
	}
	if indexText == "" {
		indexText = os.Getenv(IndexVariable)
	}
	index, indexErr := strconv.Atoi(indexText)
	count, countErr := strconv.Atoi(countText)
	if indexErr != nil || countErr != nil || count == 0 {
		return errors.New("give a value such as 0/4, or just 4 where " + IndexVariable + " is set")
	}
	f.Shard = replay.Shard{Index: index, Count: count}
	return nil
}

// SetStartAt reads --start-at, which is a time with its zone, or Unix seconds. A time without a zone is refused,
// because it could be another moment on each machine.
func (f *Flags) SetStartAt(text string) error {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		f.StartAt = at
		return nil
	}
	sinceEpoch, err := time.ParseDuration(strings.TrimPrefix(text, "@") + "s")
	if err != nil || sinceEpoch <= 0 {
		return errors.New("give a time with its zone, such as 2026-05-17T14:30:00Z, or Unix seconds")
	}
	f.StartAt = time.Unix(0, int64(sinceEpoch))
	return nil
}
