package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// duckDBPercentiles prints the exact percentiles of a trace's TTFT, TPOT, end-to-end time and chunk gaps. That is a
// part of what inspect works out.
const duckDBPercentiles = `
import duckdb, json, sys
duckdb.sql("set enable_progress_bar = false")
served = f"from '{sys.argv[1]}/*.parquet' where outcome = 'ok'"
percentiles = lambda of: f"quantile_disc({of}, [0.5, 0.9, 0.99])"
tpot = "(chunk_ns[-1] - chunk_ns[1]) // (output_tokens - 1)"
gap = "unnest(list_transform(range(1, len(chunk_ns)), lambda i: chunk_ns[i + 1] - chunk_ns[i]))"
gaps = f"select {gap} as gap {served}"
found = duckdb.sql(f"select {percentiles('first_token_ns')}, {percentiles(tpot)}, {percentiles('end_ns')} {served}")
print(json.dumps(found.fetchall()[0] + duckdb.sql(f"select {percentiles('gap')} from ({gaps})").fetchall()[0]))
`

// productionSize measures inspect beside DuckDB, and the memory of every report on an hour of production.
func (b *bench) productionSize() error {
	dir, err := os.MkdirTemp(b.dir, "production-")
	if err != nil {
		return err
	}
	// The traces take 4 GB, which later benchmarks may need.
	defer func() { _ = os.RemoveAll(dir) }()
	if err := b.inspectBesideDuckDB(filepath.Join(dir, "small")); err != nil {
		return err
	}
	return b.reportOnAnHour(dir)
}

func (b *bench) inspectBesideDuckDB(dir string) error {
	const requests, targetMegabytes = 300_000, 400
	if err := (production{requests: requests, slower: 1}).write(dir); err != nil {
		return err
	}
	own, err := b.measure(b.reprise, "inspect", dir, "--json")
	if err != nil {
		return err
	}
	fmt.Printf("  inspect of %d requests: %.1f s, %.0f MB (target %d: %s)\n", requests, own.wall.Seconds(),
		own.megabytes, targetMegabytes, verdict(own.megabytes < targetMegabytes))
	if _, err := b.measure("python3", "-c", "import duckdb"); err != nil {
		fmt.Println("  DuckDB is skipped: install it with `pip install duckdb`")
		return nil //nolint:nilerr // A peer that is missing is no failure.
	}
	peer, err := b.measure("python3", "-c", duckDBPercentiles, dir)
	if err != nil {
		return err
	}
	if err := checkSamePercentiles(own.output, peer.output); err != nil {
		return err
	}
	ratio := float64(own.wall) / float64(peer.wall)
	fmt.Printf("  DuckDB, with the same percentiles: %.1f s, %.0f MB\n", peer.wall.Seconds(), peer.megabytes)
	fmt.Printf("  inspect takes %.2f times its time (target 1: %s), %.2f times its CPU and %.2f times its memory\n",
		ratio, verdict(ratio <= 1), float64(own.cpu)/float64(peer.cpu), own.megabytes/peer.megabytes)
	return nil
}

// checkSamePercentiles takes the output of inspect, and that of [duckDBPercentiles].
func checkSamePercentiles(inspected, queried []byte) error {
	var own, theirs [][3]int64
	if err := json.Unmarshal(queried, &theirs); err != nil {
		return err
	}
	for _, key := range []string{"ttft_ns", "tpot_ns", "e2e_ns", "chunk_gap_ns"} {
		d := gjson.GetBytes(inspected, key)
		own = append(own, [3]int64{d.Get("p50").Int(), d.Get("p90").Int(), d.Get("p99").Int()})
	}
	if !slices.Equal(own, theirs) {
		return fmt.Errorf("inspect found the percentiles %d, and DuckDB %d", own, theirs)
	}
	return nil
}

// reportOnAnHour runs each report on a million requests: on a capture, or on two runs.
func (b *bench) reportOnAnHour(dir string) error {
	const requests, targetMegabytes = 1_000_000, 1500
	capture := filepath.Join(dir, "capture")
	baseline := filepath.Join(dir, "baseline")
	candidate := filepath.Join(dir, "candidate")
	for path, traffic := range map[string]production{
		capture:   {requests: requests, slower: 1},
		baseline:  {requests: requests, slower: 1, replayed: true},
		candidate: {requests: requests, slower: 1.2, replayed: true, cacheIsOff: true},
	} {
		if err := traffic.write(path); err != nil {
			return err
		}
	}
	for _, command := range [][]string{
		{"inspect", capture},
		{"inspect", capture, "--sessions"},
		{"compare", baseline, candidate},
		{"analyze", capture},
		{"analyze", candidate},
	} {
		// The shell discards the JSON, which for analyze is a gigabyte.
		const script = `exec "$@" --json --force --html "$0" > /dev/null`
		shell := []string{"-c", script, filepath.Join(dir, "report.html"), b.reprise}
		c, err := b.measure("sh", append(shell, command...)...)
		if err != nil {
			return err
		}
		name := strings.ReplaceAll(strings.Join(command, " "), dir+string(filepath.Separator), "")
		fmt.Printf("  %s, with --json and --html: %.0f s, %.0f s of CPU, %.0f MB (target %d: %s)\n", name,
			c.wall.Seconds(), c.cpu.Seconds(), c.megabytes, targetMegabytes, verdict(c.megabytes < targetMegabytes))
	}
	return nil
}
