package replay

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/reprise/reprise/replay/internal/target"
)

const (
	slowMetricsNote = "its metrics are slow to read, which may hold up requests, so they are read only before and " +
		"after a trial, and the run has no queue or KV figures; behind a router, give --metrics-url for each worker"
	stallingMetricsNote = "reading its metrics held up the server, so from then on they were read only between " +
		"trials; a few requests waited for that, and the queue and KV figures cover only the time before"
	mixedMetricsNote = "its counters kept going down, as when a router passes each reading to another worker, " +
		"so the run has no metrics; give --metrics-url for each worker"
	partialMetricsNote = "not every replica shows metrics, so none are read"
)

// findMeters finds the pages of metrics that trials read: those that the user named, or else each replica's own. It
// adds a note to the first of the replicas' preflights if a trial cannot read them throughout.
func (h *host) findMeters(ctx context.Context, preflights []*target.Preflight) (err error) {
	whole := preflights[0]
	h.disconnectMeters()
	h.meters = nil
	hasNone := func(p *target.Preflight) bool { return p.MetricsRoute == "" }
	switch {
	case len(h.target.MetricsURLs) > 0:
		h.meters, err = h.findNamedMeters(ctx)
	case !slices.ContainsFunc(preflights, hasNone):
		for i, server := range h.fleet.servers {
			h.meters = append(h.meters, server.NewMeter(ctx, h.fleet.names[i], preflights[i].MetricsRoute))
		}
	case slices.ContainsFunc(preflights, func(p *target.Preflight) bool { return !hasNone(p) }):
		whole.Notes = append(whole.Notes, partialMetricsNote)
	}
	if h.meters.Disturbs() {
		whole.Notes = append(whole.Notes, slowMetricsNote)
	}
	return err
}

func (h *host) findNamedMeters(ctx context.Context) (target.Meters, error) {
	addresses := h.target.metricsURLs()
	var meters target.Meters
	for i, name := range nameAddresses(addresses) {
		meter, err := h.newMetricsServer(addresses[i]).FindMeter(ctx, name, h.server.Kind)
		if err != nil {
			return nil, fmt.Errorf("--metrics-url %s: %w", name, err)
		}
		meters = append(meters, meter)
	}
	return meters, nil
}

// newMetricsServer returns the server of a page of metrics. It gets the target's key and headers only if it is one of
// the target's own, since those were not meant for any other.
func (h *host) newMetricsServer(address *url.URL) *target.Server {
	isSameServer := func(replica *url.URL) bool {
		return replica.Scheme == address.Scheme && replica.Host == address.Host
	}
	if !slices.ContainsFunc(h.target.replicaURLs(), isSameServer) {
		return target.New(address, "", nil, h.transport)
	}
	server := target.New(address, h.target.APIKey, nil, h.transport)
	server.SetHeaders(h.target.header())
	return server
}

func (h *host) disconnectMeters() {
	for _, meter := range h.meters {
		meter.Disconnect()
	}
}
