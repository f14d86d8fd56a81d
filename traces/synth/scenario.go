// Package synth makes workloads from a description.
//
// Start from the [Scenario] that [Independent], [Chat] or [Agentic] returns, change its fields, and
// pass it to [Generate]. A scenario says when sessions start, and its [Conversation] how each goes on,
// with a [Distribution] for every length and pause. The same scenario and seed give the same rows.
//
// Rows have lengths and prefix hashes but no text, which a replay makes up.
package synth

import (
	"errors"
	"fmt"
	"time"
)

// Arrivals is how the starts of sessions are spaced.
type Arrivals string

// The patterns of arrival.
const (
	Constant Arrivals = "constant" // equal gaps
	Poisson  Arrivals = "poisson"  // gaps from an exponential distribution
	Bursty   Arrivals = "bursty"   // gaps from a gamma distribution; see [Scenario.Burstiness]
)

// Scenario describes a workload. The zero value is not valid: start from [Independent], [Chat] or [Agentic].
type Scenario struct {
	// Seed chooses the random draws. Zero is a seed like any other.
	Seed uint64
	// Sessions is how many sessions there are, at least 1.
	Sessions int
	// Rate is how many sessions start in a second, on average. It must be above 0.
	Rate float64
	// Arrivals is how their starts are spaced. It is required.
	Arrivals Arrivals
	// Burstiness is the coefficient of variation of the gaps between Bursty arrivals; Poisson's is 1.
	// It must be from 0.01 to 20, whatever Arrivals is.
	Burstiness float64

	// Main is the conversation that each session has.
	Main Conversation
	// PrefixShare is how much of each first message is common to all sessions, from 0 to 1.
	PrefixShare float64
	// SubAgentShare is the share of the main turns that start a sub-agent. Zero means no sub-agents.
	SubAgentShare float64
	// SubAgent is the conversation that each sub-agent has.
	SubAgent Conversation

	// MaxContext is the longest prompt, in tokens. A history that would pass it is compacted. It must
	// be longer than the system prompts.
	MaxContext int64
	// ReplySpeed is the output tokens a second that is assumed when the next turn is placed, at least 0.1.
	ReplySpeed float64
	// BlockSize is how many tokens a prefix hash stands for, at least 1.
	BlockSize int64
}

// Conversation describes one agent's turns. Lengths are in tokens. A number of turns or a length that
// is drawn counts as at least 1, so the zero value is one turn with one token each way.
type Conversation struct {
	// System is the length of the prompt that all conversations of this kind start with. Zero means none.
	System int64
	// Turns is the number of requests, up to 10,000.
	Turns Distribution
	// First is the length of the first message, which follows the system prompt.
	First Distribution
	// Input is the length of each later message, which follows a reply.
	Input Distribution
	// Output is the length of each reply, up to the scenario's MaxContext.
	Output Distribution
	// Think is the seconds from a reply to the next turn. Zero means no pause.
	Think Distribution
}

// check returns the first thing that is wrong with a conversation, given the largest context.
func (c Conversation) check(context int64) error {
	for _, d := range []Distribution{c.Turns, c.First, c.Input, c.Output, c.Think} {
		if err := d.check(); err != nil {
			return err
		}
	}
	switch {
	case c.Turns.asked() > maxTurns:
		return fmt.Errorf("a conversation can have at most %d turns", maxTurns)
	case c.Output.asked() > float64(context):
		return fmt.Errorf("a reply does not fit the largest context, %d tokens; raise it with --max-context", context)
	}
	return nil
}

// Independent returns a scenario of requests that have nothing to do with one another. Each is a first
// turn, so Main.First is the length of its prompt.
func Independent() Scenario {
	return Scenario{
		Seed:       1,
		Sessions:   100,
		Rate:       1,
		Arrivals:   Poisson,
		Burstiness: 3,
		MaxContext: 200_000,
		ReplySpeed: 50,
		BlockSize:  16,
		Main:       Conversation{Turns: Fixed(1), First: Fixed(1000), Output: Fixed(256)},
	}
}

// Chat returns a scenario of short conversations that share one system prompt.
func Chat() Scenario {
	s := Independent()
	s.Sessions = 50
	s.Rate = 0.5
	s.Main = Conversation{
		System: 256,
		Turns:  LogNormal(4, 10),
		First:  LogNormal(100, 600),
		Input:  LogNormal(60, 300),
		Output: LogNormal(250, 700),
		Think:  LogNormal(15, 60),
	}
	return s
}

// Agentic returns a scenario of coding agents, with the medians and tails of eight Claude Code
// sessions that Weka published.
func Agentic() Scenario {
	s := Independent()
	s.Sessions = 16
	s.Rate = 0.05
	s.BlockSize = 64
	s.SubAgentShare = 0.03
	s.Main = Conversation{
		System: 15_400,
		Turns:  LogNormal(21, 68),
		First:  LogNormal(18_700, 111_000),
		Input:  LogNormal(350, 3200),
		Output: LogNormal(370, 1170),
		Think:  LogNormal(15, 174),
	}
	s.SubAgent = Conversation{
		System: 8500,
		Turns:  LogNormal(11, 21),
		First:  LogNormal(1700, 3200),
		Input:  LogNormal(2300, 10_800),
		Output: LogNormal(275, 600),
		Think:  LogNormal(4, 25),
	}
	return s
}

const (
	maxSessions = 10_000_000
	maxTurns    = 10_000
	maxContext  = 10_000_000
	// maxRequests bounds the memory that a workload takes. maxBlocks bounds the blocks of all its prompts, and so
	// its temporary file.
	maxRequests = 20_000_000
	maxBlocks   = 2_000_000_000
	// maxPause keeps the far tail of a distribution from making a trace of years.
	maxPause = time.Hour
	maxSpan  = 10 * 365 * 24 * time.Hour
)

// Check returns the first thing that is wrong with a scenario, or nil. [Generate] calls it too.
func (s Scenario) Check() error {
	within := func(v, low, high float64) bool { return v >= low && v <= high }
	system := s.Main.System
	if s.SubAgentShare > 0 {
		system = max(system, s.SubAgent.System)
	}
	switch {
	case s.Sessions < 1 || s.Sessions > maxSessions:
		return fmt.Errorf("the number of sessions or requests must be from 1 to %d", maxSessions)
	case !(s.Rate > 0) || float64(s.Sessions)/s.Rate > maxSpan.Seconds():
		return errors.New("the rate must be above 0, and high enough for the workload to end within ten years")
	case s.Arrivals != Constant && s.Arrivals != Poisson && s.Arrivals != Bursty:
		return fmt.Errorf("arrivals must be %s, %s or %s", Constant, Poisson, Bursty)
	case !within(s.Burstiness, 0.01, 20):
		return errors.New("burstiness must be from 0.01 to 20")
	case !within(s.PrefixShare, 0, 1) || !within(s.SubAgentShare, 0, 1):
		return errors.New("a share must be from 0 to 1")
	case s.MaxContext > maxContext || s.Main.System < 0 || s.SubAgent.System < 0 || system >= s.MaxContext:
		return fmt.Errorf("the largest context must be longer than the system prompt, and at most %d; "+
			"the longest system prompt, counting those of sub-agents, has %d tokens", maxContext, system)
	case s.Main.First.a > float64(s.MaxContext-s.Main.System):
		return fmt.Errorf("the first prompt does not fit the largest context, %d tokens; raise it with --max-context",
			s.MaxContext)
	case !(s.ReplySpeed >= 0.1) || s.BlockSize < 1:
		return errors.New("the reply speed must be at least 0.1, and the block size at least 1")
	}
	if err := s.Main.check(s.MaxContext); err != nil {
		return err
	}
	if s.SubAgentShare == 0 {
		return nil
	}
	return s.SubAgent.check(s.MaxContext)
}
