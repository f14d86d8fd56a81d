package replay

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/replay/internal/routing"
	"github.com/reprise/reprise/replay/internal/target"
	"github.com/reprise/reprise/traces"
)

// fleet is the servers to which a target's requests go. Most targets have one.
type fleet struct {
	// servers are in the order given, and names has the name of each.
	servers []*target.Server
	names   []string
	policy  routing.Policy
}

// newFleet returns a target's servers without reaching them. A nil transport means the network.
func newFleet(t *Target, transport http.RoundTripper) *fleet {
	addresses := t.replicaURLs()
	f := &fleet{names: nameAddresses(addresses), policy: t.routingPolicy()}
	for _, address := range addresses {
		server := target.New(address, t.APIKey, engine.Named(t.Engine), transport)
		server.SetHeaders(t.header())
		// One replica's error, or the log of a launch, may quote the address of another.
		for _, other := range slices.Concat(addresses, t.metricsURLs()) {
			if other != address {
				server.Secrets.AddUpstream(other)
			}
		}
		f.servers = append(f.servers, server)
	}
	return f
}

// first returns the server that speaks for all, where one is enough.
func (f *fleet) first() *target.Server { return f.servers[0] }

func (f *fleet) hasReplicas() bool { return len(f.servers) > 1 }

// describe returns what a manifest says of the fleet, or nil if it is one server.
func (f *fleet) describe() *traces.Fleet {
	if !f.hasReplicas() {
		return nil
	}
	return &traces.Fleet{Routing: string(f.policy), Replicas: f.names}
}

// each calls do for all the replicas at once. It returns the error of the first that failed, with that one's name.
func (f *fleet) each(do func(replica int) error) error {
	errs := make([]error, len(f.servers))
	var working sync.WaitGroup
	for i := range f.servers {
		working.Go(func() { errs[i] = do(i) })
	}
	working.Wait()
	for i, err := range errs {
		if err != nil && f.hasReplicas() {
			return fmt.Errorf("its replica at %s: %w", f.names[i], err)
		}
	}
	return cmp.Or(errs...)
}

// detect finds out what each replica is, and fails unless all are ready.
func (f *fleet) detect(ctx context.Context) error {
	return f.each(func(i int) error { return f.servers[i].Detect(ctx) })
}

// gone names the replicas that were reached before, and no longer answer.
func (f *fleet) gone(ctx context.Context) []string {
	gone := make([]string, len(f.servers))
	_ = f.each(func(i int) error { // None of these fails.
		if f.servers[i].Kind != nil && f.servers[i].IsGone(ctx) {
			gone[i] = f.names[i]
		}
		return nil
	})
	return slices.DeleteFunc(gone, func(name string) bool { return name == "" })
}

func (f *fleet) disconnect() {
	for _, server := range f.servers {
		server.Disconnect()
	}
}

// check runs a preflight on each replica, and returns them in order. The first speaks for all: it has the smallest of
// the contexts, and the notes of each. check fails if the replicas cannot take the same requests.
func (f *fleet) check(ctx context.Context, needs target.Needs) ([]*target.Preflight, error) {
	preflights := make([]*target.Preflight, len(f.servers))
	err := f.each(func(i int) (err error) {
		preflights[i], err = f.servers[i].Check(ctx, needs)
		return err
	})
	if err != nil {
		return nil, err
	}
	whole := preflights[0]
	whole.Engine.Fleet = f.describe()
	for i := 1; i < len(preflights); i++ {
		if err := f.checkAlike(whole, preflights[i], f.names[i]); err != nil {
			return nil, err
		}
		f.takeIn(whole, preflights[i], f.names[i])
	}
	return preflights, nil
}

// checkAlike fails unless a replica can take the requests that are built for the first.
func (f *fleet) checkAlike(first, other *target.Preflight, name string) error {
	differ := func(what, firstHas, otherHas string) error {
		return fmt.Errorf("its replicas differ in %s: %s has %s, and %s has %s; make each a target of its own",
			what, f.names[0], firstHas, name, otherHas)
	}
	switch {
	case first.Kind != other.Kind:
		return differ("their engines", first.Kind.Name, other.Kind.Name)
	case first.Engine.Model != other.Engine.Model:
		return differ("their models", first.Engine.Model, other.Engine.Model)
	case refusedFields(first) != refusedFields(other):
		return differ("the fields that they refuse", refusedFields(first), refusedFields(other))
	}
	return nil
}

// refusedFields lists the fields that a replica refused, or says "none".
func refusedFields(p *target.Preflight) string {
	var fields []string
	for _, refusal := range p.Refusals {
		fields = append(fields, refusal.Field)
	}
	slices.Sort(fields)
	return cmp.Or(strings.Join(slices.Compact(fields), ", "), "none")
}

// takeIn adds to the preflight of the whole fleet what that of one more replica found.
func (f *fleet) takeIn(whole, other *target.Preflight, name string) {
	if other.ContextTokens > 0 && (whole.ContextTokens == 0 || other.ContextTokens < whole.ContextTokens) {
		whole.ContextTokens = other.ContextTokens
		whole.Engine.ContextTokens = other.ContextTokens
	}
	if other.FirstReplyAt.After(whole.FirstReplyAt) {
		whole.FirstReplyAt = other.FirstReplyAt
	}
	if other.Engine.Version != whole.Engine.Version || other.Engine.Quantization != whole.Engine.Quantization {
		whole.Notes = append(whole.Notes, fmt.Sprintf(
			"the replica at %s has another version or quantization than the first, which the run describes", name))
	}
	for _, note := range other.Notes {
		if !slices.Contains(whole.Notes, note) {
			whole.Notes = append(whole.Notes, "at "+name+", "+note)
		}
	}
}

// balancer gives each request of one trial to a replica. It may be used concurrently.
type balancer struct {
	*fleet
	mu     sync.Mutex
	router *routing.Router
}

func newBalancer(f *fleet) *balancer {
	policy := f.policy
	if !f.hasReplicas() {
		policy = routing.RoundRobin // This one remembers no sessions.
	}
	return &balancer{fleet: f, router: routing.New(policy, len(f.servers))}
}

// start returns the replica for a request that leaves now. The caller must pass it to end.
func (b *balancer) start(session string) (replica int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.router.Start(session)
}

func (b *balancer) end(replica int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.router.End(replica)
}

// secrets returns the credentials of all the replicas.
func (f *fleet) secrets() redact.Secrets { return f.first().Secrets }
