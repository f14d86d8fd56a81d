package gpu

import (
	"bufio"
	"io"
	"os"
	"regexp"
	"slices"

	"github.com/klauspost/compress/gzip"

	"github.com/reprise/reprise/analyze/internal/gpu/nsys"
)

// markBytes is how much of a file is searched for the marks of a profile.
const markBytes = 256 << 10

// traceMarks matches the keys of a PyTorch trace, and of the events in it.
var traceMarks = regexp.MustCompile(`[{,]\s*"(?:traceEvents|deviceProperties|ph)"\s*:`)

// IsProfile reports whether a path starts as a profile does, or is a folder of such.
func IsProfile(path string) bool {
	if nsys.IsFolder(path) {
		return true
	}
	paths, err := ExpandFolders([]string{path})
	return err == nil && slices.ContainsFunc(paths, startsAsProfile)
}

func startsAsProfile(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	var head []byte
	_ = withFile(path, func(file *os.File) (err error) { // Whoever reads the file next reports the error.
		buffered := bufio.NewReader(file)
		var content io.Reader = buffered
		if magic, _ := buffered.Peek(len(gzipMagic)); string(magic) == gzipMagic {
			content, err = gzip.NewReader(buffered)
			if err != nil {
				return err
			}
		}
		head, err = io.ReadAll(io.LimitReader(content, markBytes))
		return err
	})
	return nsys.IsFile(head) || traceMarks.Match(head)
}
