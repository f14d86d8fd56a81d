package compare

import (
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/reprise/reprise/traces"
)

func TestShareDuration(t *testing.T) {
	for _, test := range []struct {
		name        string
		requests    []request
		wantShares  []float64
		wantCrowded int
	}{
		{
			name:       "idle time goes to the request that ends it",
			requests:   []request{{sent: 0, end: 10}, {sent: 30, end: 35}},
			wantShares: []float64{10, 25},
		},
		{
			name:       "one that starts as another ends is alone",
			requests:   []request{{sent: 0, end: 10}, {sent: 10, end: 20}},
			wantShares: []float64{10, 10},
		},
		{
			name:        "each moment is divided among those in flight",
			requests:    []request{{sent: 0, end: 30}, {sent: 6, end: 18}, {sent: 12, end: 40}},
			wantShares:  []float64{6 + 6/2 + 6/3 + 12/2, 6/2 + 6/3, 6/3 + 12/2 + 10},
			wantCrowded: 2,
		},
	} {
		crowded := shareDuration(test.requests)
		var shares []float64
		for _, r := range test.requests {
			shares = append(shares, r.timeShare)
		}
		if !slices.Equal(shares, test.wantShares) || crowded != test.wantCrowded {
			t.Errorf("%s: got the shares %v with %d crowded, want %v with %d",
				test.name, shares, crowded, test.wantShares, test.wantCrowded)
		}
	}
}

func TestSessionsAreTimedUnlessARequestFailed(t *testing.T) {
	inTwoSessions := func(n int, row *traces.Row) { row.Order.Session = strconv.Itoa(n % 2) }
	s := makeSide("a", makeRows(6, inTwoSessions, first(1, withOutcome(traces.Failed))))
	// The even session is sent at 2, 4 and 6 s, and its last request takes half a second.
	for i, r := range s.requests {
		if i == 1 && r.sessionTime != 4.5e9 {
			t.Errorf("the even session took %v ns, want 4.5 s", r.sessionTime)
		}
		if i != 1 && !math.IsNaN(r.sessionTime) {
			t.Errorf("request %d has a session time of %v, want none", i, r.sessionTime)
		}
	}
	if got := makeSide("a", makeRows(3)).requests[0].sessionTime; !math.IsNaN(got) {
		t.Errorf("without a second turn there is a session time of %v, want none", got)
	}
}

func TestGapsAreSampledEvenly(t *testing.T) {
	// The chunks come at the square numbers, so gap i is 2i+1.
	var row traces.Row
	for i := range 2*maxSampledGaps + 1 {
		row.Time.Chunks = append(row.Time.Chunks, time.Duration(i*i))
	}
	var want []float32
	for i := 1; i < 2*maxSampledGaps; i += 2 {
		want = append(want, float32(2*i+1))
	}
	if got := sampleGaps(&row); !slices.Equal(got.all(), want) {
		t.Errorf("got %v, want every second gap, %v", got, want)
	}
	row.Time.Chunks = row.Time.Chunks[:4]
	if got := sampleGaps(&row); !slices.Equal(got.all(), []float32{1, 3, 5}) {
		t.Errorf("got %v, want all three gaps", got)
	}
	row.Reply.Choices = 2
	if got := sampleGaps(&row); got.count != 0 {
		t.Errorf("got %v from interleaved choices, want none", got)
	}
}

func TestAPartnerIsOfTheSameRoundOrElseOfTheFirst(t *testing.T) {
	s := makeSide("a", makeRows(4, inRoundsOf(2)))
	for key, want := range map[Key]*request{
		{source: "2", round: 1}:           &s.requests[1],
		{source: "2", round: 2}:           &s.requests[3],
		{source: "2", round: 3}:           &s.requests[1],
		{source: "3", round: 1}:           nil,
		{source: "2", round: 1, clone: 1}: nil,
	} {
		if got := s.partner(key.short()); got != want {
			t.Errorf("the partner of %+v is %+v, want %+v", key, got, want)
		}
	}
}

func TestACapturedRowHasTheKeyOfItsFirstReplay(t *testing.T) {
	captured := KeyOf(&traces.Row{ID: "x"})
	replayed := KeyOf(&traces.Row{ID: "y", Trial: traces.Trial{SourceID: "x", Round: traces.Some[int64](1)}})
	if captured != replayed {
		t.Errorf("got %+v and %+v, want equal keys", captured, replayed)
	}
}

func TestRequestsFollowTheGroupsOfTheBaseline(t *testing.T) {
	inEightSessions := func(n int, row *traces.Row) { row.Order.Session = strconv.Itoa(n % 8) }
	baseline := makeSide("a", makeRows(24, inEightSessions))
	rows := makeRows(24, withInput(50))
	slices.Reverse(rows)
	other := makeSide("b", rows)

	if got, want := assignGroups([]*Side{baseline, other}), (groupCounts{byTime: 12, bySession: 8}); got != want {
		t.Fatalf("got %v groups, want %v", got, want)
	}
	for i, r := range other.requests {
		onBaseline := 23 - i
		want := [groupings]uint8{byTime: uint8(onBaseline / 2), bySession: uint8(onBaseline % 8)}
		if r.groups != want || r.baselineInput != 1000 || r.laterTurn != (onBaseline >= 8) {
			t.Errorf("got %+v, want the groups %v, and the baseline's input and turn", r, want)
		}
	}
}
