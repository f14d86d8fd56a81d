package machine

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"
)

// listening is the state of a listening socket in /proc/net/tcp.
const listening = 0x0a

// usualPorts has the port of an address that names none, by its scheme.
var usualPorts = map[string]string{"http": "80", "https": "443"}

// findListeners returns the processes of this machine that accept connections at any of the addresses. It cannot see
// those of other users, and leaves out the replayer itself.
func findListeners(proc procfs.FS, addresses []*url.URL) []int {
	sockets := listeningSockets(proc, addresses)
	if len(sockets) == 0 {
		return nil
	}
	isSocket := func(file string) bool { return slices.Contains(sockets, file) }
	var ids []int
	processes, _ := proc.AllProcs()
	for _, process := range processes {
		files, _ := process.FileDescriptorTargets()
		if process.PID != os.Getpid() && slices.ContainsFunc(files, isSocket) {
			ids = append(ids, process.PID)
		}
	}
	return ids
}

// listeningSockets names the sockets that listen on the local addresses' ports, as /proc names a process's files.
func listeningSockets(proc procfs.FS, addresses []*url.URL) []string {
	var ports []uint64
	for _, address := range addresses {
		port, err := strconv.ParseUint(cmp.Or(address.Port(), usualPorts[address.Scheme]), 10, 16)
		if err == nil && isLocal(address.Hostname()) {
			ports = append(ports, port)
		}
	}
	if len(ports) == 0 {
		return nil
	}
	// A system may lack either table.
	version4, _ := proc.NetTCP()  //nolint:staticcheck // Its replacement needs netlink, for a table that is read once.
	version6, _ := proc.NetTCP6() //nolint:staticcheck // Likewise.
	var sockets []string
	for _, socket := range append(version4, version6...) {
		if socket.St == listening && slices.Contains(ports, socket.LocalPort) {
			sockets = append(sockets, fmt.Sprintf("socket:[%d]", socket.Inode))
		}
	}
	return sockets
}

// isLocal reports whether a host is this machine, as far as that shows without asking a name server.
func isLocal(host string) bool {
	ownName, _ := os.Hostname()
	ip := net.ParseIP(host)
	if host == "localhost" || host == ownName || ip.IsLoopback() || ip.IsUnspecified() {
		return true
	}
	interfaces, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(interfaces, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}

// targetProcesses lists the listeners, the processes that they started, and those that the replayer launched. A
// listener that started the replayer counts alone, since its other children may be anything.
func (m *Monitor) targetProcesses() []int {
	if len(m.listeners) == 0 {
		return nil
	}
	parents := map[int]int{}
	processes, _ := m.proc.AllProcs()
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil {
			parents[process.PID] = stat.PPID
		}
	}
	self := os.Getpid()
	roots := []int{self}
	for _, listener := range m.listeners {
		if !descends(parents, self, []int{listener}) {
			roots = append(roots, listener)
		}
	}
	var ids []int
	for id := range parents {
		if id != self && (slices.Contains(m.listeners, id) || descends(parents, id, roots)) {
			ids = append(ids, id)
		}
	}
	return ids
}

// descends reports whether any of the roots is an ancestor of a process.
func descends(parents map[int]int, id int, roots []int) bool {
	// The count ends the walk if an id was reused while the table was read.
	for range len(parents) {
		id = parents[id]
		if id == 0 {
			return false
		}
		if slices.Contains(roots, id) {
			return true
		}
	}
	return false
}
