package machine

import (
	"context"
	"net"
	"net/url"
	"os/exec"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

func TestWhatOtherProgramsTookFromTheTarget(t *testing.T) {
	const ms = time.Millisecond
	for name, test := range map[string]struct {
		period            period
		others, displaced time.Duration
	}{
		"a neighbour on a full machine": {
			period: period{cpus: 2, used: 2, own: 0.25, targetCPU: 1, targetWait: 1, busy: time.Second},
			others: 750 * ms, displaced: 750 * ms,
		},
		"a neighbour with CPUs to spare": {
			period: period{cpus: 8, used: 3, idle: 5, targetCPU: 1, targetWait: 0.5, busy: time.Second},
			others: 2000 * ms,
		},
		"threads that wait for one another": {
			period: period{cpus: 2, used: 2, targetCPU: 2, targetWait: 6, busy: time.Second},
		},
		"a neighbour while nothing is in flight": {period: period{cpus: 2, used: 2}},
	} {
		load := traces.MachineLoad{Target: &traces.TargetLoad{}}
		test.period.addTo(&load)
		if load.Others != test.others || load.Target.Displaced != test.displaced {
			t.Errorf(
				"%s: got %v and %v, want %v and %v",
				name,
				load.Others,
				load.Target.Displaced,
				test.others,
				test.displaced,
			)
		}
	}
}

func TestTheProcessBehindAnAddressIsFound(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /proc")
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testenv.Check(t, err)
	defer func() { testenv.Check(t, listener.Close()) }()
	socket, err := listener.File()
	testenv.Check(t, err)
	defer func() { testenv.Check(t, socket.Close()) }()
	ctx, stopServer := context.WithCancel(t.Context())
	server := exec.CommandContext(ctx, "sleep", "60")
	server.ExtraFiles = append(server.ExtraFiles, socket)
	testenv.Check(t, server.Start())
	defer func() {
		stopServer()
		_ = server.Wait() // It was killed.
	}()

	monitor := NewMonitor([]*url.URL{{Scheme: "http", Host: listener.Addr().String()}})
	if !slices.Equal(monitor.listeners, []int{server.Process.Pid}) {
		t.Errorf("found the processes %v, want %d", monitor.listeners, server.Process.Pid)
	}
	stop := monitor.Start(t.Context())
	monitor.SetBusy(true)
	if load := stop(); load == nil || load.Target == nil || load.CPUs < 1 {
		t.Errorf("got %+v, want the load of a target on this machine", load)
	}
}
