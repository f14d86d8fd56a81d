//go:build !linux

package engine

import (
	"io"
	"net"
)

func newSocketReader(socket net.Conn) io.Reader { return socket }
