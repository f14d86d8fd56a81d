// Package progresstest has a terminal for tests of progress.
package progresstest

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// Screen shows what is written to it as a terminal would: a carriage return lets later text cover a line. It is safe
// for concurrent use, and its zero value is blank.
type Screen struct {
	mu      sync.Mutex
	written strings.Builder
}

func (s *Screen) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.written.Write(text)
}

// String returns what can be seen, without the spaces that end a line.
func (s *Screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var lines []string
	for line := range strings.SplitSeq(s.written.String(), "\n") {
		var cells []rune
		for pass := range strings.SplitSeq(line, "\r") {
			covering := []rune(pass)
			cells = append(covering, cells[min(len(covering), len(cells)):]...)
		}
		lines = append(lines, strings.TrimRight(string(cells), " "))
	}
	return strings.Join(lines, "\n")
}

// WantAfter lets time pass on the fake clock of [synctest], and fails the test unless the screen then shows want.
func (s *Screen) WantAfter(t *testing.T, wait time.Duration, want string) {
	t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	if got := s.String(); got != want {
		t.Errorf("the screen shows\n%s\nwant\n%s", got, want)
	}
}
