package importer

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/traces"
)

// clientClosed is the status that proxies log when the client has left.
const clientClosed = 499

var (
	statusCode = regexp.MustCompile(`^(?i:http )?([1-5]\d\d)\b`)
	// These match the whole of a status, once it is a plain name.
	successStatus = regexp.MustCompile(
		`^(status(code)?)?(ok|success(ful)?|succeeded|completed?|done|finished|stop|length|` +
			`(no|without|zero)errors?|errorfree)$`,
	)
	cancelledStatus = regexp.MustCompile(`^(client|user)?(cancell?ed|cancel|closed|disconnect(ed)?)(by(client|user))?$`)
	// failureWords make a status a failure, unless negations has one of its words too.
	failureWords = strings.Fields(`error err errored exception fail failed failure timeout timed limit limited ratelimit
		ratelimited throttled exceeded overload overloaded refused rejected denied invalid unavailable unauthorized
		forbidden aborted`)
	negations = []string{"no", "not", "non", "without", "ok", "success", "recovered", "length", "token"}
)

// readStatus reads an HTTP status or a word. code is 0 for a word.
func readStatus(status string) (outcome traces.Outcome, code int, known bool) {
	if match := statusCode.FindStringSubmatch(status); match != nil {
		code, _ = strconv.Atoi(match[1]) // It is three digits.
		return outcomeOfCode(code), code, true
	}
	if len(status) > longText {
		return "", 0, false
	}
	plain := plainName(status)
	words := wordsOf(status)
	hasWordOf := func(list []string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(list, word) })
	}
	switch {
	case successStatus.MatchString(plain):
		return traces.OK, 0, true
	case cancelledStatus.MatchString(plain):
		return traces.Cancelled, 0, true
	case hasWordOf(failureWords) && !hasWordOf(negations):
		return traces.Failed, 0, true
	default:
		return "", 0, false
	}
}

func outcomeOfCode(code int) traces.Outcome {
	switch {
	case code/100 == 2:
		return traces.OK
	case code == clientClosed:
		return traces.Cancelled
	default:
		return traces.Failed
	}
}

// setOutcome gives a reply an outcome and, unless that is 0, an HTTP status. Where a log says it in several ways, one
// failure outweighs any success. The log's own words are not kept, since they may quote a key.
func setOutcome(reply *traces.Reply, outcome traces.Outcome, code int) {
	if code != 0 {
		reply.Status = code
	}
	if reply.Outcome == "" || reply.Outcome == traces.OK || outcome == traces.Cancelled {
		reply.Outcome = outcome
	}
	switch {
	case reply.Outcome != traces.Failed:
		reply.ErrorKind = ""
		reply.Error = ""
	case reply.Status != 0 && reply.Status/100 != 2:
		reply.ErrorKind = traces.ErrorHTTPStatus
		reply.Error = "HTTP " + strconv.Itoa(reply.Status)
	default:
		reply.ErrorKind = traces.ErrorEngine
	}
}

// setFailed marks a reply as failed. status is what the log gives as its code, which may be no HTTP status.
func setFailed(reply *traces.Reply, status string) {
	_, code, _ := readStatus(status)
	setOutcome(reply, traces.Failed, code)
}

func saysYes(text string) bool {
	return slices.Contains([]string{"true", "t", "yes", "y", "1", "1.0"}, strings.ToLower(text))
}

// saysNo reports whether a value denies what its field's name says, as "0" and "no error" do for an error.
func saysNo(text string) bool {
	outcome, _, _ := readStatus(text)
	return outcome == traces.OK || slices.Contains([]string{"false", "f", "no", "n", "0", "0.0"}, strings.ToLower(text))
}

func isBoolean(text string) bool { return saysYes(text) || saysNo(text) }

// errorCode matches the status in the messages of HTTP clients, such as "HTTP Error 500" and "error '429 Too Many".
var errorCode = regexp.MustCompile(`(?i)(?:error|status|code)[ :='"\\]+([45]\d\d)\b`)

// statusOfPhrase returns the HTTP status that an error's text names, by its number or its phrase. It is empty if none.
func statusOfPhrase(text string) string {
	text = text[:min(len(text), longText)]
	for code := http.StatusBadRequest; code <= http.StatusNetworkAuthenticationRequired; code++ {
		if phrase := http.StatusText(code); phrase != "" && strings.HasPrefix(text, phrase) {
			return strconv.Itoa(code)
		}
	}
	if match := errorCode.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}
