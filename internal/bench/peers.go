package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http/httptest"
	"slices"
	"time"
)

// againstTimedEngine returns what the tool reported, and the engine's log of its requests.
func (b *bench) againstTimedEngine(t loadTool, l load, ttft, gap time.Duration) (outcome, []served, error) {
	engine := &timedEngine{ttft: ttft, gap: gap}
	server := httptest.NewServer(engine)
	defer server.Close()
	l.url, l.tokenizer = server.URL, b.tokenizer
	o, err := b.runTool(t, l)
	return o, engine.lastOf(l.requests, l.tokens), err
}

// standing is one tool's row.
type standing struct {
	name                        string
	ttftError, tpotError, chunk time.Duration
}

func (b *bench) peers() error {
	l := load{rate: 10, requests: 200, tokens: 200}
	fmt.Printf("  %d requests at %d/s, of %d tokens 20 ms apart after 100 ms\n", l.requests, l.rate, l.tokens)
	var all []standing
	for _, t := range loadTools {
		if !t.installed() {
			continue
		}
		o, log, err := b.againstTimedEngine(t, l, 100*time.Millisecond, 20*time.Millisecond)
		if err != nil || len(log) < l.requests {
			return cmp.Or(err, fmt.Errorf("%s sent %d of %d requests", t.name, len(log), l.requests))
		}
		var ttfts, tpots []time.Duration
		for _, s := range log {
			ttfts, tpots = append(ttfts, s.first.Sub(s.arrived)), append(tpots, s.last.Sub(s.first)/time.Duration(s.tokens-1))
		}
		// Only the time in which it sends counts, and not its start or its report.
		sending := slices.DeleteFunc(slices.Clone(o.samples), func(s treeSample) bool { return s.at.Before(log[0].first) || s.at.After(log[len(log)-1].arrived) })
		from, to := sending[0], sending[len(sending)-1]
		s := standing{t.name, o.ttft - median(ttfts), o.tpot - median(tpots), time.Duration(float64(to.cpu-from.cpu) / chunksBetween(log, from.at, to.at))}
		late := lateness(log, l.rate)
		howLate := fmt.Sprintf("median %v, p99 %v", median(late).Round(time.Microsecond), late[len(late)*99/100].Round(time.Microsecond))
		if t.drawsGaps {
			howLate = "unknown"
		}
		fmt.Printf("  %-15s error of TTFT %v, of TPOT %v; lateness %s; %v of CPU a chunk; %.0f MB; first request after %.1f s\n",
			s.name, s.ttftError.Round(time.Microsecond), s.tpotError, howLate, s.chunk.Round(100), peakMegabytes(o.samples), log[0].arrived.Sub(o.samples[0].at).Seconds())
		all = append(all, s)
	}
	if len(all) < 2 {
		return nil
	}
	best := func(of func(standing) time.Duration) float64 {
		return float64(of(slices.MinFunc(all[1:], func(a, b standing) int { return cmp.Compare(of(a), of(b)) }))) / float64(max(1, of(all[0])))
	}
	ttft, tpot := best(func(s standing) time.Duration { return s.ttftError.Abs() }), best(func(s standing) time.Duration { return s.tpotError.Abs() })
	cpu := best(func(s standing) time.Duration { return s.chunk })
	fmt.Printf("  the best peer over reprise: error of TTFT %.1f (target 1: %s), of TPOT %.1f (target 1: %s); CPU %.1f (target 5: %s)\n",
		ttft, verdict(ttft >= 1), tpot, verdict(tpot >= 1), cpu, verdict(cpu >= 5))
	return nil
}

// peakRates doubles the rate until a tool falls behind.
func (b *bench) peakRates() error {
	const seconds, tokens, slowest, fastest, tooLate = 4, 16, 25, 12_800, 100 * time.Millisecond
	fmt.Printf("  %d s of replies of %d tokens 5 ms apart; a rate is sustained if nine in ten arrive within %v of their time\n", seconds, tokens, tooLate)
	for _, t := range loadTools {
		if !t.installed() {
			continue
		}
		sustained := 0
		for rate := slowest; rate <= fastest; rate *= 2 {
			_, log, err := b.againstTimedEngine(t, load{rate: rate, requests: rate * seconds, tokens: tokens}, 5*time.Millisecond, 5*time.Millisecond)
			if err != nil && rate == slowest {
				return err
			}
			if err != nil || len(log) < rate*seconds || !keptUp(log, rate, tooLate) {
				break
			}
			sustained = rate
		}
		fmt.Printf("  %-15s %d requests/s\n", t.name, sustained)
	}
	return nil
}

// keptUp also passes a tool that draws its gaps at random, if all its requests came in about their time.
func keptUp(log []served, rate int, tooLate time.Duration) bool {
	late := lateness(log, rate)
	return late[len(late)*9/10] < tooLate || log[len(log)-1].arrived.Sub(log[0].arrived) < time.Duration(len(log))*time.Second/time.Duration(rate)+tooLate
}

// agreement records AIPerf's own requests, so that reprise can send the very same.
func (b *bench) agreement() error {
	aiperf, ours := loadTools[1], loadTools[0]
	if b.gguf == "" {
		fmt.Println("  skipped: give a small model with --gguf FILE")
	}
	if b.gguf == "" || !aiperf.installed() || !installed("llama-server", "install conda-forge's llama.cpp") {
		return nil
	}
	llama, err := b.start("llama-server", func(address string) ([]string, error) {
		_, port, err := net.SplitHostPort(address)
		return []string{"llama-server", "--offline", "--no-webui", "--log-disable", "--host", "127.0.0.1", "--port", port, "-t", "1", "-m", b.gguf, "--alias", "bench"}, err
	})
	if err != nil {
		return err
	}
	defer llama.stop()
	proxy, err := b.startCaptureOf(llama)
	if err != nil {
		return err
	}
	aiperf.args = aiperfArgs + " --concurrency 1 --use-server-token-count --extra-inputs ignore_eos:true --extra-inputs cache_prompt:false"
	l := load{url: "http://" + proxy.address, tokenizer: b.tokenizer, requests: 20, tokens: 32}
	theirs, err := b.runTool(aiperf, l)
	if err = errors.Join(err, proxy.stopAndCheck(l.requests)); err != nil {
		return err
	}
	ours.args, l.url = "replay "+proxy.trace+" --verbatim --concurrency 1 --target a=URL -o runs", "http://"+llama.address
	replayed, err := b.runTool(ours, l)
	var captured outcome
	if err = cmp.Or(err, b.readMedians(ours, proxy.trace, &captured)); err != nil {
		return err
	}
	for _, own := range []struct {
		name string
		outcome
	}{{"the capture of those very replies", captured}, {"a replay of them", replayed}} {
		ttft, tpot := float64(own.ttft)/float64(theirs.ttft), float64(own.tpot)/float64(theirs.tpot)
		fmt.Printf("  %s over AIPerf's %v and %v: TTFT %.3f, TPOT %.3f (target 0.95 to 1.05: %s)\n",
			own.name, theirs.ttft.Round(100*time.Microsecond), theirs.tpot.Round(10*time.Microsecond), ttft, tpot, verdict(math.Abs(ttft-1) <= 0.05 && math.Abs(tpot-1) <= 0.05))
	}
	return nil
}
