package workload

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/testenv"
)

// settingsOf sets flags, each of which is given as NAME=VALUE.
func settingsOf(t *testing.T, pairs []string) (*Settings, *pflag.FlagSet) {
	t.Helper()
	var s Settings
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	s.Define(flags)
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		testenv.Check(t, flags.Set(name, value))
	}
	return &s, flags
}

func TestEveryFlagButTheLoadsIsWrittenAndReadBack(t *testing.T) {
	for _, warmup := range []string{"warmup=90s", "warmup=7"} {
		given, flags := settingsOf(t, strings.Fields(warmup+` timing=causal max-idle=1.5s duration=2d timeout=1ms
			repeat=3 stall-timeout=3s cache=as-is prime=true replies=live no-pin=true verbatim=true scale=0.125
			ignore-context=true no-preflight=true keep-text=true profile=true profile-requests=9 time-column=a=b
			input-column=i output-column=o session-column=s time-unit=us date-order=mdy decimal=comma block-size=16
			skip-bad-rows=true prompt-column=a,b ignore-column=c route=/v1/embeddings encoding=gbk`))
		flags.VisitAll(func(flag *pflag.Flag) {
			choosesLoad := slices.Contains([]string{"speed", "load", "concurrency", "slo", "slo-share"}, flag.Name)
			if !flag.Changed && !choosesLoad {
				t.Errorf("add --%s to Written, and to this test", flag.Name)
			}
		})
		if read, _ := settingsOf(t, given.Written()); !reflect.DeepEqual(read, given) {
			t.Errorf("got %+v\nwant %+v", read, given)
		}
	}
	if written := new(Settings).Written(); len(written) > 0 {
		t.Errorf("the defaults are written as %q", written)
	}
}
