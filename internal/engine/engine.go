// Package engine holds all that is particular to each inference engine: its routes and quirks, its metric
// names, its step labels, its log lines, its settings and its advice.
//
// Each engine has one file, which registers a [Kind]. Other packages ask a Kind what it does, not what it is called.
package engine

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/traces"
)

// Kind describes one engine. A zero field means that the engine lacks the thing, or that it is not known.
// Quirks vary with an engine's version, so a replay checks those that it can before it relies on them.
type Kind struct {
	// Name is what --engine takes, and what runs and reports call the engine.
	Name string
	// order is the engine's place in [Kinds].
	order int

	// server is the engine's Server header.
	server string
	// owner is the engine's "owned_by" in /v1/models.
	owner string
	// Marker is a fact that no other engine serves.
	Marker Fact
	// marks, unless nil, reports whether a reply has a mark that no other engine leaves.
	marks func(*traces.Row) bool
	// Wraps is set if the engine stands in front of another, so that its Marker is tried first.
	Wraps bool

	// Ready is a route that answers 200 once the model is loaded, and makes the engine do no work.
	Ready string
	// Version, Context and Quantization each list places to look. The first that the engine has counts.
	Version, Context, Quantization []Fact

	// Routes lists the APIs that the engine serves beside OpenAI's chat, completions and embeddings.
	Routes []traces.Dialect
	// Pins lists the APIs on which ignore_eos holds a reply to its length.
	Pins []traces.Dialect
	// PlainResponsesOnly is set if its Responses API cannot take encrypted reasoning, or every kind of tool.
	PlainResponsesOnly bool
	// MinTokens is set if chat and completions take min_tokens, for a reply that ignore_eos alone does not hold.
	MinTokens bool
	// Sampling is what a replay sends so that the engine samples as every other does.
	Sampling Sampling
	// FixedSampling lists the routes on which a request cannot turn off all of those.
	FixedSampling []traces.Dialect

	// Hosted is set for an API that bills by the token, and samples by OpenAI's defaults unless it is told otherwise.
	Hosted bool
	// RequiredLimit, unless 0, is the limit for a reply that has none, since the engine wants one.
	RequiredLimit int64
	// LimitExceedsThinking is set if the limit of a reply must be above its budget for thinking.
	LimitExceedsThinking bool

	// Model, unless empty, is the only name that means the loaded model.
	Model string
	// Accepts, unless nil, lists the only fields of chat and completions that the engine does not refuse.
	Accepts []string
	// RefusesFullTopP is set if top_p must be below 1.
	RefusesFullTopP bool
	// StreamOptions, unless empty, replaces OpenAI's way to ask for usage once, at the end of a stream.
	StreamOptions string
	// Truncates is set if the engine cuts a prompt that is too long, and answers 200.
	Truncates bool
	// ReportsZeroCached is set if the engine reports 0 cached tokens although it does not count them.
	ReportsZeroCached bool
	// MatchesAnyPrefix is set if its cache goes token by token, so that even the chat template's first tokens hit.
	MatchesAnyPrefix bool
	// HasSlots is set if only a count of slots keeps requests waiting, and never a lack of room in the KV cache.
	HasSlots bool
	// PrefillsAlone is set if, by default, a step that prefills decodes nothing.
	PrefillsAlone bool
	// FailsWhenKVIsFull is set if it gives up all of its running requests when they fill the KV cache.
	FailsWhenKVIsFull bool
	// ClosesAfterStream is set if the engine advertises keep-alive, yet closes the connection after a stream.
	ClosesAfterStream bool

	// SaltField is a request field that keeps requests with different values from sharing any cache.
	SaltField string
	// CacheSwitch is a request field that, set to false, keeps a request from using the cache.
	CacheSwitch string

	Tokenizer Tokenizer
	Metrics   Metrics
	Profiler  Profiler
	Settings  Settings
	Serving   Serving
	Signature Signature
	// Starts matches the word of a command after which the engine's own arguments begin, followed by a space and the
	// next word. That is its program, its Python module or its image.
	Starts *regexp.Regexp

	// GGML is set if the engine runs models with ggml's scheduler, which splits a pass between the CPU
	// and the GPUs, and waits for every copy.
	GGML bool
	// setupByRoutes and setupByLaunch, unless nil, are behind [Kind.SetupByRoutes] and [Kind.SetupByLaunch].
	setupByRoutes func(ask func(Setting) string) traces.Setup
	setupByLaunch func(Words) traces.Setup
	// lessMemory says how to make the engine need less of a GPU's memory.
	lessMemory string
	// finishLog, unless nil, works out what takes several lines of the log to know.
	finishLog func(*Log)
	// logLines lists the lines of the engine's log that [ReadLog] understands.
	logLines []logLine
	// logVersion matches the line of its log that gives its version, as the first submatch.
	logVersion *regexp.Regexp
	// logSettings matches the parts of its log that show the settings on which its advice depends.
	logSettings *regexp.Regexp
	// overlapOn matches evidence that it prepares each step while the one before runs.
	overlapOn *regexp.Regexp
	// Advice replaces the general advice of some findings with the engine's own settings.
	Advice map[FindingID]Adviser
	// onlySlots, unless empty, lists the names of the setting which, at 0, leaves no cache but the slots.
	onlySlots string
	// remedies holds the changes that [Kind.Changes] returns.
	remedies map[FindingID]Remedy
}

// Fact is a value in the JSON that a route returns.
type Fact struct {
	Route string
	// Path is in gjson's syntax. MODEL in it stands for the model's name as a JSON string.
	Path string
}

// Tokenizer is a route that takes text in Field, and returns its length in tokens at Path.
type Tokenizer struct{ Route, Field, Path string }

// Metrics names an engine's Prometheus series, without any _total. Of each list, the first that the
// engine has counts.
type Metrics struct {
	Routes                                                []string
	Queued, Running, InFlight, KVUse                      []string
	PrefixHits, PrefixQueries, PrefixHitRate, Preemptions []string
	// Drafts, DraftTokens and AcceptedTokens are counters of speculation, and the other two its gauges.
	Drafts, DraftTokens, AcceptedTokens []string
	AcceptanceRate, AcceptanceLength    []string

	// RankLabels lists the labels that tell apart the ranks of one replica, each of which shows the same requests.
	RankLabels []string
	// PartLabel, unless empty, is a label that divides a gauge into parts, and is empty on their total.
	PartLabel string
	// RouterMarks lists texts that only the page of a router has, which stops serving while that page is read.
	RouterMarks []string
}

// Profiler is what an engine needs in order to be recorded under nsys.
type Profiler struct {
	// Start and Stop are the routes that bound a CUDA profiler range, and Body is posted to Start.
	Start, Body, Stop string
	// Returns is set if Stop answers with the profile.
	Returns bool
	// Env holds NAME=VALUE pairs to add to the engine's environment.
	Env []string
	// Flags make the engine label its steps from Start on. They are added to a command line that matches
	// Command, if the engine's version matches Versions.
	Flags             []string
	Command, Versions *regexp.Regexp
	// OwnFlag is in a command line whose user has set up the profiler. Such a line gets no Flags.
	OwnFlag string
	// Package names a Python package that the engine needs for its labels, and does not install itself.
	Package string
	// ForLabels tells the user how to get the labels of steps into a profile by nsys. It is empty for an engine that
	// has none.
	ForLabels string
}

// RoutesNeedFlags reports whether the engine has its routes only if it was started with Flags. Any others answer
// whether or not a profiler listens.
func (p *Profiler) RoutesNeedFlags() bool { return len(p.Flags) > 0 }

// Settings names what an engine must be started with to do each thing.
type Settings struct {
	CachedTokens, LongerContext, Metrics, Tools string
	// LayerSplit is the text that comes before a list of each pipeline stage's layers, such as "16,16".
	LayerSplit string
}

// Kinds lists every engine, in the order in which messages name them and a replay probes their markers.
var Kinds []*Kind

// Unknown stands for the engine of a profile that shows none. It is not among [Kinds], and has no name.
var Unknown = &Kind{}

// register adds an engine to [Kinds], and returns it.
func register(kind *Kind) *Kind {
	Kinds = append(Kinds, kind)
	slices.SortStableFunc(Kinds, func(a, b *Kind) int { return cmp.Compare(a.order, b.order) })
	return kind
}

// Identify recognises an engine by its reply to /v1/models. It returns [Generic] if the reply reveals none.
func Identify(header http.Header, owner string) *Kind {
	server := header.Get("Server")
	for _, kind := range Kinds {
		if kind.server != "" && kind.server == server || kind.owner != "" && kind.owner == owner {
			return kind
		}
	}
	return Generic
}

var punctuation = strings.NewReplacer(".", "", "-", "", "_", "", " ", "")

// Named finds an engine however its name is capitalized or punctuated. It returns nil if there is none.
func Named(name string) *Kind {
	for _, kind := range Kinds {
		if strings.EqualFold(punctuation.Replace(kind.Name), punctuation.Replace(name)) {
			return kind
		}
	}
	return nil
}

// Names lists the engines' names, for a message.
func Names() string {
	var names []string
	for _, kind := range Kinds {
		names = append(names, kind.Name)
	}
	return strings.Join(names, ", ")
}

// CachesOnlyInSlots reports whether a deployment is known to forget a prompt once another takes its slot.
func (k *Kind) CachesOnlyInSlots(d Deployment) bool {
	return k.onlySlots != "" && d.change(k.onlySlots).Current == "0"
}

// Serves reports whether the engine is expected to have a dialect's route.
func (k *Kind) Serves(dialect traces.Dialect) bool {
	universal := dialect == chat || dialect == completions || dialect == traces.OpenAIEmbeddings
	return universal || slices.Contains(k.Routes, dialect)
}
