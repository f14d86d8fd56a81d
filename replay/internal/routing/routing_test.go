package routing_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/reprise/reprise/replay/internal/routing"
)

func TestPolicies(t *testing.T) {
	for _, test := range []struct {
		name   string
		policy routing.Policy
		// events has a session's name for a request that starts, "-" for one without a session, and a replica's
		// number for a request that ends there.
		events string
		want   []int
	}{
		{"turns ignore sessions and load", routing.RoundRobin, "a a 1 a b a", []int{0, 1, 2, 0, 1}},
		{"a session stays where it began", routing.Session, "a b a 0 c d b a", []int{0, 1, 0, 2, 0, 1, 0}},
		{"requests without a session take turns", routing.Session, "- - a - a", []int{0, 1, 2, 0, 2}},
		{"the replica that has finished gets more", routing.LeastLoaded, "a a a 1 a 1 a a", []int{0, 1, 2, 1, 1, 2}},
		{"idle replicas take turns", routing.LeastLoaded, "a 0 a 1 a 2 a", []int{0, 1, 2, 0}},
	} {
		t.Run(test.name, func(t *testing.T) {
			router := routing.New(test.policy, 3)
			var got []int
			for event := range strings.FieldsSeq(test.events) {
				replica, err := strconv.Atoi(event)
				if err == nil {
					router.End(replica)
				} else {
					got = append(got, router.Start(strings.Trim(event, "-")))
				}
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("the requests went to %v, want %v", got, test.want)
			}
		})
	}
}

func TestParse(t *testing.T) {
	for name, want := range map[string]routing.Policy{
		"":             routing.Session,
		"session":      routing.Session,
		"round-robin":  routing.RoundRobin,
		"least-loaded": routing.LeastLoaded,
		"random":       "",
	} {
		got, err := routing.Parse(name)
		if got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q and the error %v, want %q", name, got, err, want)
		}
	}
}
