package traces

import (
	"time"
)

// Manifest is what one writer of a folder says about its work.
type Manifest struct {
	Format int `json:"format"`
	// Writer is unique, and starts the names of the writer's files.
	Writer string `json:"writer"`
	// Command names the program in small letters, such as "capture" or "replay".
	Command string    `json:"command"`
	Status  Status    `json:"status"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	// Reason says why the status is Crashed or Refused.
	Reason string `json:"reason,omitempty"`

	Engine   Engine   `json:"engine"`
	Settings Settings `json:"settings"`

	// Rows and Dropped count the requests that were stored and those that could
	// not be. After a crash they may be a second out of date.
	Rows    int64 `json:"rows"`
	Dropped int64 `json:"dropped"`
	// ExpiredSegments counts the segments deleted to meet an age or disk limit.
	ExpiredSegments int64 `json:"expired_segments,omitzero"`
	// WithinSLO is the share of a replay's measured requests that met its SLO, or
	// nil if it had none, or did not keep its schedule.
	WithinSLO *float64 `json:"within_slo,omitempty"`
	// Achieved is the load or concurrency that a replay reached, if its trace could
	// not give it the one in its settings.
	Achieved float64 `json:"achieved,omitzero"`
	// Profile is nil unless the writer is the profiled round of a replay.
	Profile *Profile `json:"profile,omitempty"`

	// Notes are caveats that every report on the trace repeats.
	Notes []string `json:"notes,omitempty"`
}

// Profile is what became of a profiled round. Its files are in the run's profiles/WRITER.
type Profile struct {
	// Requests is how many the user asked for, or 0.
	Requests int `json:"requests,omitzero"`
	// Failure, unless empty, says why there is no profile.
	Failure string `json:"failure,omitempty"`
}

// Status is the state of a writer.
type Status string

// The states of a writer. One that was killed stays Running until a later
// writer seals its journals.
const (
	Running     Status = "running"
	Complete    Status = "complete"
	Interrupted Status = "interrupted"
	Killed      Status = "killed"
	// Crashed is a replay whose engine died, and Refused one whose engine could
	// not serve the trace.
	Crashed Status = "crashed"
	Refused Status = "refused"
	// Incomplete is no writer's, but that of a run whose shards are not one whole schedule.
	Incomplete Status = "incomplete"
)

// Engine is the server that answered. Unknown fields are empty.
type Engine struct {
	Name    string `json:"name,omitempty"`
	Version string `json:"version,omitempty"`
	// URL has no credentials, path or query.
	URL   string `json:"url,omitempty"`
	Model string `json:"model,omitempty"`
	// Quantization is as the engine reports it.
	Quantization string `json:"quantization,omitempty"`
	// ContextTokens is the most that a prompt and its reply may hold together.
	ContextTokens int64 `json:"context_tokens,omitzero"`
	// Launch is nil unless the replay started the engine.
	Launch *Launch `json:"launch,omitempty"`
}

// Launch is how a replay started an engine, and what became of it. It holds no key.
type Launch struct {
	Command []string `json:"command"`
	// Env has what was added to the environment, each as NAME=VALUE.
	Env []string `json:"env,omitempty"`
	// Ready is the time from the start to the first reply.
	Ready time.Duration `json:"ready_ns,omitzero"`
	GPUs  []GPU         `json:"gpus,omitempty"`
	// Log is the engine's output, relative to the run. LogTail is its end after a crash.
	Log     string   `json:"log"`
	LogTail []string `json:"log_tail,omitempty"`
}

// GPU is one card of the machine, as nvidia-smi shows it. A size that it does not
// give is zero.
type GPU struct {
	Index  int    `json:"index"`
	Name   string `json:"name"`
	Driver string `json:"driver"`
	// BeforeBytes was in use before the launch, and is part of PeakBytes.
	TotalBytes  int64 `json:"total_bytes,omitzero"`
	BeforeBytes int64 `json:"before_bytes,omitzero"`
	PeakBytes   int64 `json:"peak_bytes,omitzero"`
}

// Settings are the writer's options that bear on how its rows are read.
type Settings struct {
	// Content is "bodies" or "hashes".
	Content string `json:"content,omitempty"`
	// Sample is the share of sessions that a capture recorded.
	Sample float64 `json:"sample,omitzero"`
	// Target is the name that a replay gave its engine.
	Target string `json:"target,omitempty"`
	// Workload, Load and Round are the [Trial] of each of a replay's rows. A profiled round is 0.
	Workload string `json:"workload,omitempty"`
	Load     string `json:"load,omitempty"`
	Round    int64  `json:"round,omitzero"`
	// These are a replay's options of the same names.
	Timing   string  `json:"timing,omitempty"`
	Cache    string  `json:"cache,omitempty"`
	Replies  string  `json:"replies,omitempty"`
	Scale    float64 `json:"scale,omitzero"`
	NoPin    bool    `json:"no_pin,omitzero"`
	Verbatim bool    `json:"verbatim,omitzero"`
	Prime    bool    `json:"prime,omitzero"`
	// StartAt is when a replay was told to begin. If it is one of Shards, Shard counts from 0.
	StartAt time.Time `json:"start_at,omitzero"`
	Shard   int       `json:"shard,omitzero"`
	Shards  int       `json:"shards,omitzero"`
	// Fingerprint stands for the trace, the target's settings and the options, so that a
	// plan resumes only its own work.
	Fingerprint string `json:"fingerprint,omitempty"`
}
