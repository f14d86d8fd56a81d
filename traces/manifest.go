package traces

import (
	"encoding/json"
	"time"
)

// Manifest is what one writer of a folder says about its work.
type Manifest struct {
	// Format is the version of the stored format.
	Format int `json:"format"`
	// Writer is the writer's unique name, which starts the names of its files.
	Writer string `json:"writer"`
	// Command names the program in small letters, such as "capture" or "replay".
	Command string `json:"command"`
	// Status says whether the writer is still at work, or how it ended.
	Status Status `json:"status"`
	// Started is when the writer was created.
	Started time.Time `json:"started"`
	// Ended is when the writer was closed. It is zero if it still runs, or was killed.
	Ended time.Time `json:"ended,omitzero"`
	// Reason says why the status is Crashed or Refused.
	Reason string `json:"reason,omitempty"`

	// Engine is the server that answered.
	Engine Engine `json:"engine"`
	// Settings are the options that the writer ran with.
	Settings Settings `json:"settings"`

	// Rows counts the requests that were stored. After a crash it may be a second out of date.
	Rows int64 `json:"rows"`
	// Dropped counts the requests that could not be stored. It may be as much out of date as Rows.
	Dropped int64 `json:"dropped"`
	// Redacted counts the credentials that a capture took out of its rows, or replaced by stand-ins.
	Redacted int64 `json:"redacted,omitzero"`
	// ExpiredSegments counts the segments deleted to meet an age or disk limit.
	ExpiredSegments int64 `json:"expired_segments,omitzero"`
	// WithinSLO is the share of a replay's measured requests that met its SLO, or
	// nil if it had none, or did not keep its schedule.
	WithinSLO *float64 `json:"within_slo,omitempty"`
	// Objective is the SLO of the search that made the trial. It is nil if no search did.
	Objective *Objective `json:"slo,omitempty"`
	// Conditions is nil unless the writer is a measured trial that ran to its end.
	Conditions *Conditions `json:"conditions,omitempty"`
	// Achieved is the load or concurrency that a replay reached, if its trace could
	// not give it the one in its settings. Otherwise it is 0.
	Achieved float64 `json:"achieved,omitzero"`
	// Duration is how long another load tool says that its trial took, where it gives no send times. Otherwise it is 0.
	Duration time.Duration `json:"duration_ns,omitzero"`
	// Profile is nil unless the writer is the profiled round of a replay.
	Profile *Profile `json:"profile,omitempty"`

	// Quiz is nil unless a replay checked the engine's answers.
	Quiz *Quiz `json:"quiz,omitempty"`

	// Recipe is nil unless a replay launched the engine, and was told where its trace came from.
	Recipe *Recipe `json:"recipe,omitempty"`
	// Fix is nil unless the replay's target was set up to test a finding.
	Fix *Fix `json:"fix,omitempty"`

	// Notes are caveats that every report on the trace repeats.
	Notes []string `json:"notes,omitempty"`
}

// Profile is what became of a profiled round. Its files are in the run's profiles/WRITER.
type Profile struct {
	// Requests is how many requests the user asked to profile, or 0 if they gave no number.
	Requests int `json:"requests,omitzero"`
	// Failure, unless empty, says why there is no profile.
	Failure string `json:"failure,omitempty"`
}

// Status is the state of a writer.
type Status string

// The states of a writer.
const (
	// Running is a writer at work. One that was killed stays Running until a later writer seals its journals.
	Running Status = "running"
	// Complete is a writer that did all its work.
	Complete Status = "complete"
	// Interrupted is a writer that was told to stop before it had sent every request.
	Interrupted Status = "interrupted"
	// Killed is a writer that died without closing.
	Killed Status = "killed"
	// Crashed is a replay whose engine died.
	Crashed Status = "crashed"
	// Refused is a replay whose engine could not serve the trace.
	Refused Status = "refused"
	// Incomplete is a run whose shards are not one whole schedule. Only [Trace.Status] gives it.
	Incomplete Status = "incomplete"
)

// Engine is the server that answered. Unknown fields are empty.
type Engine struct {
	// Name is the kind of engine, such as vLLM.
	Name string `json:"name,omitempty"`
	// Version is the engine's version, as it reports it.
	Version string `json:"version,omitempty"`
	// URL is the engine's address, without credentials, path or query.
	URL string `json:"url,omitempty"`
	// Model is the model that it served.
	Model string `json:"model,omitempty"`
	// Quantization is the format of the model's weights, as the engine reports it.
	Quantization string `json:"quantization,omitempty"`
	// ContextTokens is the most that a prompt and its reply may hold together.
	ContextTokens int64 `json:"context_tokens,omitzero"`
	// RefusedWork names the fields of the trace that cost an engine work, such as a schema, and that this one refused.
	// Commas part the names. It is empty if there are none.
	RefusedWork string `json:"refused_work,omitempty"`
	// Serving is nil unless a replay learned something of how the engine served the model.
	Serving *Serving `json:"serving,omitempty"`
	// Setup is nil unless a replay learned something of how the engine was set up.
	Setup *Setup `json:"setup,omitempty"`
	// Launch is nil unless the replay started the engine.
	Launch *Launch `json:"launch,omitempty"`
	// Fleet is nil unless a replay's target had several addresses. URL is then the first of them.
	Fleet *Fleet `json:"fleet,omitempty"`
}

// Serving is what decides the cost of an engine's steps, by its routes and its launch. What is not known is zero.
type Serving struct {
	// Tensor, Pipeline and Data are the sizes of those kinds of parallelism.
	Tensor   int `json:"tensor,omitzero"`
	Pipeline int `json:"pipeline,omitzero"`
	Data     int `json:"data,omitzero"`
	// KVBits is the size of an element of the KV cache.
	KVBits int `json:"kv_bits,omitzero"`
	// Quantization is the format of weights that the engine was told to use.
	Quantization string `json:"quantization,omitempty"`
	// Speculative is set if the engine is known to speculate.
	Speculative bool `json:"speculative,omitzero"`
	// Dimensions holds the sizes of the checkpoint's weights and caches, for the analyzer to read.
	Dimensions json.RawMessage `json:"dimensions,omitempty"`
}

// Launch is how a replay started an engine, and what became of it. It holds no key.
type Launch struct {
	// Command is the program and its arguments.
	Command []string `json:"command"`
	// Env has what was added to the environment, each as NAME=VALUE.
	Env []string `json:"env,omitempty"`
	// Ready is the time from the start to the first reply, or 0 if there was none.
	Ready time.Duration `json:"ready_ns,omitzero"`
	// GPUs lists the machine's cards. It is empty without nvidia-smi.
	GPUs []GPU `json:"gpus,omitempty"`
	// Log is the path of the engine's output, relative to the run.
	Log string `json:"log"`
	// LogTail has the last lines of that output after a crash, and is otherwise empty.
	LogTail []string `json:"log_tail,omitempty"`
}

// GPU is one card of the machine, as nvidia-smi shows it. A size that it does not
// give is zero.
type GPU struct {
	// Index is the card's number, from 0.
	Index int `json:"index"`
	// Name is the card's model.
	Name string `json:"name"`
	// Driver is the version of its driver.
	Driver string `json:"driver"`
	// TotalBytes is the size of its memory.
	TotalBytes int64 `json:"total_bytes,omitzero"`
	// BeforeBytes is the memory that was in use before the launch.
	BeforeBytes int64 `json:"before_bytes,omitzero"`
	// PeakBytes is the most memory that was seen in use, BeforeBytes included.
	PeakBytes int64 `json:"peak_bytes,omitzero"`
}

// Settings are the writer's options that bear on how its rows are read. Those that a writer does not
// have are zero.
type Settings struct {
	// Content is "bodies" if the traffic's text was kept, and "hashes" if it was not.
	Content string `json:"content,omitempty"`
	// Sample is the share of sessions that a capture recorded.
	Sample float64 `json:"sample,omitzero"`
	// Tool is the [Trial.Tool] of each of the rows.
	Tool string `json:"tool,omitempty"`
	// Target is the name that a replay gave its engine.
	Target string `json:"target,omitempty"`
	// Workload is the [Trial.Workload] of each of a replay's rows.
	Workload string `json:"workload,omitempty"`
	// Load is their [Trial.Load].
	Load string `json:"load,omitempty"`
	// Round is their [Trial.Round], or 0 in a profiled round.
	Round int64 `json:"round,omitzero"`
	// Looks is how often, at most, `--rounds auto` looked at the results to decide whether to stop. It is 0 for a fixed
	// number of rounds.
	Looks int `json:"looks,omitzero"`
	// Timing is the replay's --timing: how it decided when to send.
	Timing string `json:"timing,omitempty"`
	// Cache is the replay's --cache: what it let the engine's prefix cache reuse.
	Cache string `json:"cache,omitempty"`
	// Replies is the replay's --replies: whose replies the later turns carried.
	Replies string `json:"replies,omitempty"`
	// Scale is the factor by which the replay multiplied lengths, or 0 if none was given.
	Scale float64 `json:"scale,omitzero"`
	// NoPin is set when replies ended by themselves, and not at their recorded lengths.
	NoPin bool `json:"no_pin,omitzero"`
	// Verbatim is set when the recorded bodies were sent unchanged.
	Verbatim bool `json:"verbatim,omitzero"`
	// Prime is set when the replay first sent, unmeasured, the history of sessions that began before the trace.
	Prime bool `json:"prime,omitzero"`
	// StartAt is when a replay was told to begin. It is zero if it began at once.
	StartAt time.Time `json:"start_at,omitzero"`
	// Shard is which of the Shards this writer was, from 0.
	Shard int `json:"shard,omitzero"`
	// Shards is how many replayers shared the schedule, or 0 if it was not split.
	Shards int `json:"shards,omitzero"`
	// Fingerprint stands for the trace, the target's settings and the options, so that a
	// plan resumes only its own work.
	Fingerprint string `json:"fingerprint,omitempty"`
}
