//go:build !unix

package engine

import "net"

// isQuiet cannot look without blocking here, so a closed socket is found by the resend.
func isQuiet(net.Conn) bool { return true }
