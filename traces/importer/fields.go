package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/rawjson"
)

// role is what the generic reader takes a field for.
type role int

// The roles. Those from bodyRole on are read only in records that hold their prompt.
const (
	noRole role = iota
	timeRole
	// dayRole is the day that goes with a time of day.
	dayRole
	inputRole
	outputRole
	sessionRole
	modelRole
	cachedRole
	// cacheReadRole and cacheWriteRole are Anthropic's counts, which its input count leaves out.
	cacheReadRole
	cacheWriteRole
	reasoningRole
	totalRole
	usageRole
	limitRole
	hashesRole
	endRole
	durationRole
	ttftRole
	tpotRole
	queueRole
	delayRole
	statusRole
	successRole
	errorRole
	finishRole
	// simulatedRole, predictedRole and estimatedRole are marks that reprise leaves in its own exports.
	simulatedRole
	predictedRole
	estimatedRole
	replyRole

	bodyRole
	routeRole
	messagesRole
	systemRole
	promptRole
	roleCount
)

// meaning says how the fields of a role are found.
type meaning struct {
	// label is what messages call the role.
	label string
	// names has the plain names that it goes by, the surest first.
	names []string
	// timed is set if a name may end in a unit, and several if more than one field may have the role.
	timed, several bool
	// flag, unless empty, names the field.
	flag string
}

var meanings = [roleCount]meaning{
	timeRole: {label: "the time", timed: true, flag: "--time-column", names: []string{
		"timestamp", "time", "ts", "datetime", "createdat", "sentat", "starttime", "startedat", "arrivaltime",
		"arrivedat", "arrival", "requesttime", "offset",
	}},
	dayRole: {label: "the day", timed: true, names: []string{"date"}},
	inputRole: {label: "the input tokens", flag: "--input-column", names: []string{
		"inputtokens", "prompttokens", "contexttokens", "requesttokens", "inputlength", "inputlen", "promptlength",
		"promptlen", "numprefilltokens", "tokensin", "isl", "inputtoks", "numinputtokens", "numprompttokens",
	}},
	outputRole: {label: "the output tokens", flag: "--output-column", names: []string{
		"outputtokens", "completiontokens", "generatedtokens", "responsetokens", "outputlength", "outputlen",
		"numdecodetokens", "tokensout", "osl", "outputtoks", "numoutputtokens",
	}},
	sessionRole: {
		label: "the session",
		flag:  "--session-column",
		names: []string{"sessionid", "session", "conversationid"},
	},
	modelRole: {label: "the model", names: []string{"model", "modelname"}},
	cachedRole: {label: "the cached tokens", names: []string{
		"cachedtokens", "cachedinputtokens", "promptcachehittokens", "prompttokensdetailscachedtokens",
	}},
	cacheReadRole:  {label: "the cache reads", names: []string{"cachereadinputtokens", "cachereadtokens"}},
	cacheWriteRole: {label: "the cache writes", names: []string{"cachecreationinputtokens", "cachewritetokens"}},
	reasoningRole: {label: "the reasoning tokens", names: []string{
		"reasoningtokens", "completiontokensdetailsreasoningtokens",
	}},
	totalRole:  {label: "the total tokens", names: []string{"totaltokens"}},
	usageRole:  {label: "the token counts", names: []string{"usage", "usagemetadata"}},
	limitRole:  {label: "the reply's limit", names: []string{"maxcompletiontokens", "maxtokens", "maxoutputtokens"}},
	hashesRole: {label: "the prefix hashes", names: []string{"hashids"}},
	endRole:    {label: "the end", timed: true, names: []string{"endtime", "endedat", "finishedat", "completedat"}},
	durationRole: {label: "the end-to-end time", timed: true, names: []string{
		"e2e", "e2elatency", "latency", "duration", "elapsedtime", "elapsed", "responsetime", "totaltime",
	}},
	ttftRole:  {label: "the TTFT", timed: true, names: []string{"ttft", "timetofirsttoken"}},
	tpotRole:  {label: "the TPOT", timed: true, names: []string{"tpot"}},
	queueRole: {label: "the time in the queue", timed: true, names: []string{"queuetime", "queue"}},
	delayRole: {label: "the think time", timed: true, names: []string{"thinktime", "think", "delay"}},
	statusRole: {label: "the status", several: true, names: []string{
		"statuscode", "httpstatus", "httpstatuscode", "httpcode", "responsecode", "responsestatus", "outcome", "status",
	}},
	successRole: {
		label:   "whether it succeeded",
		several: true,
		names:   []string{"success", "succeeded", "issuccess", "ok"},
	},
	errorRole: {label: "its error", several: true, names: []string{
		"error", "errormessage", "errormsg", "errortype", "errorcode", "exception", "iserror", "failed",
	}},
	finishRole:    {label: "the finish reason", names: []string{"finishreason", "stopreason"}},
	simulatedRole: {label: "whether it was simulated", names: []string{"simulated"}},
	predictedRole: {label: "whether it was predicted", names: []string{"predicted"}},
	estimatedRole: {label: "whether its counts are estimates", names: []string{"estimated"}},
	replyRole:     {label: "the reply", names: []string{"output", "response", "responsebody", "completion", "answer"}},

	bodyRole:     {label: "the request", names: []string{"body", "request", "requestbody", "payload", "params"}},
	routeRole:    {label: "the route", names: []string{"url", "path", "endpoint"}},
	messagesRole: {label: "the messages", names: []string{"messages"}},
	systemRole:   {label: "the system prompt", names: []string{"system", "systemprompt", "instructions"}},
	// The parts of a prompt are joined in this order.
	promptRole: {label: "the prompt", several: true, flag: "--prompt-column", names: []string{
		"instruction", "context", "prompt", "input", "inputs", "textinput", "text", "question",
	}},
}

// preset is what a format tells the generic reader. The zero value is for a file of no format.
type preset struct {
	// roles has the roles of the format's own fields, by their plain names. With noRole, one is of no use.
	roles map[string]role
	// timestampUnit is that of a relative time in a field named timestamp.
	timestampUnit time.Duration
	// units has the units of its lengths of time, for those whose names give none.
	units map[role]time.Duration
	// blockSize is the tokens that a hash id stands for, or 0 for Mooncake's.
	blockSize int64
	// conversation, unless nil, says that a record's messages are a whole conversation, and reads them.
	conversation func(f *file, list rawjson.Value) ([]rawjson.Value, error)
	// adjust, unless nil, is the last to see each row.
	adjust func(row *draft) error
}

// field is a column of a table, or a key of JSON records. That of a nested key is its path, with dots between.
type field struct {
	name, plain string
	role        role
	// unit is that of a time, or 0 if its name gives none.
	unit time.Duration
	// settled is set if the user or the format has said what the field is.
	settled bool
	// suspicion is what its name suggests, should it be left without a role.
	suspicion suspicion
	// isKnownSetting is set if its name is that of a request's setting, and isSetting once it has been sent as one.
	isKnownSetting, isSetting bool
}

// fieldSet has the fields of a file and their roles.
type fieldSet struct {
	fields []field
	// at has the first field of each role, or -1, and all has every one in the order of the role's names.
	at  [roleCount]int
	all [roleCount][]int
	// chosen has the names that options give for each role. Those of noRole are to be ignored.
	chosen [roleCount][]string
	preset preset
	// doubt is set if two fields could be the one that is needed.
	doubt error
}

// newFieldSet finds the roles of some fields by their names alone.
func (f *file) newFieldSet(names []string, p preset) *fieldSet {
	s := &fieldSet{preset: p}
	for r := range roleCount {
		s.at[r] = -1
	}
	for r, name := range map[role]string{
		timeRole: f.TimeColumn, inputRole: f.InputColumn, outputRole: f.OutputColumn, sessionRole: f.SessionColumn,
	} {
		if name != "" {
			s.chosen[r] = []string{name}
		}
	}
	isComma := func(r rune) bool { return r == ',' }
	s.chosen[promptRole] = strings.FieldsFunc(f.PromptColumn, isComma)
	s.chosen[noRole] = strings.FieldsFunc(f.IgnoreColumn, isComma)
	s.addFields(names)
	if !s.has(timeRole) && s.has(dayRole) && f.TimeColumn == "" {
		s.assign(s.at[dayRole], timeRole)
	}
	return s
}

func (s *fieldSet) has(r role) bool { return s.at[r] >= 0 }

// namesPrompt reports whether some field's name is that of a prompt.
func (s *fieldSet) namesPrompt() bool {
	return s.has(bodyRole) || s.has(messagesRole) || s.has(promptRole)
}

// named returns the field with a plain name, or -1.
func (s *fieldSet) named(plain string) int {
	return slices.IndexFunc(s.fields, func(f field) bool { return f.plain == plain })
}

// addFields adds fields, and gives them the roles that are still free.
func (s *fieldSet) addFields(names []string) {
	start := len(s.fields)
	for _, name := range names {
		s.fields = append(s.fields, field{
			name:           name,
			plain:          plainName(name),
			suspicion:      suspicionOf(name),
			isKnownSetting: slices.Contains(settingNames, name),
		})
	}
	for r := range roleCount {
		for _, name := range s.chosen[r] {
			s.assignChosen(start, name, r)
		}
	}
	for i := start; i < len(s.fields); i++ {
		r, isPreset := s.preset.roles[s.fields[i].plain]
		if isPreset && !s.fields[i].settled {
			s.fields[i].settled = true
			if len(s.chosen[r]) == 0 {
				s.assign(i, r)
			}
		}
	}
	for r := range roleCount {
		if len(s.chosen[r]) == 0 {
			s.assignUsual(start, r)
		}
	}
}

// assignChosen gives a role to the field that an option names, if it is among those from start on.
func (s *fieldSet) assignChosen(start int, name string, r role) {
	i := slices.IndexFunc(s.fields[start:], func(f field) bool { return f.name == name })
	if plain := plainName(name); i < 0 && plain != "" {
		i = slices.IndexFunc(s.fields[start:], func(f field) bool { return f.plain == plain })
	}
	if i >= 0 {
		s.assign(start+i, r)
		s.fields[start+i].settled = true
	}
}

// assignUsual gives a role to the fields from start on that have its usual names.
func (s *fieldSet) assignUsual(start int, r role) {
	m := &meanings[r]
	for _, usual := range m.names {
		for i := start; i < len(s.fields); i++ {
			f := &s.fields[i]
			if f.settled || f.role != noRole || !m.matches(f.plain, usual) {
				continue
			}
			switch {
			case !s.has(r) || m.several:
				s.assign(i, r)
			case r == timeRole || r == inputRole || r == outputRole:
				s.doubt = fmt.Errorf("the columns %s and %s could be the same thing; choose with %s",
					quoted(s.fields[s.at[r]].name), quoted(f.name), m.flag)
			}
		}
	}
}

// matches reports whether a plain name is one of the role's usual names. That of a time may add a unit, and that of a
// count may come from a usage object that was flattened.
func (m *meaning) matches(plain, usual string) bool {
	if !m.timed {
		return plain == usual || strings.TrimPrefix(plain, "usage") == usual
	}
	rest, isPrefix := strings.CutPrefix(plain, usual)
	return isPrefix && (rest == "" || rest == "utc" || unitWords[rest] != 0)
}

// assign changes the role of a field.
func (s *fieldSet) assign(i int, r role) {
	f := &s.fields[i]
	if old := f.role; old != noRole {
		s.all[old] = slices.DeleteFunc(s.all[old], func(at int) bool { return at == i })
		s.at[old] = -1
		if len(s.all[old]) > 0 {
			s.at[old] = s.all[old][0]
		}
	}
	f.role = r
	if r == noRole {
		return
	}
	s.all[r] = append(s.all[r], i)
	s.at[r] = s.all[r][0]
	f.unit = cmp.Or(unitInName(f.name), meanings[r].unitOf(f.plain))
}

// unitOf returns the unit at the end of a plain name such as "latencyms", or 0. A last s alone may be a plural.
func (m *meaning) unitOf(plain string) time.Duration {
	for _, usual := range m.names {
		if rest, isPrefix := strings.CutPrefix(plain, usual); isPrefix && rest != "s" && unitWords[rest] != 0 {
			return unitWords[rest]
		}
	}
	return 0
}
