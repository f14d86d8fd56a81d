package chart

import "strconv"

// Colour is a class of assets/report.css, which gives it a shade for the light theme and one for the dark.
type Colour string

// These are the colours with a name of their own.
const (
	Good  Colour = "good"
	Bad   Colour = "bad"
	Grey  Colour = "grey"
	Ink   Colour = "ink"   // as dark as text
	Faint Colour = "faint" // as dark as a note
	Rule  Colour = "rule"  // as dark as a table's lines
)

// These are the sizes of the palettes.
const (
	BusyColours   = 6
	IdleColours   = 5
	engineColours = 8
)

// Busy returns one of the cool colours, which stand for work. The index is below [BusyColours].
func Busy(index int) Colour {
	return Colour("busy" + strconv.Itoa(index))
}

// Idle returns one of the warm colours, which stand for waiting. The index is below [IdleColours].
func Idle(index int) Colour {
	return Colour("idle" + strconv.Itoa(index))
}

// Step returns one of the three colours that stand for kinds of step.
func Step(index int) Colour {
	return Colour("step" + strconv.Itoa(index))
}

// Host returns one of the three pale colours, which stand for what a host did.
func Host(index int) Colour {
	return Colour("host" + strconv.Itoa(index))
}

// Engine returns the colour of a comparison's engine, by its index. The colours repeat when they run out.
func Engine(index int) Colour {
	return Colour("engine" + strconv.Itoa(index%engineColours))
}
