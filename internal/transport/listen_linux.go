package transport

import (
	"net"
	"runtime"
	"sync"
	"syscall"
	"unsafe"
)

// maxQuickWrite is the most that is written without telling Go's scheduler. The kernel copies that in microseconds.
const maxQuickWrite = 16 << 10

// ForStreams returns a listener whose connections write small pieces, such as tokens, with less CPU.
func ForStreams(listener net.Listener) net.Listener {
	// With one core, it is the scheduler's monitor thread that interrupts long work for a token, so it must be woken.
	if runtime.GOMAXPROCS(0) == 1 {
		return listener
	}
	return streamListener{listener}
}

type streamListener struct{ net.Listener }

func (l streamListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	socket, isTCP := conn.(*net.TCPConn)
	if !isTCP {
		return conn, err
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return conn, nil //nolint:nilerr // The connection still works in the usual way.
	}
	w := &socketWriter{TCPConn: socket, raw: raw}
	w.attempt = w.tryWrite
	return w, nil
}

// socketWriter writes as [socketReader] reads: without waking the scheduler's monitor thread for every token.
type socketWriter struct {
	*net.TCPConn
	raw syscall.RawConn
	// attempt is the method tryWrite, bound once so that a write allocates nothing.
	attempt func(fd uintptr) (done bool)

	// mu keeps the two parts of one write together, and guards unwritten.
	mu        sync.Mutex
	unwritten []byte
}

// tryWrite writes as much of unwritten as the socket takes at once.
func (w *socketWriter) tryWrite(fd uintptr) (done bool) {
	written, _, errno := syscall.RawSyscall(syscall.SYS_WRITE, fd,
		uintptr(unsafe.Pointer(unsafe.SliceData(w.unwritten))), uintptr(len(w.unwritten)))
	if errno == 0 {
		w.unwritten = w.unwritten[written:]
	}
	return true
}

// Write tries one quick write. Whatever that leaves goes the usual way, which waits for room and reports any error.
func (w *socketWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unwritten = p
	if len(p) <= maxQuickWrite {
		_ = w.raw.Write(w.attempt) // If it fails, all of p is left.
	}
	rest := w.unwritten
	w.unwritten = nil
	if len(rest) == 0 {
		return len(p), nil
	}
	n, err := w.TCPConn.Write(rest)
	return len(p) - len(rest) + n, err
}
