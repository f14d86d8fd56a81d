package engine

import (
	"cmp"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/traces"
)

// Log is what an engine's log says of the last model that it loaded. It keeps no text that could quote a request.
// A count that the log does not give is 0.
type Log struct {
	// Engine is the engine whose lines the log has, or nil if no line was understood.
	Engine *Kind
	// Setup is what the log shows of how that engine was set up.
	Setup traces.Setup
	// Slowdowns lists what the log shows to cost speed, each kind once.
	Slowdowns []Slowdown
	// Weights says where the model's weights are.
	Weights Weights
	// LastError is the likeliest cause of a crash, for a reader who knows that there was one. It may be empty.
	LastError string
	// CrashAdvice says what to try against the crash in Setup. It may be empty.
	CrashAdvice string
	// EarlierCrash is the cause of the last crash after which the engine became ready again, or empty.
	EarlierCrash string
	// EndsEarly is set if the log has a server's start, and ends without a crash before that server was ready.
	EndsEarly bool

	// PrefillSplits and DecodeSplits count the splits of the graphs that were reserved.
	PrefillSplits, DecodeSplits int
	// CPUOps holds the most of each operation that one graph ran on the CPU, apart from the lookup of its
	// input tokens. It is nil unless the graph's nodes were logged.
	CPUOps map[string]int
	// Offloaded counts those of the model's Layers that are on a GPU. The last layer is the output layer.
	Offloaded, Layers int
	// Devices lists the GPUs in the order of their layers.
	Devices []*Device

	// Deployments holds what the log shows of each engine's version and settings.
	Deployments map[*Kind]Deployment

	// line is the number of the line that is being read, and understood counts the lines that were the engine's.
	line, understood int
	fate             fate
	ggml             ggmlState
	vllm             vllmState
	tensorRT         tensorRTState
	tgi              tgiState
}

// Slowdown is something in a log that costs speed, by an amount that the log does not show.
type Slowdown struct {
	// ID names its kind, such as "eager_mode".
	ID string
	// Text says what is slow, and Advice what to try.
	Text, Advice string
	// Line is the number of the first line that shows it.
	Line int
}

// Weights is the bytes of a model's weights on each side. For an engine with a process for each GPU, they are those
// of one process.
type Weights struct {
	OnCPU, OnGPU float64
	// Displaced is set if there is a GPU, and the CPU holds more than the embeddings that ggml always leaves there.
	Displaced bool
	// Advice says how to move such weights to the GPUs.
	Advice string
}

// Device is one GPU's share of the model.
type Device struct {
	Name string
	// Layers is known only from a verbose log.
	Layers int
	// LayerBytes is the size of its weights and KV cache, and OtherBytes that of its compute buffer.
	LayerBytes, OtherBytes float64
}

// logLine is one kind of line in an engine's log.
type logLine struct {
	// keyword is in every such line. Looking for it first spares most lines the pattern.
	keyword string
	pattern *regexp.Regexp
	// read takes the pattern's submatches into the log.
	read func(l *Log, parts []string)
	// applies, unless nil, reports whether the line can come at this point of the log.
	applies func(*Log) bool
}

// apply takes a text into the log if it is such a line, and reports whether it was.
func (line logLine) apply(l *Log, text string) bool {
	if !strings.Contains(text, line.keyword) || line.applies != nil && !line.applies(l) {
		return false
	}
	parts := line.pattern.FindStringSubmatch(text)
	if parts != nil {
		line.read(l, parts)
	}
	return parts != nil
}

// onlyIf returns the line with a condition on where it can come.
func (line logLine) onlyIf(applies func(*Log) bool) logLine {
	line.applies = applies
	return line
}

func newLogLine(keyword, pattern string, read func(l *Log, parts []string)) logLine {
	return logLine{keyword: keyword, pattern: regexp.MustCompile(pattern), read: read}
}

// setupLine returns a line whose first submatch is a setting, which replaces what earlier lines said of it.
func setupLine(keyword, pattern string, as func(string) traces.Setup) logLine {
	return newLogLine(keyword, pattern, func(l *Log, parts []string) { l.update(as(parts[1])) })
}

// markLine returns a line that says by itself what has happened.
func markLine(keyword, pattern string, happen func(*Log)) logLine {
	return newLogLine(keyword, pattern, func(l *Log, _ []string) { happen(l) })
}

// ownLine returns a line that only shows whose log it is.
func ownLine(keyword, pattern string) logLine {
	return markLine(keyword, pattern, func(*Log) {})
}

// slowLine returns a line that shows a slowdown. $1 and so on in text stand for the submatches.
func slowLine(id, keyword, pattern, text, advice string) logLine {
	return newLogLine(keyword, pattern, func(l *Log, parts []string) { l.addSlowdown(id, fill(text, parts), advice) })
}

// fill replaces $1 and so on in a text by the submatches.
func fill(text string, parts []string) string {
	const maxPartBytes = 60
	for i, part := range parts[1:] {
		text = strings.ReplaceAll(text, "$"+strconv.Itoa(i+1), part[:min(len(part), maxPartBytes)])
	}
	return text
}

// update takes settings that replace those of earlier lines.
func (l *Log) update(s traces.Setup) { l.Setup = s.Or(l.Setup) }

// assume takes settings that count only where no earlier line gave them.
func (l *Log) assume(s traces.Setup) { l.Setup = l.Setup.Or(s) }

func (l *Log) addSlowdown(id, text, advice string) {
	if !slices.ContainsFunc(l.Slowdowns, func(s Slowdown) bool { return s.ID == id }) {
		l.Slowdowns = append(l.Slowdowns, Slowdown{ID: id, Text: text, Advice: advice, Line: l.line})
	}
}

// restart forgets all but the crashes of earlier starts.
func (l *Log) restart() {
	*l = Log{
		Engine:     l.Engine,
		line:       l.line,
		understood: l.understood,
		fate:       l.fate.next(l.line),
		ggml:       ggmlState{machine: l.ggml.machine},
	}
}

// begin marks a line that is early in a start, though not always its first.
func (l *Log) begin() {
	if l.fate.ready || l.fate.fatal {
		l.restart()
	}
	l.fate.started = true
}

// UnknownLog says what a log of no known engine lacks.
const UnknownLog = "no line that reprise recognises from vLLM, SGLang, TensorRT-LLM, TGI, llama.cpp or Ollama; " +
	"give the engine's own output, including its start-up"

// HasLogReader reports whether [ReadLog] understands any line of the engine's log.
func (k *Kind) HasLogReader() bool {
	return len(k.logLines) > 0
}

// ReadLog reads an engine's log in UTF-8 or, with a byte order mark, UTF-16. It reads the log as each engine's, and
// returns the reading that understood the most lines, since engines also write the lines of those that they build on.
func ReadLog(file io.Reader) (*Log, error) {
	r := newLogReader()
	if err := eachLine(file, r.readLine); err != nil {
		return nil, err
	}
	return r.best(), nil
}

// logReader reads one log in every way at once.
type logReader struct {
	// readings holds one for a log of no known engine, and then one for each engine.
	readings    []*Log
	deployments map[*Kind]Deployment
}

func newLogReader() *logReader {
	r := &logReader{readings: []*Log{{}}, deployments: map[*Kind]Deployment{}}
	for _, kind := range Kinds {
		if kind.HasLogReader() {
			r.readings = append(r.readings, &Log{Engine: kind})
		}
	}
	return r
}

func (r *logReader) readLine(line string, number int) {
	r.readSettings(line)
	trouble := findTrouble(line)
	for _, l := range r.readings {
		l.line = number
		if l.Engine != nil {
			l.readOwnLine(line)
		}
		l.fate.take(trouble, number)
	}
}

// readOwnLine reads a line as one of the log's engine.
func (l *Log) readOwnLine(line string) {
	understood := false
	for _, form := range l.Engine.logLines {
		if form.apply(l, line) {
			understood = true
		}
	}
	if understood {
		l.understood++
	}
}

// best completes and returns the first of the readings that understood the most.
func (r *logReader) best() *Log {
	l := slices.MaxFunc(r.readings, func(a, b *Log) int { return cmp.Compare(a.understood, b.understood) })
	l.Deployments = r.deployments
	if l.Engine != nil && l.Engine.finishLog != nil {
		l.Engine.finishLog(l)
	}
	if w := l.Weights; w.OnCPU+w.OnGPU > 0 {
		l.Setup.CPUWeightShare = new(w.OnCPU / (w.OnCPU + w.OnGPU))
	}
	l.concludeFate()
	return l
}

// settingWords lists words of which every line with a version or a setting has one. Looking for them first spares
// most lines the patterns.
var settingWords = []string{"version", "build", "engine (v", "enforce_eager", "scheduling", "disable_"}

// readSettings keeps what a line shows of any engine's version and settings.
func (r *logReader) readSettings(line string) {
	if !containsAny(line, settingWords) {
		return
	}
	for _, kind := range Kinds {
		d := r.deployments[kind]
		if kind.logVersion != nil {
			if parts := kind.logVersion.FindStringSubmatch(line); parts != nil {
				d.Version = parts[1]
			}
		}
		if kind.logSettings != nil {
			d.Evidence = append(d.Evidence, kind.logSettings.FindAllString(line, -1)...)
			d.Evidence = slices.Compact(slices.Sorted(slices.Values(d.Evidence)))
		}
		if d.Version != "" || len(d.Evidence) > 0 {
			r.deployments[kind] = d
		}
	}
}

// device returns the GPU of a name, and adds it if it is new. Past a limit it returns one that is not kept.
func (l *Log) device(name string) *Device {
	const maxDevices = 256
	for _, device := range l.Devices {
		if device.Name == name {
			return device
		}
	}
	device := &Device{Name: name}
	if len(l.Devices) < maxDevices {
		l.Devices = append(l.Devices, device)
	}
	return device
}

// PartlyOffloaded reports whether some layers run on the CPU. It is false for a nil log.
func (l *Log) PartlyOffloaded() bool {
	return l != nil && l.Offloaded < l.Layers
}

// number reads a number in a log line. A part that the line lacks counts as 0.
func number(digits string) int {
	n, _ := strconv.ParseInt(digits, 10, 32)
	return int(n)
}
