package traces

import "github.com/reprise/reprise/internal/layout"

// Fleet is the replicas among which a replay divided its requests.
type Fleet struct {
	// Routing is the replay's --routing: how it chose a replica for each request.
	Routing string `json:"routing"`
	// Replicas names them as [Trial.Replica] does, in the order given.
	Replicas []string `json:"replicas"`
}

// FleetSample is one reading of the metrics of all the servers behind a target.
type FleetSample struct {
	// EngineSample is their total, in which counts are added up and shares are averaged.
	EngineSample
	// Replicas has each server's own reading. It is empty if only one was read.
	Replicas []ReplicaSample `json:"replicas,omitempty"`
}

// ReplicaSample is one server's part of a [FleetSample].
type ReplicaSample struct {
	// Replica is the server's address, without credentials, path or query.
	Replica string `json:"replica"`
	EngineSample
}

// FleetSamples is [Trace.EngineSamples] with the reading of each replica.
func (t *Trace) FleetSamples(writer string) ([]FleetSample, error) {
	samples, err := readSamples[FleetSample](t.dir.Metrics(writer))
	return samples, layout.IgnoreMissing(err)
}
