// Package clock waits for deadlines more exactly than the time package does.
package clock

import (
	"context"
	"time"
)

// Waiter waits for deadlines. Until may be called concurrently.
type Waiter interface {
	// Until returns at the deadline, or with an error when ctx ends.
	Until(ctx context.Context, deadline time.Time) error
	Close() error
}

// Portable is up to a millisecond late when the process is idle. It follows the
// fake clock of testing/synctest.
type Portable struct{}

// Until implements [Waiter].
func (Portable) Until(ctx context.Context, deadline time.Time) error {
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(deadline)):
	}
	return ctx.Err()
}

// Close implements [Waiter].
func (Portable) Close() error { return nil }
