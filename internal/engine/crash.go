package engine

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/reprise/reprise/internal/redact"
)

// cause is a reason for which an engine can crash.
type cause struct {
	// text starts with the words that matter most, since a table has room for few. advice may be empty.
	text, advice string
	// lacksMemory is set if the advice is the engine's own on needing less memory.
	lacksMemory bool
	// deadly is set if no engine serves on after it.
	deadly bool
	// vague is set if it says only how the process ended, so that any other cause is better.
	vague bool
}

var (
	portInUse = cause{
		text:   "its port is in use",
		advice: "Stop the process that listens on the port, or choose another port.",
		deadly: true,
	}
	outOfMemory = cause{text: "out of memory", lacksMemory: true}
	killed      = cause{
		text:   "killed by SIGKILL, which can mean that the host ran out of memory",
		advice: "Look for the OOM killer in dmesg, and check the container's memory limit.",
		deadly: true,
		vague:  true,
	}
	segmentationFault = cause{text: "segmentation fault", deadly: true, vague: true}
)

const moreHostMemory = "Free memory, or raise the container's limit."

// causeLine returns a line that shows a cause. $1 and so on in its text stand for the submatches.
func causeLine(keyword, pattern string, c cause) logLine {
	return newLogLine(keyword, pattern, func(l *Log, parts []string) {
		found := c
		found.text = fill(c.text, parts)
		l.fate.suspect(found)
	})
}

// commonCauses lists the lines of drivers, libraries and shells, which any engine's log can have. Of those that match
// a line, the first counts.
var commonCauses = []logLine{
	causeLine("out of memory", `(CUDA|HIP|XPU) out of memory\. Tried to allocate ([\d.]+ \w+)`,
		cause{text: "$1 out of memory while allocating $2", lacksMemory: true}),
	causeLine("out of memory", `(CUDA|HIP|ROCm|Cuda)\b(?: (?:runtime )?(?:[Ee]rror|failure).*)? '?out of memory`,
		cause{text: "$1 out of memory", lacksMemory: true}),
	causeLine("OutOf", `ErrorOutOf(?:Device)?Memory|OutOfMemoryError: `,
		cause{text: "out of memory on a GPU", lacksMemory: true}),
	causeLine("alloc", `std::bad_alloc|DefaultCPUAllocator: can't allocate memory`,
		cause{text: "out of memory on the host", advice: moreHostMemory}),
	causeLine("illegal ", `an illegal (memory access|instruction) was encountered`,
		cause{text: "illegal $1 on a GPU", deadly: true}),
	causeLine("Memory access fault", `Memory access fault by GPU`,
		cause{text: "illegal memory access on a GPU", deadly: true}),
	causeLine("no kernel image", `no kernel image is available for execution`,
		cause{text: "this build has no kernels for the GPU", advice: "Use a build for the GPU's compute capability."}),
	causeLine("driver", `Error.*(?:CUDA driver version is insufficient|NVIDIA driver on your system is too old)`,
		cause{text: "the GPU's driver is too old for this build",
			advice: "Update the driver, or use a build for an older CUDA version."}),
	causeLine("CUDA error: ", `CUDA error: (device-side assert|unspecified launch failure|uncorrectable ECC error|`+
		`misaligned address|CUBLAS_STATUS_[A-Z_]+)`, cause{text: "CUDA error: $1", deadly: true}),
	causeLine("HSA_STATUS", `aborting with error : (HSA_STATUS_[A-Z_]+)`,
		cause{text: "the GPU aborted a kernel with $1", deadly: true}),
	causeLine("Watchdog caught", `Watchdog caught collective operation timeout`,
		cause{text: "NCCL timeout: a rank did not join a collective", deadly: true}),
	causeLine("NCCL error", `NCCL error(?: in|:)`,
		cause{text: "NCCL error", advice: "Run the engine with NCCL_DEBUG=INFO, and check the size of /dev/shm."}),
	causeLine("ddress already in use", `(?:Errno \d+\]|bind:).*[Aa]ddress already in use`, portInUse),
	causeLine("No space left", `No space left on device`,
		cause{text: "a disk is full", advice: "Check the model cache and /dev/shm."}),
	causeLine("gated repo", `(?:Cannot|trying to) access (?:a )?gated repo`,
		cause{text: "the model's repository is gated", advice: "Accept its terms, and set HF_TOKEN."}),
	causeLine("unrecognized arguments", `error: unrecognized arguments: (-[\w.-]+)`,
		cause{text: "this version has no flag $1", deadly: true}),
	causeLine("egmentation ", `Segmentation fault|SIGSEGV: segmentation violation`, segmentationFault),
	causeLine("Segfault", `!!! Segfault encountered`, segmentationFault),
	causeLine("Illegal instruction", `Illegal instruction(?: +\(core dumped\)|$)`,
		cause{text: "illegal instruction: the build is for another CPU", deadly: true, vague: true}),
	causeLine("Abort", `Aborted +\(core dumped\)|terminated by signal SIGABRT`,
		cause{text: "the process aborted", deadly: true, vague: true}),
	causeLine("Killed", `^Killed$|: line \d+: +\d+ Killed\b`, killed),
	causeLine("oom", `Failed with result 'oom-kill'|Detected \d+ oom[-_]kill event`,
		cause{text: "out of memory on the host: the OOM killer ended the process", advice: moreHostMemory, deadly: true}),
	causeLine("code=dumped", `Main process exited, code=dumped, status=\d+/(\w+)`,
		cause{text: "the process ended with SIG$1", deadly: true, vague: true}),
}

// trouble is what one line shows of a crash, whatever the engine.
type trouble struct {
	cause cause
	// traceback is set if the line starts a traceback of Python, and chains if that replaces the one before.
	traceback, chains bool
	// exception and message are those of a line that ends a traceback.
	exception, message string
	// interrupt is set if the user stopped the engine, and mentionsMemory if anything ran out of memory.
	interrupt, mentionsMemory bool
}

var (
	exceptionLine = regexp.MustCompile(`(?:^|[\])]:? +)(?:\w+\.)*([A-Z]\w{0,40}(?:Error|Exception)|Exception)(?:: (.*))?$`)
	warningLevel  = regexp.MustCompile(`\bWARN(?:ING)?\b|Warning: |\[W\]`)
)

func findTrouble(line string) trouble {
	var scratch Log
	for _, form := range commonCauses {
		form.apply(&scratch, line)
	}
	t := trouble{
		cause:     scratch.fate.cause,
		traceback: strings.Contains(line, "Traceback (most recent call last)"),
		chains:    strings.Contains(line, "above exception"),
		interrupt: strings.HasSuffix(line, "KeyboardInterrupt") || strings.HasPrefix(line, "^C"),

		mentionsMemory: strings.Contains(line, "ut of memory"),
	}
	if strings.Contains(line, "Error") || strings.Contains(line, "Exception") {
		parts := exceptionLine.FindStringSubmatch(line)
		if parts != nil {
			t.exception = parts[1]
			t.message = parts[2]
		}
	}
	// Pydantic gives the reason for a ValidationError on the next line.
	_, reason, isReason := strings.Cut(line, "Value error, ")
	if isReason {
		t = trouble{cause: t.cause, chains: true, traceback: true, exception: "ValueError", message: reason}
	}
	if t != (trouble{}) && warningLevel.MatchString(line) {
		return trouble{}
	}
	return t
}

// fate follows one start of an engine to its end. An error alone is no crash, since engines survive many.
type fate struct {
	// started is set if the log has the start, ready once the engine could serve, and stopping once it was told to end.
	started, ready, stopping bool
	// fatal is set once the engine has said that it cannot go on, which it last did on fatalLine.
	fatal     bool
	fatalLine int
	// cause is the first that is known since the last sign of life, and exception the first error of any other kind.
	cause         cause
	exception     string
	exceptionLine int
	// memoryLine is the last line that says "out of memory" in any way, or 0.
	memoryLine int
	// inTraceback is set until a traceback has named its exception, and chained if that may replace the last.
	inTraceback, chained bool
	// earlier is the cause of the last crash of an earlier start, and servedSince is set if a later one got ready.
	earlier     cause
	servedSince bool
}

// next returns the fate of the start that follows on a line.
func (f *fate) next(line int) fate {
	if f.crashed(line) {
		return fate{started: true, earlier: f.likeliest()}
	}
	return fate{started: true, earlier: f.earlier, servedSince: f.servedSince || f.ready}
}

// suspect takes a cause, unless a better or an earlier one is known.
func (f *fate) suspect(c cause) {
	if f.stopping && !f.fatal {
		return
	}
	deadly := f.cause.deadly || c.deadly
	if f.cause.text == "" || f.cause.vague && !c.vague {
		f.cause = c
	}
	f.cause.deadly = deadly
}

func (f *fate) take(t trouble, line int) {
	if t.cause.text != "" {
		f.suspect(t.cause)
	}
	if t.mentionsMemory {
		f.memoryLine = line
	}
	f.stopping = f.stopping || t.interrupt
	f.inTraceback = f.inTraceback || t.traceback
	f.chained = f.chained || t.chains
	if t.exception == "" || !f.inTraceback || f.stopping && !f.fatal {
		return
	}
	// An engine's own word that it has died is not the cause of that.
	if (f.exception == "" || f.chained) && line != f.fatalLine {
		f.noteException(t.exception, t.message, line)
	}
	f.inTraceback = false
	f.chained = false
}

// noteException keeps an error. It quotes the message only before the engine is ready, since a later one
// could quote a request.
func (f *fate) noteException(name, message string, line int) {
	const maxMessageRunes = 200
	f.exceptionLine = line
	f.exception = fmt.Sprintf("%s on line %d of the log", name, line)
	if f.started && !f.ready && message != "" {
		message = redact.ShownError(new(redact.Secrets).Line(strings.ToValidUTF8(message, "")))
		f.exception = fmt.Sprintf("%s: %.*s", name, maxMessageRunes, message)
	}
}

// recover forgets the errors that the engine has outlived.
func (f *fate) recover() {
	if !f.fatal {
		f.cause = cause{}
		f.exception = ""
		f.memoryLine = 0
	}
}

// crashed reports whether a start whose log ends on a line has crashed.
func (f *fate) crashed(lastLine int) bool {
	// An exception that ends a process is followed only by warnings of what the process left behind.
	const maxLinesAfter = 10
	endsInException := f.exception != "" && lastLine-f.exceptionLine <= maxLinesAfter
	return f.fatal || f.cause.deadly || !f.ready && (f.cause.text != "" || endsInException)
}

// likeliest returns the best that is known of why the engine crashed. Its text is empty if nothing is.
func (f *fate) likeliest() cause {
	switch {
	case f.cause.text != "" && (!f.cause.vague || f.exception == ""):
		return f.cause
	case f.exception != "":
		return cause{text: f.exception}
	case f.memoryLine > 0:
		return outOfMemory
	case f.fatal:
		return cause{text: fmt.Sprintf("line %d of the log reports a fatal error, but names no cause", f.fatalLine)}
	default:
		return cause{}
	}
}

// serve marks a line that shows the engine ready or at work.
func (l *Log) serve() {
	l.fate.recover()
	l.fate.ready = l.fate.ready || !l.fate.fatal
}

// stop marks a line that shows the engine being told to end. What fails after that is no crash.
func (l *Log) stop() { l.fate.stopping = true }

// die marks a line on which the engine says that it cannot go on.
func (l *Log) die() {
	f := &l.fate
	// Some engines clean up between an error and their last word.
	if f.fatal || !f.stopping || f.cause.text != "" || f.exception != "" {
		f.fatal = true
		f.fatalLine = l.line
	}
}

// readStartupError reads a message that says why a model could not be loaded.
func readStartupError(l *Log, parts []string) {
	if l.fate.exception == "" {
		l.fate.noteException("error loading the model", parts[1], l.line)
	}
}

// concludeFate fills in the crash. One of an earlier start stands until the engine has been ready again.
func (l *Log) concludeFate() {
	f := &l.fate
	l.LastError = f.likeliest().text
	var crash cause
	switch {
	case f.crashed(l.line):
		crash = f.likeliest()
	case f.ready || f.servedSince:
		l.EarlierCrash = f.earlier.text
	default:
		crash = f.earlier
	}
	if crash.text == "" {
		// The other programs on ggml, such as its benchmarks, never say that they are ready.
		l.EndsEarly = f.started && !f.ready && !f.stopping && (!l.Engine.GGML || l.ggml.isServer)
		return
	}
	l.Setup.Crash = &crash.text
	l.LastError = crash.text
	l.CrashAdvice = crash.advice
	if crash.lacksMemory {
		l.CrashAdvice = cmp.Or(l.Engine, Unknown).lessMemory
	}
}

// CrashIn returns the cause of a crash by the last lines of the log, or nil if they show none that is known. It gives
// no cause that would point to a line, since their numbers are lost.
func CrashIn(tail []string) *string {
	r := newLogReader()
	_ = eachLine(strings.NewReader(strings.Join(tail, "\n")), r.readLine) // Reading a string cannot fail.
	f := r.best().fate
	found := f.cause.text
	if found == "" && f.memoryLine > 0 {
		found = outOfMemory.text
	}
	if found == "" {
		return nil
	}
	return &found
}
