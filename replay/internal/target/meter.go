package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/traces"
)

const (
	// slowReading is the most that a server may spend on a page of metrics that is read during a trial. Many servers
	// write the page in the thread that also passes tokens on, so each request that meets a reading waits that long.
	slowReading = 20 * time.Millisecond
	// timingTries is how often a route is timed. The quickest counts, since anything can delay one answer.
	timingTries = 3
	// stallsToStop is how many readings in a row must hold up the server before no more are taken during trials.
	stallsToStop = 2
)

var (
	errRouterPage     = errors.New("it is a router's page, and reading that holds up requests; give each worker's")
	errNoKnownMetrics = errors.New(
		"it shows no engine's metrics; give a worker's page, such as http://HOST:8000/metrics",
	)
)

// Meter reads one server's metrics, and finds out whether that disturbs the server. It must not be used concurrently.
type Meter struct {
	// Name is the server's name in readings and notes.
	Name string

	server *Server
	route  string
	// isSlow is set if the page was slow while the server was idle.
	isSlow bool
	// stalls counts the latest readings in a row during which the server answered nothing else.
	stalls int
}

// NewMeter returns the meter of a route that shows the server's metrics, and times that route.
func (s *Server) NewMeter(ctx context.Context, name, route string) *Meter {
	page := s.quickestAnswer(ctx, route)
	// A distant server is slow on every route, and that costs it nothing.
	isSlow := page > slowReading && page-s.quickestAnswer(ctx, modelsRoute) > slowReading
	return &Meter{Name: name, server: s, route: route, isSlow: isSlow}
}

// quickestAnswer returns the least time that a route took in a few tries. It stops early at one that is not slow.
func (s *Server) quickestAnswer(ctx context.Context, route string) time.Duration {
	quickest := s.timeAnswer(ctx, route)
	for try := 1; try < timingTries && quickest > slowReading; try++ {
		quickest = min(quickest, s.timeAnswer(ctx, route))
	}
	return quickest
}

func (s *Server) timeAnswer(ctx context.Context, route string) time.Duration {
	began := time.Now()
	_, _ = s.query(ctx, route, nil) // A refusal is as good an answer as any.
	return time.Since(began)
}

// FindMeter returns the meter of the page at the server's address, and leaves the server fit for nothing else. An
// address without a path stands for the engines' usual routes. The page may be that of any kind of engine, since a
// router need not say what is behind it. The likely kind is tried first.
func (s *Server) FindMeter(ctx context.Context, name string, likely *engine.Kind) (*Meter, error) {
	kinds := slices.Concat([]*engine.Kind{likely}, engine.Kinds)
	routes := s.takeMetricsRoutes(kinds)
	var problem error
	for _, route := range routes {
		page, err := s.readPage(ctx, route)
		if err == nil {
			s.Kind, err = kindOfPage(page, kinds)
		}
		if err == nil {
			return s.NewMeter(ctx, name, route), nil
		}
		problem = cmp.Or(problem, err)
	}
	return nil, problem
}

// takeMetricsRoutes takes the path off the server's base, and returns the routes that it stands for.
func (s *Server) takeMetricsRoutes(kinds []*engine.Kind) []string {
	path := s.base.EscapedPath()
	s.base = &url.URL{Scheme: s.base.Scheme, User: s.base.User, Host: s.base.Host, RawQuery: s.base.RawQuery}
	if trimmed := strings.Trim(path, "/"); trimmed != "" && trimmed != "v1" {
		return []string{path}
	}
	var routes []string
	for _, kind := range kinds {
		for _, route := range kind.Metrics.Routes {
			if !slices.Contains(routes, route) {
				routes = append(routes, route)
			}
		}
	}
	return routes
}

func (s *Server) readPage(ctx context.Context, route string) ([]byte, error) {
	got, err := s.query(ctx, route, nil)
	switch {
	case err != nil:
		return nil, fmt.Errorf("it cannot be reached (%s)", s.Secrets.Error(err.Error()))
	case got.status != http.StatusOK:
		return nil, fmt.Errorf("it answers HTTP %d", got.status)
	}
	return got.body, nil
}

// kindOfPage returns the first of the kinds whose metrics are on a page.
func kindOfPage(page []byte, kinds []*engine.Kind) (*engine.Kind, error) {
	for _, kind := range kinds {
		if isRouterPage(page, kind) {
			return nil, errRouterPage
		}
	}
	for _, kind := range kinds {
		if parseMetrics(page, &kind.Metrics) != (traces.EngineSample{}) {
			return kind, nil
		}
	}
	return nil, errNoKnownMetrics
}

// Disturbs reports whether reading the metrics may hold up the server's requests.
func (m *Meter) Disturbs() bool { return m.isSlow || m.stalls >= stallsToStop }

// Read takes a reading. ok is false if the server gave none.
func (m *Meter) Read(ctx context.Context) (sample traces.EngineSample, ok bool) {
	return m.server.Sample(ctx, m.route)
}

// ReadUnderLoad is [Meter.Read] while the server has requests. A page may then be slow because it waits for the
// engine's step, which harms nobody. So if it is slow, another route is timed meanwhile and once more afterwards: the
// page holds the server up if only the first of these is slow too.
func (m *Meter) ReadUnderLoad(ctx context.Context) (sample traces.EngineSample, ok bool) {
	timed := make(chan time.Duration, 1)
	bystander := time.AfterFunc(slowReading, func() { timed <- m.server.timeAnswer(ctx, modelsRoute) })
	sample, ok = m.Read(ctx)
	var meanwhile time.Duration
	if !bystander.Stop() {
		meanwhile = <-timed
	}
	if ctx.Err() == nil && meanwhile > slowReading && meanwhile-m.server.timeAnswer(ctx, modelsRoute) > slowReading {
		m.stalls++
	} else {
		m.stalls = 0
	}
	return sample, ok
}

// Disconnect closes the idle connections. The meter can still be used.
func (m *Meter) Disconnect() { m.server.Disconnect() }

// Meters are those of all the servers behind one target.
type Meters []*Meter

// Disturbs reports whether reading any of them may hold up requests.
func (meters Meters) Disturbs() bool { return slices.ContainsFunc(meters, (*Meter).Disturbs) }

// Read reads all the meters at once, each with the given method. ok is false unless each gave a reading, since a total
// without one of them would look like a restart.
func (meters Meters) Read(
	ctx context.Context, read func(*Meter, context.Context) (traces.EngineSample, bool),
) (sample traces.FleetSample, ok bool) {
	replicas := make([]traces.ReplicaSample, len(meters))
	answered := make([]bool, len(meters))
	var reading sync.WaitGroup
	for i, meter := range meters {
		replicas[i].Replica = meter.Name
		reading.Go(func() { replicas[i].EngineSample, answered[i] = read(meter, ctx) })
	}
	reading.Wait()
	switch {
	case len(meters) == 0 || slices.Contains(answered, false):
		return traces.FleetSample{}, false
	case len(meters) == 1:
		return traces.FleetSample{EngineSample: replicas[0].EngineSample}, true
	}
	return traces.FleetSample{EngineSample: totalOf(replicas), Replicas: replicas}, true
}

// totalOf adds up the replicas' counts, and averages their shares.
func totalOf(replicas []traces.ReplicaSample) traces.EngineSample {
	type sample = traces.ReplicaSample
	// each returns the values of those replicas that have a series. A counter appears only once it has counted.
	each := func(series func(sample) *float64) (values []float64) {
		for _, replica := range replicas {
			if value := series(replica); value != nil {
				values = append(values, *value)
			}
		}
		return values
	}
	return traces.EngineSample{
		At:               time.Now().UTC(),
		Queued:           sum(each(func(s sample) *float64 { return s.Queued })),
		Running:          sum(each(func(s sample) *float64 { return s.Running })),
		KVUse:            mean(each(func(s sample) *float64 { return s.KVUse })),
		PrefixHits:       sum(each(func(s sample) *float64 { return s.PrefixHits })),
		PrefixQueries:    sum(each(func(s sample) *float64 { return s.PrefixQueries })),
		PrefixHitRate:    mean(each(func(s sample) *float64 { return s.PrefixHitRate })),
		Preemptions:      sum(each(func(s sample) *float64 { return s.Preemptions })),
		Drafts:           sum(each(func(s sample) *float64 { return s.Drafts })),
		DraftTokens:      sum(each(func(s sample) *float64 { return s.DraftTokens })),
		AcceptedTokens:   sum(each(func(s sample) *float64 { return s.AcceptedTokens })),
		AcceptanceRate:   mean(each(func(s sample) *float64 { return s.AcceptanceRate })),
		AcceptanceLength: mean(each(func(s sample) *float64 { return s.AcceptanceLength })),
	}
}
