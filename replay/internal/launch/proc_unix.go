//go:build unix

package launch

import (
	"bytes"
	"os"
	"runtime"
	"strconv"
	"strings"
)

// process is a line of /proc/ID/stat.
type process struct {
	id, parent, group int
	started           uint64
}

// scan finds the tree's processes in /proc. listed is false where there is none.
func (t *tree) scan() (members []int, listed bool) {
	entries, err := os.ReadDir("/proc")
	self, ok := readProcess(strconv.Itoa(os.Getpid()))
	if err != nil || !ok || runtime.GOOS != "linux" {
		return nil, false
	}
	var candidates []process
	for _, entry := range entries {
		if p, ok := readProcess(entry.Name()); ok && p.started >= self.started && p.id != self.id {
			candidates = append(candidates, p)
		}
	}
	ours := map[int]uint64{}
	for _, p := range candidates {
		if started, known := t.known[p.id]; known && started == p.started || p.group == t.group || t.tagged(p.id) {
			ours[p.id] = p.started
		}
	}
	for found := -1; found != len(ours); {
		found = len(ours)
		for _, p := range candidates {
			if _, child := ours[p.parent]; child {
				ours[p.id] = p.started
			}
		}
	}
	for id := range ours {
		members = append(members, id)
	}
	t.known = ours
	return members, true
}

func (t *tree) tagged(id int) bool {
	dir := "/proc/" + strconv.Itoa(id)
	for _, stream := range []string{"/fd/1", "/fd/2"} {
		if output, err := os.Stat(dir + stream); err == nil && os.SameFile(output, t.output) {
			return true
		}
	}
	environment, _ := os.ReadFile(dir + "/environ") // another user's cannot be ours
	return bytes.Contains(environment, []byte(t.tag+"\x00"))
}

// readProcess reports false for what is no living process. One whose first thread
// has ended looks dead while the others still hold its memory.
func readProcess(name string) (p process, ok bool) {
	const state, parent, group, threads, started = 0, 1, 2, 17, 19
	id, err := strconv.Atoi(name)
	if err != nil {
		return p, false
	}
	stat, _ := os.ReadFile("/proc/" + name + "/stat") // it may just have ended
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= started || fields[state] == "Z" && fields[threads] == "1" {
		return p, false
	}
	p.id = id
	p.parent, _ = strconv.Atoi(fields[parent])
	p.group, _ = strconv.Atoi(fields[group])
	p.started, _ = strconv.ParseUint(fields[started], 10, 64)
	return p, true
}
