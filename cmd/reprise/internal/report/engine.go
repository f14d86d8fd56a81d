package report

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/traces"
)

// Engine describes an engine in one line, without what is not known.
func Engine(e traces.Engine) string {
	parts := []string{strings.TrimSpace(engineName(e.Name) + " " + e.Version)}
	if e.Fleet != nil {
		parts = append(parts, human.Counted(int64(len(e.Fleet.Replicas)), "replica"))
	}
	if e.Model != "" {
		parts = append(parts, "model "+e.Model)
	}
	if e.ContextTokens > 0 {
		parts = append(parts, "context "+human.Count(e.ContextTokens))
	}
	if e.Launch != nil && e.Launch.Ready > 0 {
		parts = append(parts, "ready in "+human.Duration(e.Launch.Ready))
	}
	return strings.Join(parts, ", ")
}

func engineName(kind string) string {
	if kind == engine.Generic.Name {
		return "an OpenAI-compatible server"
	}
	return kind
}

// addReplayFacts adds the rows that say how a run was made.
func addReplayFacts(facts *page.Table, r *analyze.Replay) {
	if s := r.Settings; s.Tool != "" {
		facts.Add("measured by", s.Tool+", at "+s.Load)
	} else {
		facts.Add("replay", replaySettings(r))
	}
	if r.Engine.Name != "" {
		facts.Add("engine", Engine(r.Engine))
	}
	if r.Engine.Launch != nil {
		facts.AddLabelled(page.Nested("command"), strings.Join(r.Engine.Launch.Command, " "))
		for _, gpu := range r.Engine.Launch.GPUs {
			facts.AddLabelled(page.Nested(fmt.Sprint("GPU ", gpu.Index)), gpuMemory(gpu))
		}
	}
	metrics := engineMetrics(r)
	if metrics != "" {
		facts.AddLabelled(page.Nested("its metrics"), metrics)
	}
}

// replaySettings lists the workload, the load and the cache mode, and any other option that is not the default.
func replaySettings(r *analyze.Replay) string {
	s := r.Settings
	parts := []string{s.Workload + " at " + s.Load, "cache " + s.Cache}
	if r.Rounds > 1 {
		parts = append(parts, human.Counted(r.Rounds, "round"))
	}
	if s.Verbatim {
		parts = append(parts, "verbatim")
	} else if s.NoPin {
		parts = append(parts, "not pinned")
	}
	if s.Scale != 1 {
		parts = append(parts, fmt.Sprintf("scaled by %g", s.Scale))
	}
	if s.Replies == "live" {
		parts = append(parts, "live replies")
	}
	if s.Prime {
		parts = append(parts, "primed")
	}
	if r.Status != traces.Complete {
		parts = append(parts, string(r.Status))
	}
	return strings.Join(parts, ", ")
}

func gpuMemory(gpu traces.GPU) string {
	if gpu.TotalBytes == 0 {
		return gpu.Name
	}
	return fmt.Sprintf("%s, peak %s of %s GiB (%s before the launch)",
		gpu.Name, gibibytes(gpu.PeakBytes), gibibytes(gpu.TotalBytes), gibibytes(gpu.BeforeBytes))
}

// gibibytes writes a size in GiB without the unit, so that several sizes can share one.
func gibibytes(size int64) string {
	return human.Number(float64(size) / humanize.GiByte)
}

// engineMetrics lists what the engine said of its own load. It is empty if the engine said nothing.
func engineMetrics(r *analyze.Replay) string {
	var parts []string
	add := func(name string, value *float64, format func(float64) string) {
		if value != nil {
			parts = append(parts, name+" "+format(*value))
		}
	}
	add("peak queue", r.PeakQueued, wholeNumber)
	add("peak running", r.PeakRunning, wholeNumber)
	add("peak KV use", r.PeakKVUse, percent)
	add("prefix hits", r.PrefixHitShare, percent)
	add("preemptions", r.Preemptions, wholeNumber)
	if r.Speculation != nil {
		parts = append(parts, speculationText(r.Speculation))
	}
	return strings.Join(parts, ", ")
}
