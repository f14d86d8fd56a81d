package importer

import (
	"time"

	"github.com/reprise/reprise/traces"
)

// These formats are no more than their marks and a preset of the generic reader.
func init() {
	registerPreset("Azure", []string{"TIMESTAMP", "ContextTokens", "GeneratedTokens"}, preset{})
	registerPreset("BurstGPT", []string{"Timestamp", "Request tokens", "Response tokens", "Log Type"}, preset{
		roles:         map[string]role{"logtype": noRole},
		units:         map[role]time.Duration{durationRole: time.Second},
		timestampUnit: time.Second,
		adjust:        failWithoutOutput,
	})
	registerPreset("OpenAI batch", []string{"custom_id", "body"}, preset{
		roles: map[string]role{"customid": noRole, "method": noRole},
	})
	// This is what `reprise inspect --requests --csv` writes.
	registerPreset("reprise", []string{"offset_ms", "sent_at_iso", "ideal_reuse_tokens", "lateness_ms"}, preset{
		roles: map[string]role{
			"id": noRole, "sentatiso": noRole, "agent": noRole, "path": noRole, "phase": noRole, "error": noRole,
			"idealreusetokens": noRole, "latenessms": noRole, "thinkms": noRole,
		},
	})
}

// registerPreset registers a format whose marks are that it has all of some fields.
func registerPreset(name string, marks []string, p preset) {
	register(&format{
		name:      name,
		marks:     func(o *object) bool { return o.lists(marks...) },
		newReader: func(f *file, marked *object) (recordReader, error) { return f.newGeneric(marked, p) },
		inTables:  true,
	})
}

// failWithoutOutput reads BurstGPT's way to mark a failure.
func failWithoutOutput(d *draft) error {
	if d.Reply.Usage.Output == traces.Some[int64](0) {
		setOutcome(&d.Reply, traces.Failed, 0)
		d.Reply.Error = "no response tokens"
	}
	return nil
}
