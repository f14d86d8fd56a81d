package machine

import (
	"os"
	"time"

	"github.com/reprise/reprise/traces"
)

// reading is the system's counters at one moment. Times are in seconds since each counter began.
type reading struct {
	cpus int
	// used, idle and stolen are summed over the CPUs. Stolen time is what a hypervisor gave to another guest.
	used, idle, stolen float64
	// own is the replayer's CPU time.
	own float64
	// targetCPU has the CPU time of each of the target's processes, and targetWait the time that each of their threads
	// has been ready to run without a CPU.
	targetCPU, targetWait map[int]float64
}

func (m *Monitor) read() (reading, error) {
	system, err := m.proc.Stat()
	if err != nil {
		return reading{}, err
	}
	total := system.CPUTotal
	r := reading{
		cpus:       len(system.CPU),
		used:       total.User + total.Nice + total.System + total.IRQ + total.SoftIRQ,
		idle:       total.Idle + total.Iowait,
		stolen:     total.Steal,
		targetCPU:  map[int]float64{},
		targetWait: map[int]float64{},
	}
	r.own, err = m.cpuTime(os.Getpid())
	if err != nil {
		return reading{}, err
	}
	for _, id := range m.targetProcesses() {
		m.readTargetProcess(id, &r)
	}
	return r, nil
}

func (m *Monitor) cpuTime(id int) (float64, error) {
	process, err := m.proc.Proc(id)
	if err != nil {
		return 0, err
	}
	stat, err := process.Stat()
	return stat.CPUTime(), err
}

// readTargetProcess adds a process to a reading. One that has ended meanwhile adds nothing.
func (m *Monitor) readTargetProcess(id int, r *reading) {
	cpu, err := m.cpuTime(id)
	if err != nil {
		return
	}
	r.targetCPU[id] = cpu
	threads, _ := m.proc.AllThreads(id)
	for _, thread := range threads {
		if stat, err := thread.Schedstat(); err == nil {
			r.targetWait[thread.PID] = time.Duration(
				stat.WaitingNanoseconds,
			).Seconds() //nolint:gosec // It is under 292 years.
		}
	}
}

// period is what happened between two readings, in seconds that are summed over the CPUs.
type period struct {
	cpus                    int
	used, idle, stolen, own float64
	targetCPU, targetWait   float64
	// busy is the time for which requests were in flight.
	busy time.Duration
}

func (r reading) since(earlier reading, busy time.Duration) period {
	return period{
		cpus:       r.cpus,
		used:       r.used - earlier.used,
		idle:       r.idle - earlier.idle,
		stolen:     r.stolen - earlier.stolen,
		own:        r.own - earlier.own,
		targetCPU:  growth(earlier.targetCPU, r.targetCPU),
		targetWait: growth(earlier.targetWait, r.targetWait),
		busy:       busy,
	}
}

// growth sums how much each counter has grown. One that is new has grown from zero.
func growth(before, now map[int]float64) float64 {
	var sum float64
	for id, value := range now {
		sum += max(0, value-before[id])
	}
	return sum
}

// addTo adds the busy part of the period to a trial's load. Other programs are taken to run evenly through the period.
func (p period) addTo(load *traces.MachineLoad) {
	available := p.used + p.idle + p.stolen
	if available <= 0 {
		return
	}
	busyShare := min(1, p.busy.Seconds()*float64(p.cpus)/available)
	others := busyShare * max(0, p.used-p.own-p.targetCPU)
	load.Busy += p.busy
	load.Others += seconds(others + busyShare*p.stolen)
	if load.Target == nil {
		return
	}
	load.Target.CPU += seconds(p.targetCPU)
	if p.targetCPU > 0 {
		load.Target.Displaced += seconds(p.stolen * p.targetCPU / max(p.used, p.targetCPU))
	}
	// Threads also wait for one another, and for a quota. Only while no CPU is free can other programs be the cause.
	idleWhileBusy := p.idle - (1-busyShare)*available
	if idleWhileBusy < p.busy.Seconds() {
		load.Target.Displaced += seconds(min(p.targetWait, others))
	}
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
