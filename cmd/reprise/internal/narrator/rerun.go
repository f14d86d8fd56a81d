package narrator

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise/reprise/cmd/reprise/internal/shell"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/transport"
	"github.com/reprise/reprise/replay"
)

// hiddenURL stands for a target's address that may hold a key.
const hiddenURL = "URL"

// hiddenValue stands for the value of a header.
const hiddenValue = "VALUE"

// partlyShown lists the flags whose values may hold a key beside what the user needs to see.
var partlyShown = []string{"--target", "--metrics-url", "--header"}

// causalCommand returns a replay's command line with causal timing and a new output folder.
func causalCommand(args []string, dir string) string {
	words, launch := rerunWithout(args, "--timing")
	words = append(words, "--timing", "causal", "-o", filepath.Clean(dir)+"-causal")
	return shell.Join(slices.Concat(words, launch)...)
}

// byHandCommand returns a replay's command line for an engine whose user starts it and its recording.
func byHandCommand(args []string, r replay.Result) string {
	words, launch := rerunWithout(args, "--stop", "--env", "--ready-timeout", "--nsys")
	words = append(words, "--nsys-session", r.Target+"="+replay.ByHand)
	dir := filepath.Dir(r.Dir)
	if len(launch) > 0 {
		// Without its command it is another target, which cannot resume this one's run.
		words = append(words, "-o", dir+"-profiled")
	} else {
		words = append(words, "--resume", "-o", dir)
	}
	return shell.Join(words...)
}

// rerunWithout returns the words that run a replay again, and apart from them "--" with the engine's command.
// It leaves out the unwanted flags, which must take a value, as well as --resume, the output folder and every key.
func rerunWithout(args []string, unwanted ...string) (words, launch []string) {
	if dash := slices.Index(args, "--"); dash >= 0 {
		launch = args[dash:]
		args = args[:dash]
	}
	unwanted = append(unwanted, "-o", "--output", "--api-key")
	words = []string{"reprise", "replay"}
	// The flags that are left out may still give away a key that the others repeat.
	var leftOut []string
	for i := 0; i < len(args); i++ {
		name, value, hasValue := strings.Cut(args[i], "=")
		isUnwanted := slices.Contains(unwanted, name)
		if (isUnwanted || slices.Contains(partlyShown, name)) && !hasValue && i+1 < len(args) {
			i++
			value = args[i]
		}
		switch {
		case name == "--api-key":
			_, keyOfTarget, _ := strings.Cut(value, "=")
			leftOut = append(leftOut, name, value, keyOfTarget)
		case name == "--target":
			words = append(words, name, withoutKey(value))
		case name == "--metrics-url":
			words = append(words, name, withoutKeyInPage(value))
		case name == "--header":
			header, secret, _ := strings.Cut(value, ":")
			words = append(words, name, header+": "+hiddenValue)
			leftOut = append(leftOut, "--api-key", strings.TrimSpace(secret))
		case isUnwanted:
			leftOut = append(leftOut, name+"="+value)
		case name == "--resume", strings.HasPrefix(name, "-o"):
			// The last case is the folder joined to its flag, as in -oruns.
		default:
			words = append(words, args[i])
		}
	}
	shown := new(redact.Secrets).Commands(words, launch, leftOut)
	return shown[0], shown[1]
}

// withoutKey hides the URLs of NAME=URL,URL if one has any of the parts in which gateways put keys.
func withoutKey(target string) string {
	name, addresses, _ := strings.Cut(target, "=")
	if mayHoldKey(addresses) {
		return name + "=" + hiddenURL
	}
	return target
}

// withoutKeyInPage is withoutKey for the address of metrics, which need not have a name.
func withoutKeyInPage(page string) string {
	name, _, isNamed := strings.Cut(page, "=")
	switch {
	case isNamed && !strings.Contains(name, ":"):
		return withoutKey(page)
	case mayHoldKey(page):
		return hiddenURL
	}
	return page
}

func mayHoldKey(addresses string) bool {
	return slices.ContainsFunc(strings.Split(addresses, ","), func(address string) bool {
		u, err := transport.ParseURL(address)
		if err != nil || u.User != nil || u.RawQuery != "" {
			return true
		}
		return !slices.Contains([]string{"", "v1", "metrics"}, strings.Trim(u.Path, "/"))
	})
}
