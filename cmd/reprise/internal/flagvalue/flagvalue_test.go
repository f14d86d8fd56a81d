package flagvalue

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]Size{
		"1": 1, "500": 500, "500b": 500, "500 B": 500, "500 ": 500, "007": 7, "1.9": 1,
		"2k": 2000, "2K": 2000, "2kB": 2000, "2 kb": 2000, "2Ki": 2048, "2KiB": 2048, "2kIb": 2048,
		"80M": 80e6, "80MB": 80e6, "512MiB": 512 << 20, "512mi": 512 << 20,
		"1.5GB": 1.5e9, ".5G": 0.5e9, "5.GB": 5e9, "10GiB": 10 << 30, "1.5 Gi": 3 << 29,
		"3T": 3e12, "3tb": 3e12, "3TiB": 3 << 40, "1048576TiB": 1 << 60,
	} {
		var got Size
		if err := got.Set(text); err != nil || got != want {
			t.Errorf("%q: got %d and %v, want %d", text, got, err, want)
		}
	}
}

func TestWhatIsNoSizeIsRefused(t *testing.T) {
	for _, text := range []string{
		"", "lots", "GB", "0", "0.4", "-1GB", "+1GB", " 1GB", "1.2.3MB", "1e9", "0x10", "1_000", "5iB", "1GB2", "1Gbit",
		"1,5GB", "1,000", "1.000,5", "1 000", "1048577TiB", "99999999999TB", "٥GB",
	} {
		var got Size
		if err := got.Set(text); err == nil {
			t.Errorf("%q was read as %d bytes", text, got)
		}
	}
}

func TestDurations(t *testing.T) {
	// A zero stands for a refusal.
	for text, want := range map[string]time.Duration{
		"30s": 30 * time.Second, "1h30m": 90 * time.Minute, "7d": 168 * time.Hour, "0.5d": 12 * time.Hour,
		"": 0, "5": 0, "0s": 0, "0d": 0, "-1s": 0, "d": 0, "1d2h": 0, "200000d": 0, "-200000d": 0,
	} {
		var got Duration
		err := got.Set(text)
		if time.Duration(got) != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %v and %v, want %v", text, time.Duration(got), err, want)
		}
	}
}

func TestWholeNumbers(t *testing.T) {
	const refused = -1
	for text, want := range map[string]int{
		"0": 0, "32": 32, "32k": 32_000, "1.5K": 1500, "1e9": 1e9,
		"": refused, "-1": refused, "1.5": refused, "2e9": refused, "NaN": refused, "1,000": refused,
	} {
		got, err := ParseWhole[int](text)
		if err != nil {
			got = refused
		}
		if got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}

func TestPositiveNumbers(t *testing.T) {
	// A zero stands for a refusal.
	for text, want := range map[string]float64{"0.5": 0.5, "3": 3, "0": 0, "-1": 0, "NaN": 0, "half": 0} {
		var got float64
		err := SetPositive(&got)(text)
		if got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %v and %v, want %v", text, got, err, want)
		}
	}
}

func TestALaterListReplacesAnEarlierOne(t *testing.T) {
	var got []float64
	set := SetList(&got, ParseNumber)
	testenv.Check(t, set("9"))
	testenv.Check(t, set("0.5, 2,4k"))
	if want := []float64{0.5, 2, 4000}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if err := set("1,,2"); err == nil {
		t.Error("a list with a gap was accepted")
	}
}

func TestLimitsAddUp(t *testing.T) {
	var got traces.Objective
	flag := SLO{Limits: &got.SLO, Percentiles: &got.Percentiles}
	testenv.Check(t, flag.Set("ttft=1s,e2e=10s,tpot.p99=1s"))
	testenv.Check(t, flag.Set("TTFT<=500ms, tpot = 50ms,tpot.p99=80ms,e2e.median=2s"))
	want := traces.SLO{TTFT: 500 * time.Millisecond, TPOT: 50 * time.Millisecond, EndToEnd: 10 * time.Second}
	if got.SLO != want {
		t.Errorf("got %+v, want %+v", got.SLO, want)
	}
	percentiles := []traces.PercentileLimit{
		{Latency: "tpot", Percent: 99, Limit: 80 * time.Millisecond},
		{Latency: "e2e", Percent: 50, Limit: 2 * time.Second},
	}
	if !slices.Equal(got.Percentiles, percentiles) {
		t.Errorf("got %+v, want %+v", got.Percentiles, percentiles)
	}
	bad := []string{
		"",
		"ttft",
		"ttft=500",
		"ttft=0s",
		"ttft>=1s",
		"speed=1s",
		"ttft.p100=1s",
		"ttft.mean=1s",
		"ttft.pnan=1s",
	}
	for _, text := range bad {
		if err := flag.Set(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestAChoiceTakesAnyCaseAndListsItsWords(t *testing.T) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	var got int
	DefineChoice(flags, "n", "a number", &got,
		[]Choice[int]{{Name: "one", Value: 1}, {Name: "two", Value: 2}, {Name: "three", Value: 3}})
	value := flags.Lookup("n").Value
	testenv.Check(t, value.Set("TWO"))
	refusal := fmt.Sprint(value.Set("four"))
	if got != 2 || refusal != "give one, two or three" {
		t.Errorf("got %d and %q, want 2 and the list of words", got, refusal)
	}
}
