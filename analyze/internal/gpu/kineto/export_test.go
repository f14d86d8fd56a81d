package kineto

import "strings"

// ReadInBlocks is [Read] with blocks of any size.
var ReadInBlocks = readInBlocks

// FoundIn returns the names of the events that are parsed ahead in a block of text.
func FoundIn(text string) (names []string) {
	var b block
	b.read(strings.NewReader(text), len(text))
	b.findEvents()
	for _, found := range b.found {
		names = append(names, found.name.String())
	}
	return names
}
