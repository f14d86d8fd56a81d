package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reprise/reprise/internal/percentile"
	"github.com/reprise/reprise/traces"
)

// addedLatency measures what each proxy adds to the TTFT.
func (b *bench) addedLatency() error {
	const rounds = 1500
	proxies, stop, err := b.startProxies()
	if err != nil {
		return err
	}
	defer stop()
	routes := append([]*server{b.engine}, proxies...)
	for _, test := range []struct {
		size   int
		target time.Duration
	}{
		{size: 1_000, target: 250 * time.Microsecond},
		{size: 200_000, target: time.Millisecond},
	} {
		request := stream{body: chatBody(test.size), chunks: 2, gap: time.Millisecond}
		medians, err := b.medianTTFTs(request, routes, rounds)
		if err != nil {
			return err
		}
		direct := medians[0]
		added := medians[1] - direct
		fmt.Printf("  %d KB body: direct TTFT %v; reprise adds %v (target %v: %s)",
			test.size/1000, direct, added, test.target, verdict(added <= test.target))
		for i := 2; i < len(routes); i++ {
			peer := medians[i] - direct
			fmt.Printf("; %s adds %v, ratio %.2f", routes[i].name, peer, float64(added)/float64(peer))
		}
		fmt.Println()
	}
	return proxies[0].stopAndCheck(2 * rounds)
}

// medianTTFTs returns a request's median TTFT on each route. The routes take turns in random order, so that noise
// falls on all alike, and so does the work that a capture does after its reply.
func (b *bench) medianTTFTs(request stream, routes []*server, rounds int) ([]time.Duration, error) {
	ttfts := make([][]time.Duration, len(routes))
	for range rounds {
		for _, i := range rand.Perm(len(routes)) {
			ttft, err := request.send(b.ctx, routes[i])
			if err != nil {
				return nil, err
			}
			ttfts[i] = append(ttfts[i], ttft)
			time.Sleep(2 * time.Millisecond)
		}
	}
	var medians []time.Duration
	for _, ofRoute := range ttfts {
		medians = append(medians, percentile.Of(ofRoute, 50))
	}
	return medians, nil
}

// together opens n streams at once, and waits for them all.
func (b *bench) together(n int, request stream, to *server) error {
	var group errgroup.Group
	for range n {
		group.Go(func() error {
			_, err := request.send(b.ctx, to)
			return err
		})
	}
	return group.Wait()
}

// cpuPerChunk measures the CPU time that each proxy spends on a chunk.
func (b *bench) cpuPerChunk() error {
	const streams, rounds = 200, 3
	request := stream{body: chatBody(1_000), chunks: 250, gap: 20 * time.Millisecond}
	proxies, stop, err := b.startProxies()
	if err != nil {
		return err
	}
	defer stop()
	for range rounds {
		for _, proxy := range proxies {
			if err := b.together(streams, request, proxy); err != nil {
				return err
			}
		}
	}
	// The capture needs a moment to write its last rows.
	time.Sleep(time.Second)
	perChunk := make([]time.Duration, len(proxies))
	for i, proxy := range proxies {
		used, err := proxy.cpu()
		if err != nil {
			return err
		}
		perChunk[i] = used / time.Duration(rounds*streams*request.chunks)
	}
	fmt.Printf("  %d streams of 50 chunks/s: reprise %v a chunk", streams, perChunk[0])
	for i := 1; i < len(proxies); i++ {
		ratio := float64(perChunk[0]) / float64(perChunk[i])
		fmt.Printf("; %s %v, ratio %.2f", proxies[i].name, perChunk[i], ratio)
		if proxies[i].name == "nginx" {
			fmt.Printf(" (target 1.3: %s)", verdict(ratio <= 1.3))
		}
	}
	fmt.Println()
	return proxies[0].stopAndCheck(rounds * streams)
}

// memoryUse is a capture's memory in MB.
type memoryUse struct {
	// idle is before any request.
	idle float64
	// peak is the most until the rows are in the journal, and sealed the most until they are sealed.
	peak, sealed float64
	// withText counts the rows that kept their bodies.
	withText int
}

// peakMemory sends n requests at once through a new capture.
func (b *bench) peakMemory(n int, request stream) (memoryUse, error) {
	proxy, err := b.startCapture()
	if err != nil {
		return memoryUse{}, err
	}
	defer proxy.stop()
	idle, err := proxy.megabytes(residentNow)
	if err != nil {
		return memoryUse{}, err
	}
	if err := b.together(n, request, proxy); err != nil {
		return memoryUse{}, err
	}
	time.Sleep(2 * time.Second)
	peak, err := proxy.megabytes(residentPeak)
	if err != nil {
		return memoryUse{}, err
	}

	// The capture seals its rows as it stops.
	lastPeak := make(chan float64)
	go func() { lastPeak <- watchPeak(proxy.cmd.Process.Pid, 5*time.Millisecond) }()
	err = proxy.stopAndCheck(n)
	sealed := max(peak, <-lastPeak)
	if err != nil {
		return memoryUse{}, err
	}
	withText, err := countWithText(proxy.trace)
	return memoryUse{idle: idle, peak: peak, sealed: sealed, withText: withText}, err
}

// countWithText returns how many rows of a capture kept their bodies.
func countWithText(dir string) (count int, err error) {
	trace, err := traces.Open(dir)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, trace.Close()) }()
	for row, err := range trace.Rows() {
		if err != nil {
			return 0, err
		}
		if row.Request.Omitted == "" {
			count++
		}
	}
	return count, nil
}

// openStreams measures a capture's memory under many streams at once.
func (b *bench) openStreams() error {
	m, err := b.peakMemory(2000, stream{body: chatBody(1_000), chunks: 100, gap: 200 * time.Millisecond})
	if err != nil {
		return err
	}
	fmt.Printf("  2,000 open streams with 1 KB bodies: %.0f MB at the peak (target 300: %s)\n",
		m.peak, verdict(m.peak < 300))
	return nil
}

// largeBody measures how many copies of a large request a capture holds.
func (b *bench) largeBody() error {
	const megabytes = 60
	request := stream{body: chatBody(megabytes * 1e6), chunks: 10, gap: 100 * time.Millisecond}
	for _, length := range []string{"known", "unknown"} {
		request.unknownLength = length == "unknown"
		m, err := b.peakMemory(1, request)
		if err != nil {
			return err
		}
		copies := (m.peak - m.idle) / megabytes
		fmt.Printf("  a %d MB body of %s length, with its hashes, adds %.2f times its size "+
			"(target: one copy: %s), and %.1f times once it is sealed\n",
			megabytes, length, copies, verdict(copies < 1.5), (m.sealed-m.idle)/megabytes)
	}
	return nil
}

// soakMemory watches a capture's memory while it records enough to seal several segments.
func (b *bench) soakMemory() error {
	const clients = 50
	if b.soak == 0 {
		fmt.Println("  skipped: give --soak 10m")
		return nil
	}
	proxy, err := b.startCapture()
	if err != nil {
		return err
	}
	defer proxy.stop()
	request := stream{body: chatBody(50_000), chunks: 25, gap: 20 * time.Millisecond}
	end := time.Now().Add(b.soak)
	var sent atomic.Int64
	var group errgroup.Group
	for range clients {
		group.Go(func() error {
			for time.Now().Before(end) {
				if _, err := request.send(b.ctx, proxy); err != nil {
					return err
				}
				sent.Add(1)
			}
			return nil
		})
	}
	var samples []float64
	group.Go(func() error {
		for time.Now().Before(end) && b.ctx.Err() == nil {
			megabytes, err := proxy.megabytes(residentNow)
			if err != nil {
				return err
			}
			samples = append(samples, megabytes)
			time.Sleep(b.soak / 2000)
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	fmt.Printf("  %d requests of 50 KB in %v; MB by fifth of the run, as median (peak):", sent.Load(), b.soak)
	for part := range slices.Chunk(samples, (len(samples)+4)/5) {
		fmt.Printf(" %.0f (%.0f)", percentile.Of(part, 50), slices.Max(part))
	}
	fmt.Println()
	return proxy.stopAndCheck(int(sent.Load()))
}
