// Package kernels says what a GPU kernel does, from its name.
package kernels

import (
	_ "embed"
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// The categories that other packages treat apart.
const (
	Comm    = "comm"
	Unknown = "unknown"
)

// maxNameBytes is more than any rule needs to see.
const maxNameBytes = 16 << 10

//go:embed rules.txt
var rulesText string

type rule struct {
	category string
	name     *regexp.Regexp
}

var rules = parseRules(rulesText)

func parseRules(text string) (parsed []rule) {
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 0 && fields[0] != "#" {
			parsed = append(parsed, rule{fields[0], regexp.MustCompile(fields[1])})
		}
	}
	return parsed
}

var (
	// A wrapper's own name says nothing; what it runs is in its template arguments.
	wrapper = regexp.MustCompile(`(^|::)(Kernel\d?|kernel|device_kernel|kentry|run_global|reduce_kernel|\w*elementwise_kernel\w*|multi_tensor_apply_kernel)$`)
	wrapped = regexp.MustCompile(`\b(cutlass_\w+|Flash\w+|Gemm\w+|\w*Functor\w*|\w+_functor\w*|\w+Ops|\w+_kernel_cuda|\w+_kernel_impl|\w+_kernel|\w+Fwd)\b`)

	anonymous = strings.NewReplacer("<unnamed>::", "", "(anonymous namespace)::", "")
)

// Describe returns a kernel's category, and a name that is short enough for a table.
func Describe(name string) (category, short string) {
	name = anonymous.Replace(demangle.Filter(name[:min(len(name), maxNameBytes)], demangle.MaxLength(14)))
	function := functionName(name)
	short, subject := function[strings.LastIndex(function, ":")+1:], function
	if wrapper.MatchString(function) {
		_, arguments, _ := strings.Cut(name, function)
		subject += arguments
		for _, inner := range wrapped.FindAllString(arguments, -1) {
			if !strings.HasPrefix(inner, "gpu_") { // PyTorch's own plumbing
				short += "<" + inner + ">"
				break
			}
		}
	}
	if short == "" {
		short = name
	}
	subject = strings.ToLower(subject)
	for _, rule := range rules {
		if rule.name.MatchString(subject) {
			return rule.category, short
		}
	}
	return Unknown, short
}

// functionName drops the return type, template arguments and parameters, even
// from a name that was cut short.
func functionName(name string) string {
	var outside strings.Builder
	angles, parentheses := 0, 0
	for _, c := range name {
		switch {
		case c == '(' && angles == 0:
			return lastWord(outside.String())
		case c == '(':
			parentheses++
		case c == ')':
			parentheses--
		case parentheses > 0: // where < and > may be operators
		case c == '<':
			angles++
		case c == '>':
			angles--
		case angles == 0:
			outside.WriteRune(c)
		}
	}
	return lastWord(outside.String())
}

func lastWord(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, ' ')+1:]
}
