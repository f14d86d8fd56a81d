package traces

import "time"

// Conditions is what a replay saw of the circumstances of one trial.
type Conditions struct {
	// Machine is nil where the system does not tell what it is doing.
	Machine *MachineLoad `json:"machine,omitempty"`
	// Pace is nil if the target was not timed outside the trial.
	Pace *Pace `json:"pace,omitempty"`
}

// MachineLoad is what the replayer's machine did while a trial had requests in flight.
type MachineLoad struct {
	// CPUs counts the processors that the replayer may run on.
	CPUs int `json:"cpus"`
	// Busy is the time for which requests were in flight. The other times are within it.
	Busy time.Duration `json:"busy_ns"`
	// Others is the CPU time of all programs but the replayer and the target, and the time that a hypervisor took.
	Others time.Duration `json:"others_ns"`
	// Target is nil unless the target's processes were found on this machine.
	Target *TargetLoad `json:"target,omitempty"`
}

// TargetLoad is how a target's processes fared on their machine.
type TargetLoad struct {
	// CPU is the CPU time that they used.
	CPU time.Duration `json:"cpu_ns"`
	// Displaced is the time that their threads were ready to run while other programs had the CPUs.
	Displaced time.Duration `json:"displaced_ns"`
}

// Pace is a target's own speed around a trial. Each list has the time for a token in a few small, unmeasured requests
// that were sent one at a time. A list is empty if the target was not timed then.
type Pace struct {
	// First is from before the replay's first trial on any target, or from the engine's first trial after its launch.
	First []time.Duration `json:"first_ns,omitempty"`
	// Before and After are from just before and just after this trial.
	Before []time.Duration `json:"before_ns,omitempty"`
	After  []time.Duration `json:"after_ns,omitempty"`
}
