package progress

import (
	"io"
	"os"
	"testing"

	"github.com/reprise/reprise/internal/testenv"
)

// openAt opens a new file of some size, and reads its first bytes.
func openAt(t *testing.T, name string, flag int, offset, size int64) *os.File {
	t.Helper()
	file, err := os.OpenFile(testenv.Write(t, name, make([]byte, size)), flag, 0)
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, file.Close()) })
	_, err = io.CopyN(io.Discard, file, offset)
	testenv.Check(t, err)
	return file
}

func TestReadingFollowsTheLargestFileThatIsPartlyRead(t *testing.T) {
	openAt(t, "small", os.O_RDONLY, 10, 100)
	openAt(t, "unread", os.O_RDONLY, 0, 5e6)
	openAt(t, "finished", os.O_RDONLY, 5e6, 5e6)
	openAt(t, "output", os.O_RDWR, 1e6, 5e6)
	if got := Reading(); got != "" {
		t.Errorf("got %q, want nothing", got)
	}

	openAt(t, "shorter", os.O_RDONLY, 1e6, 2e6)
	log := openAt(t, "log.jsonl", os.O_RDONLY, 1e6, 4e6)
	for _, want := range []string{"log.jsonl, 25% of 4.0 MB", "log.jsonl, 50% of 4.0 MB"} {
		if got := Reading(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		_, err := io.CopyN(io.Discard, log, 1e6)
		testenv.Check(t, err)
	}
}
