//go:build !linux

package transport

import "net"

// ForStreams returns the listener as it is. Only on Linux do its connections write small pieces with less CPU.
func ForStreams(listener net.Listener) net.Listener { return listener }
