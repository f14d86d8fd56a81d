package progress

import (
	"os"
	"path/filepath"
	"strconv"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// minReportedBytes is the size below which a file is read too quickly to mention.
const minReportedBytes = 1 << 20

// Reading says how far this process is in the largest file that it is reading from start to end, as in
// "log.jsonl, 40% of 1.2 GB". It returns "" if there is no such file.
//
// It asks the kernel for the files' offsets, so no reader has to report them, and compression makes no difference.
// Parquet and SQLite are read at random, which moves no offset.
func Reading() string {
	self, err := procfs.Self()
	if err != nil {
		return ""
	}
	descriptors, _ := self.FileDescriptorsInfo() // A failure leaves the list empty.
	var largest openFile
	for _, descriptor := range descriptors {
		file, ok := partlyRead(descriptor)
		if ok && file.size > largest.size {
			largest = file
		}
	}
	if largest.size < minReportedBytes {
		return ""
	}
	return largest.name + ", " + Bytes(largest.offset, largest.size)
}

// openFile is a file that is being read.
type openFile struct {
	name         string
	offset, size int64
}

// partlyRead describes an open file. It reports false unless the file is open only for reading, and its offset lies
// between its start and its end.
func partlyRead(descriptor procfs.ProcFDInfo) (openFile, bool) {
	flags, err := strconv.ParseInt(descriptor.Flags, 8, 64)
	if err != nil || flags&unix.O_ACCMODE != unix.O_RDONLY {
		return openFile{}, false
	}
	offset, err := strconv.ParseInt(descriptor.Pos, 10, 64)
	if err != nil || offset == 0 {
		return openFile{}, false
	}
	path, err := os.Readlink("/proc/self/fd/" + descriptor.FD)
	if err != nil {
		return openFile{}, false
	}
	info, err := os.Stat(path)
	if err != nil || offset >= info.Size() {
		return openFile{}, false
	}
	return openFile{name: filepath.Base(path), offset: offset, size: info.Size()}, true
}
