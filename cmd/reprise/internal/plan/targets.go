package plan

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/reprise/reprise/cmd/reprise/internal/flagvalue"
	"github.com/reprise/reprise/replay"
)

// TargetFlags are what the command line says of the targets.
type TargetFlags struct {
	// Addresses has NAME=URL for each target. A dry run needs none, and then gets a placeholder.
	Addresses []string
	// Each of these holds values for every target, and NAME=VALUE for one.
	Models, Engines, Keys, NsysSessions, Routings, SessionHeaders []string
	// These are given in the same way, and a target can have several of each.
	Headers, MetricsURLs []string

	// Env is added to the environment of every engine that is launched.
	Env []string
	// Stop, unless empty, is the shell command that stops those engines.
	Stop string
	// ReadyTimeout, unless zero, is how long they get to become ready.
	ReadyTimeout time.Duration
}

// KeyVariable returns the name of the environment variable that holds one target's API key.
func KeyVariable(target string) string {
	underscores := strings.NewReplacer(".", "_", "-", "_", "+", "_")
	return "REPRISE_API_KEY_" + underscores.Replace(strings.ToUpper(target))
}

// entryNames has, by a target's name, the name of the entry of the plan file that it came from. A flag or a variable
// for that name applies to every target that the entry's "vary" made.
type entryNames map[string]string

func (e entryNames) of(target string) string { return cmp.Or(e[target], target) }

// find returns the targets that the NAME of a flag's NAME=VALUE stands for, and fails if there are none.
func (e entryNames) find(targets []replay.Target, flag, name string) ([]*replay.Target, error) {
	var found []*replay.Target
	for i, t := range targets {
		if strings.EqualFold(t.Name, name) || strings.EqualFold(e.of(t.Name), name) {
			found = append(found, &targets[i])
		}
	}
	if len(found) == 0 {
		// The message does not repeat the text, which may be a key.
		return nil, flagError(fmt.Sprintf("in --%s NAME=VALUE, the name is not that of a target", flag))
	}
	return found, nil
}

func shellCommand(line string) []string { return []string{"sh", "-c", line} }

// parse makes a target of each address. The command, unless empty, launches the only one.
func (f TargetFlags) parse(command []string) ([]replay.Target, error) {
	if len(f.Addresses) == 0 {
		return []replay.Target{{Name: "TARGET", URL: "http://unknown", Command: command}}, nil
	}
	var targets []replay.Target
	for _, text := range f.Addresses {
		name, address, named := strings.Cut(text, "=")
		if !named {
			return nil, flagError("--target must be NAME=URL, such as vllm=http://127.0.0.1:8000")
		}
		targets = append(targets, replay.Target{Name: name, URL: address, Command: command})
	}
	if len(command) > 0 && len(targets) > 1 {
		return nil, flagError("a command after -- launches one --target; to launch several, write a --plan")
	}
	return targets, nil
}

// apply lets the flags override what the targets have. The environment gives a key to a target that has none.
func (f TargetFlags) apply(targets []replay.Target, entries entryNames) error {
	for i := range targets {
		t := &targets[i]
		t.APIKey = cmp.Or(t.APIKey, os.Getenv(KeyVariable(t.Name)), os.Getenv(KeyVariable(entries.of(t.Name))),
			os.Getenv("REPRISE_API_KEY"))
	}
	if err := f.applyToLaunched(targets); err != nil {
		return err
	}
	for _, flag := range []perTargetFlag{
		{name: "model", values: f.Models, field: func(t *replay.Target) *string { return &t.Model }},
		{name: "engine", values: f.Engines, field: func(t *replay.Target) *string { return &t.Engine }},
		{name: "nsys-session", values: f.NsysSessions, field: func(t *replay.Target) *string { return &t.NsysSession }},
		{name: "api-key", values: f.Keys, field: func(t *replay.Target) *string { return &t.APIKey }},
		{
			name:   "session-header",
			values: f.SessionHeaders,
			field:  func(t *replay.Target) *string { return &t.SessionHeader },
		},
	} {
		if err := flag.apply(targets, entries); err != nil {
			return err
		}
	}
	return cmp.Or(
		f.applyRoutings(targets, entries),
		f.applyHeaders(targets, entries),
		f.applyMetricsURLs(targets, entries),
	)
}

// applyToLaunched sets what only a target with a command has.
func (f TargetFlags) applyToLaunched(targets []replay.Target) error {
	anyLaunched := false
	for i := range targets {
		t := &targets[i]
		if len(t.Command) == 0 {
			continue
		}
		anyLaunched = true
		t.Env = append(t.Env, f.Env...)
		t.ReadyTimeout = cmp.Or(f.ReadyTimeout, t.ReadyTimeout)
		if f.Stop != "" {
			t.Stop = shellCommand(f.Stop)
		}
	}
	if !anyLaunched && (len(f.Env) > 0 || f.Stop != "" || f.ReadyTimeout > 0) {
		return flagError("--env, --stop and --ready-timeout go with a command that launches the engine, after --")
	}
	return nil
}

// perTargetFlag is a flag that takes VALUE for every target, or NAME=VALUE for one.
type perTargetFlag struct {
	name   string
	values []string
	// field returns the field of a target that the flag sets.
	field func(*replay.Target) *string
}

// namedValue matches NAME=VALUE, but not a key that ends in base64's padding.
var namedValue = regexp.MustCompile(`(?s)^([\w.+-]+)=([^=].*)$`)

// apply sets the values for every target first, so that a value for one target wins wherever it stands.
func (f perTargetFlag) apply(targets []replay.Target, entries entryNames) error {
	for i := range targets {
		field := f.field(&targets[i])
		for _, value := range f.values {
			if !namedValue.MatchString(value) {
				*field = value
			}
		}
		*field = strings.TrimSpace(*field)
	}
	for _, value := range f.values {
		parts := namedValue.FindStringSubmatch(value)
		if parts == nil {
			continue
		}
		named, err := entries.find(targets, f.name, parts[1])
		if err != nil {
			return err
		}
		for _, t := range named {
			*f.field(t) = strings.TrimSpace(parts[2])
		}
	}
	return nil
}

// readTarget reads one entry of a plan file's list of targets. dir is the plan's folder.
func readTarget(entry setting, dir string) (*template, error) {
	t := &template{Target: replay.Target{Name: entry.key, URL: entry.text, Dir: dir}, entry: entry}
	for _, s := range entry.members {
		if err := t.set(s); err != nil {
			return nil, err
		}
	}
	if t.Name == "" || t.URL == "" {
		return nil, entry.errorf("a target needs a name and a url")
	}
	return t, nil
}

// set takes one setting of a target.
func (t *template) set(s setting) error {
	switch s.name {
	case "vary":
		return t.setVaried(s)
	case "from-env":
		return t.setFromEnv(s)
	case "fix":
		return t.setFix(s)
	case "header", "headers":
		return t.setHeaders(s)
	}
	words, err := s.words()
	if err != nil {
		return err
	}
	if err := setTargetField(&t.Target, s, words); err != nil {
		return s.errorf("%s: %v", s.key, err)
	}
	return nil
}

// setTargetField takes one setting of a target, along with its words.
func setTargetField(t *replay.Target, s setting, words []string) error {
	switch s.name {
	case "name":
		t.Name = s.text
	case "url":
		t.URL = strings.Join(words, ",")
	case "routing":
		t.Routing = s.text
	case "metrics-url", "metrics-urls":
		t.MetricsURLs = append(t.MetricsURLs, words...)
	case "session-header":
		t.SessionHeader = s.text
	case "model":
		t.Model = s.text
	case "engine":
		t.Engine = s.text
	case "nsys-session":
		t.NsysSession = s.text
	case "command":
		t.Command = lineOrWords(s.text, words)
	case "stop":
		t.Stop = lineOrWords(s.text, words)
	case "env":
		t.Env = words
	case "dir":
		t.Dir = pathFrom(t.Dir, s.text)
	case "ready-timeout":
		timeout, err := flagvalue.ParseDuration(s.text)
		if err != nil {
			return err
		}
		t.ReadyTimeout = timeout
	case "api-key-env":
		t.APIKey = os.Getenv(s.text)
		if t.APIKey == "" {
			// The message does not repeat the text, in case that is the key itself.
			return errors.New("no variable of that name is set")
		}
	case "api-key":
		return errors.New("a plan holds no keys; name a variable with api-key-env")
	default:
		return errors.New("a target has only name, url, model, engine, command, stop, env, dir, ready-timeout, " +
			"routing, metrics-url, header, session-header, vary, from-env, fix, nsys-session and api-key-env")
	}
	return nil
}

// lineOrWords returns a command that was written as a line for the shell, or else as a list of words.
func lineOrWords(line string, words []string) []string {
	if line != "" {
		return shellCommand(line)
	}
	return words
}
