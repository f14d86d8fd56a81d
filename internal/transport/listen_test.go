package transport_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/internal/transport"
)

// streamPair returns the two ends of a connection that a listener for streams accepted.
func streamPair(t *testing.T) (server, client net.Conn) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testenv.Check(t, err)
	client, err = new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	testenv.Check(t, err)
	server, err = transport.ForStreams(listener).Accept()
	testenv.Check(t, errors.Join(err, listener.Close()))
	t.Cleanup(func() { _ = errors.Join(server.Close(), client.Close()) })
	return server, client
}

func TestAStreamCountsWhatAFullSocketTook(t *testing.T) {
	server, client := streamPair(t)
	testenv.Check(t, server.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
	piece := bytes.Repeat([]byte("0123456"), 1000)
	var want []byte
	var err error
	for err == nil {
		var n int
		n, err = server.Write(piece)
		want = append(want, piece[:n]...)
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v, want the deadline", err)
	}
	testenv.Check(t, server.Close())
	got, err := io.ReadAll(client)
	if err != nil || !bytes.Equal(got, want) {
		t.Errorf("the client got %d bytes and %v, want the %d that were counted", len(got), err, len(want))
	}
}

func TestWritesOfAStreamDoNotMix(t *testing.T) {
	const pieces, size = 500, 10_007
	server, client := streamPair(t)
	var writers errgroup.Group
	for _, letter := range []string{"a", "b"} {
		writers.Go(func() error {
			for range pieces {
				if _, err := server.Write(bytes.Repeat([]byte(letter), size)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	piece := make([]byte, size)
	for i := range 2 * pieces {
		_, err := io.ReadFull(client, piece)
		if err != nil || bytes.Count(piece, piece[:1]) != size {
			t.Fatalf("piece %d is mixed, or failed with %v", i, err)
		}
	}
	testenv.Check(t, writers.Wait())
}

func TestAStreamFailsOnceItsClientHasGone(t *testing.T) {
	server, client := streamPair(t)
	testenv.Check(t, client.Close())
	testenv.Check(t, server.SetWriteDeadline(time.Now().Add(time.Minute)))
	// The first write only brings the reset.
	var err error
	for err == nil {
		_, err = server.Write([]byte("token"))
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the writes went on until the deadline")
	}
}
