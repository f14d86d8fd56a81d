package summary

import (
	"github.com/reprise/reprise/traces"
)

// Replica is what the requests that went to one replica add up to.
type Replica struct {
	Requests, Failed int64
	// Input and Output are unknown until some row has that count.
	Input, Output traces.Optional[int64]
	// Cache covers the requests of which the replica said what it had cached.
	Cache CacheUse
	// TTFT has that of each successful request that was streamed.
	TTFT []int64
}

// Replicas holds each replica under its name. The zero value has none.
type Replicas map[string]*Replica

func (r *Replicas) add(row *traces.Row) {
	name := row.Trial.Replica
	if name == "" {
		return
	}
	if *r == nil {
		*r = Replicas{}
	}
	if (*r)[name] == nil {
		(*r)[name] = &Replica{}
	}
	(*r)[name].add(row)
}

func (r *Replica) add(row *traces.Row) {
	usage := &row.Reply.Usage
	r.Requests++
	if row.Reply.Outcome == traces.Failed {
		r.Failed++
	}
	addKnown(&r.Input, usage.Input)
	addKnown(&r.Output, usage.Output)
	if usage.Cached.Valid {
		r.Cache.add(usage.Cached.Value, usage.Input.Value)
	}
	if ttft := row.TTFT(); ttft.Valid && row.Succeeded() {
		r.TTFT = append(r.TTFT, int64(ttft.Value))
	}
}
