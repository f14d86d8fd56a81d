package wire

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/reprise/reprise/traces"
)

// DescribeTransportError says what went wrong without quoting anything that the
// other side sent, or the URL.
func DescribeTransportError(err error) string {
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Error()
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificate.Error()
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return "the server does not speak TLS; try http://"
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return "timed out"
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "the server closed the connection"
	}
	return "the connection was closed, or the answer was not valid HTTP"
}

// ErrorWithoutText describes a reply's failure in our words only. cause is how
// its transfer ended, if that is known.
func ErrorWithoutText(reply *traces.Reply, cause error) string {
	switch reply.ErrorKind {
	case traces.ErrorTransport, traces.ErrorTimeout:
		if cause == nil {
			return "no complete reply"
		}
		return DescribeTransportError(cause)
	case traces.ErrorHTTPStatus:
		return fmt.Sprintf("HTTP %d: %s", reply.Status, http.StatusText(reply.Status))
	case traces.ErrorEngine:
		return "the engine reported an error inside the reply"
	default:
		return reply.Error
	}
}
