// Package progress keeps one line at the bottom of a terminal that says what the program is doing, how far it is, and
// for how long it has been at it.
//
// A command begins a [Task] for each thing that may be slow, and ends it afterwards. The [Line] shows the newest task
// once the terminal has been quiet for a second. All other output passes through the Line's writers, which erase it
// first, so that it never mixes with results or messages.
package progress

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/reprise/reprise/cmd/reprise/internal/human"
)

const (
	// quietTime is how long after other output the line appears, so that a quick command shows none.
	quietTime      = time.Second
	redrawInterval = 250 * time.Millisecond
	// minNameColumns is the least that a narrow terminal leaves of a task's name.
	minNameColumns = 16
)

// Line is the progress line of one terminal. It is safe for concurrent use. A nil Line shows nothing.
type Line struct {
	terminal io.Writer
	columns  func() int

	mu sync.Mutex
	// tasks lists those that have not ended, the oldest first.
	tasks []*Task
	// redraw is nil while there is no task.
	redraw *time.Timer
	// lastOutput is when something else was last written to the terminal.
	lastOutput time.Time
	// midLine is set while that output has not ended its line.
	midLine bool
	// shown is the text that is on the terminal now.
	shown string
}

// NewLine returns the line of a terminal. It calls columns for the terminal's current width.
func NewLine(terminal io.Writer, columns func() int) *Line {
	return &Line{terminal: terminal, columns: columns, lastOutput: time.Now()}
}

// Task is something that the program is doing. A nil Task has ended.
type Task struct {
	line   *Line
	name   string
	howFar func() string
	began  time.Time
}

// Begin starts a task with a name such as "reading prod/". Unless it is nil, howFar is called from another goroutine
// for a text such as "40%", and returns "" if it cannot tell.
func (l *Line) Begin(name string, howFar func() string) *Task {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	task := &Task{line: l, name: name, howFar: howFar, began: time.Now()}
	l.tasks = append(l.tasks, task)
	if l.redraw == nil {
		l.redraw = time.AfterFunc(redrawInterval, l.draw)
	}
	return task
}

// End takes the task off the line. It does nothing if the task has ended already.
func (t *Task) End() {
	if t != nil {
		t.line.endTasks(func(task *Task) bool { return task == t })
	}
}

// endTasks ends the tasks that match, and erases the line if none is left.
func (l *Line) endTasks(matches func(*Task) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tasks = slices.DeleteFunc(l.tasks, matches)
	if len(l.tasks) > 0 || l.redraw == nil {
		return
	}
	l.redraw.Stop()
	l.redraw = nil
	l.erase()
}

// draw shows the newest task if the terminal is quiet, and sets the timer for the next time.
func (l *Line) draw() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.redraw == nil {
		return
	}
	l.redraw.Reset(redrawInterval)
	if l.midLine || time.Since(l.lastOutput) < quietTime {
		return
	}
	text := l.tasks[len(l.tasks)-1].describe(l.width())
	if text == l.shown {
		return
	}
	// Spaces cover the rest of a longer text. Unlike escape sequences, they work on every terminal.
	covered := min(runewidth.StringWidth(l.shown), l.width())
	_, _ = io.WriteString(l.terminal, "\r"+runewidth.FillRight(text, covered))
	l.shown = text
}

// erase blanks the whole width, because the terminal may have echoed a ^C after the text.
func (l *Line) erase() {
	if l.shown != "" {
		_, _ = io.WriteString(l.terminal, "\r"+strings.Repeat(" ", l.width())+"\r")
		l.shown = ""
	}
}

// width leaves the last column free, since some terminals wrap as soon as it is written.
func (l *Line) width() int { return max(0, l.columns()-1) }

// describe returns the task's text in at most so many columns. It shortens the name first.
func (t *Task) describe(columns int) string {
	status := fmt.Sprintf(" (%v)", time.Since(t.began).Truncate(time.Second))
	if t.howFar != nil {
		if howFar := t.howFar(); howFar != "" {
			status = ": " + human.Printable(howFar) + status
		}
	}
	nameColumns := max(minNameColumns, columns-runewidth.StringWidth(status))
	name := runewidth.Truncate(human.Printable(t.name), nameColumns, "...")
	return runewidth.Truncate(name+status, columns, "")
}

// Above wraps a stream that goes to the same terminal. What is written to it appears above the line.
func (l *Line) Above(stream io.Writer) io.Writer { return aboveWriter{line: l, stream: stream} }

type aboveWriter struct {
	line   *Line
	stream io.Writer
}

func (w aboveWriter) Write(text []byte) (int, error) {
	if len(text) == 0 {
		return 0, nil
	}
	l := w.line
	l.mu.Lock()
	defer l.mu.Unlock()
	l.erase()
	written, err := w.stream.Write(text)
	l.lastOutput = time.Now()
	l.midLine = text[len(text)-1] != '\n'
	return written, err
}

// Piped wraps a stream that another program reads. Writing to it ends every task, because that program may now use
// the terminal, as a pager does.
func (l *Line) Piped(stream io.Writer) io.Writer { return pipedWriter{line: l, stream: stream} }

type pipedWriter struct {
	line   *Line
	stream io.Writer
}

func (w pipedWriter) Write(text []byte) (int, error) {
	w.line.endTasks(func(*Task) bool { return true })
	return w.stream.Write(text)
}
