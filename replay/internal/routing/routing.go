// Package routing decides which replica of a fleet gets each request.
//
// A [Router] knows only the order in which requests start and end. It has no clock, no network and no randomness, so
// the same events give the same choices, whether they are real or simulated.
package routing

import "fmt"

// Policy is a way to choose a replica.
type Policy string

const (
	// RoundRobin gives the requests to the replicas in turn.
	RoundRobin Policy = "round-robin"
	// Session gives the sessions to the replicas in turn, and keeps each where it began. A request without a session
	// counts as a session of its own.
	Session Policy = "session"
	// LeastLoaded gives each request to the replica with the fewest in flight. Replicas that tie take turns.
	LeastLoaded Policy = "least-loaded"
)

// Parse returns the policy of a name. An empty name means [Session], which keeps a conversation with its cache.
func Parse(name string) (Policy, error) {
	switch policy := Policy(name); policy {
	case "":
		return Session, nil
	case RoundRobin, Session, LeastLoaded:
		return policy, nil
	default:
		return "", fmt.Errorf("--routing must be %s, %s or %s", RoundRobin, Session, LeastLoaded)
	}
}

// Router chooses among replicas that are numbered from 0. It must not be used concurrently.
type Router struct {
	policy Policy
	// inFlight counts, for each replica, the requests that have started and not ended.
	inFlight []int
	// next is the replica whose turn it is.
	next int
	// homes has the replica of each session so far. It is used only by [Session].
	homes map[string]int
}

// New returns a router over idle replicas, of which there must be at least one.
func New(policy Policy, replicas int) *Router {
	return &Router{policy: policy, inFlight: make([]int, replicas), homes: map[string]int{}}
}

// Start returns the replica for a request that leaves now. The session is empty for a request that has none.
func (r *Router) Start(session string) (replica int) {
	switch {
	case r.policy == LeastLoaded:
		r.next = r.leastLoaded()
		replica = r.takeTurn()
	case r.policy == Session && session != "":
		replica = r.homeOf(session)
	default:
		replica = r.takeTurn()
	}
	r.inFlight[replica]++
	return replica
}

// End notes that a request which [Router.Start] gave to a replica has ended.
func (r *Router) End(replica int) { r.inFlight[replica]-- }

func (r *Router) takeTurn() int {
	replica := r.next
	r.next = (replica + 1) % len(r.inFlight)
	return replica
}

func (r *Router) homeOf(session string) int {
	home, known := r.homes[session]
	if !known {
		home = r.takeTurn()
		r.homes[session] = home
	}
	return home
}

// leastLoaded returns the replica with the fewest requests in flight. Of several, it is the one whose turn comes first.
func (r *Router) leastLoaded() int {
	least := r.next
	for offset := range r.inFlight {
		replica := (r.next + offset) % len(r.inFlight)
		if r.inFlight[replica] < r.inFlight[least] {
			least = replica
		}
	}
	return least
}
