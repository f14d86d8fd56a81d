package clock

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// timerFD arms a kernel timer and a read deadline for the same instant. An idle
// Go process sleeps in whole milliseconds, so it needs the first; a busy one
// seldom polls, so it needs the second.
type timerFD struct {
	fd   int
	file *os.File
}

// New returns the most exact waiter that the system has.
func New() Waiter {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return Portable{}
	}
	return &timerFD{fd: fd, file: os.NewFile(uintptr(fd), "timer")}
}

func (t *timerFD) Until(ctx context.Context, deadline time.Time) error {
	defer context.AfterFunc(ctx, func() { _ = t.file.SetReadDeadline(time.Now()) })()
	var expirations [8]byte
	for wait := time.Until(deadline); wait > 0; wait = time.Until(deadline) {
		timer := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(wait))}
		if err := errors.Join(unix.TimerfdSettime(t.fd, 0, &timer, nil), t.file.SetReadDeadline(deadline)); err != nil {
			return err
		}
		if ctx.Err() != nil { // checked last, since setting the deadline undoes a cancellation
			break
		}
		if _, err := t.file.Read(expirations[:]); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
	return ctx.Err()
}

func (t *timerFD) Close() error { return t.file.Close() }
