package flagvalue

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Choice is a word that a flag takes, and the value that it stands for.
type Choice[T any] struct {
	Name  string
	Value T
}

// DefineChoice declares a flag that takes one of two or more words, in any case. It adds the words to the usage,
// unless that names them all already.
func DefineChoice[T any](flags *pflag.FlagSet, name, usage string, into *T, choices []Choice[T]) {
	var names []string
	for _, choice := range choices {
		names = append(names, choice.Name)
	}
	last := len(names) - 1
	list := strings.Join(names[:last], ", ") + " or " + names[last]
	isUnnamed := func(word string) bool { return !slices.Contains(strings.Fields(usage), word) }
	if slices.ContainsFunc(names, isUnnamed) {
		usage += ": " + list
	}
	flags.Func(name, usage, func(text string) error {
		for _, choice := range choices {
			if strings.EqualFold(choice.Name, text) {
				*into = choice.Value
				return nil
			}
		}
		return errors.New("give " + list)
	})
}
