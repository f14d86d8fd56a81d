package synth

import (
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/reprise/reprise/traces"
)

// generator makes the rows of one scenario.
type generator struct {
	Scenario
	// builder takes the rows. It is nil while they are only counted.
	builder *traces.Builder
	// name starts each id and is the scope of the hashes, so that the rows of
	// different scenarios never match.
	name   string
	hashes []uint64
	// rows and blocks count the requests so far, and the blocks of their prompts.
	rows   int
	blocks int64
	cuts   cuts
	err    error
}

// cuts counts the draws that had to be changed to fit a limit.
type cuts struct {
	// prompts and replies were cut to the largest context, and conversations to the most turns.
	prompts, replies, conversations int
	// raised counts the lengths that were drawn as less than 1.
	raised int
}

// subAgentStream is the text that sub-agents share. That of main agents is 0,
// and other streams are numbered at random.
const subAgentStream = 1

// Generate returns the scenario's trace, which the caller must close. Its times count from the first request.
func Generate(s Scenario) (*traces.Trace, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	// Counting the rows is much quicker than making them, and refuses a huge workload before it fills a disk.
	if err := (&generator{Scenario: s}).run(); err != nil {
		return nil, err
	}
	g := &generator{Scenario: s, name: s.name(), builder: &traces.Builder{}}
	if err := g.run(); err != nil {
		return nil, errors.Join(err, g.builder.Discard())
	}
	trace, err := g.builder.Finish(nil)
	if err != nil {
		return nil, err
	}
	trace.Note(fmt.Sprintf("a generated workload (seed %d), not recorded traffic", s.Seed))
	noteIfAny := func(count int, what string) {
		if count > 0 {
			trace.Note(fmt.Sprintf("%s: %d", what, count))
		}
	}
	noteIfAny(g.cuts.prompts, fmt.Sprintf("prompts cut to the largest context of %d tokens", s.MaxContext))
	noteIfAny(g.cuts.replies, fmt.Sprintf("replies cut to the largest context of %d tokens", s.MaxContext))
	noteIfAny(g.cuts.conversations, fmt.Sprintf("conversations cut to the limit of %d turns", maxTurns))
	noteIfAny(g.cuts.raised, "random lengths below 1 that were raised to 1")
	return trace, nil
}

// run goes through every session.
func (g *generator) run() error {
	// Each session draws from a source of its own, so that the arrivals and the
	// lengths can be varied one without the other.
	arrivals := rand.New(rand.NewPCG(g.Seed, 0))
	start := 0.0
	for i := 1; i <= g.Sessions && g.err == nil; i++ {
		main := &conversation{
			generator:    g,
			Conversation: g.Main,
			random:       rand.New(rand.NewPCG(g.Seed, mix(uint64(i)))),
			session:      g.name + "-s" + strconv.Itoa(i),
		}
		main.run(time.Duration(start*1e9+0.5), "")
		start += g.gap(arrivals) / g.Rate
	}
	return g.err
}

// name returns a digest of the scenario. It lists the fields one by one, so that adding a field does not
// change the rows' ids, by which the runs of earlier versions are paired and resumed.
func (s Scenario) name() string {
	digest := fnv.New64a() // which takes every write
	_, _ = fmt.Fprintln(digest, s.Seed, s.Sessions, s.Rate, s.Arrivals, s.Burstiness,
		s.PrefixShare, s.SubAgentShare, s.MaxContext, s.ReplySpeed, s.BlockSize)
	for _, c := range []Conversation{s.Main, s.SubAgent} {
		_, _ = fmt.Fprintln(digest, c.System, c.Turns.Format(""), c.First.Format(""),
			c.Input.Format(""), c.Output.Format(""), c.Think.Format(""))
	}
	return "g" + strconv.FormatUint(digest.Sum64()>>16, 36)
}

// gap draws the time between the starts of two sessions, in units of its mean.
func (s Scenario) gap(random *rand.Rand) float64 {
	switch s.Arrivals {
	case Constant:
		return 1
	case Bursty:
		return gamma(random, s.Burstiness)
	default:
		return random.ExpFloat64()
	}
}

// conversation is one agent. Its prompt is a stream of text that it shares with
// others up to a point, and then a stream of its own.
type conversation struct {
	*generator
	Conversation
	random         *rand.Rand
	session, agent string

	// sharedStream and ownStream number the two streams.
	sharedStream, ownStream uint64
	// length is the tokens in the prompt so far, and shared is how many of them are from the shared stream.
	shared, length int64
}

// run adds the conversation's rows, and returns the last one's id and when its reply ends.
func (c *conversation) run(at time.Duration, parent string) (last string, end time.Duration) {
	turns := cut(c.count(c.Turns), maxTurns, &c.cuts.conversations)
	first := c.count(c.First)
	c.ownStream = c.random.Uint64()
	c.shared = c.System
	c.length = c.System
	c.grow(first)
	if c.agent == "" {
		c.shared += int64(c.PrefixShare * float64(c.length-c.System))
	}
	var order traces.Order
	if parent != "" {
		order.DependsOn = []string{parent}
		order.Think = traces.Some[time.Duration](0)
	}
	for turn := int64(1); ; turn++ {
		output := cut(c.count(c.Output), c.MaxContext, &c.cuts.replies)
		last = c.add(at, order, output)
		end = at + time.Duration(float64(output)/c.ReplySpeed*1e9)
		if turn == turns || c.err != nil {
			return last, end
		}
		order.DependsOn = []string{last}
		if c.agent == "" && c.random.Float64() < c.SubAgentShare {
			helper := &conversation{
				generator: c.generator, Conversation: c.SubAgent, random: c.random,
				session: c.session, agent: "agent-" + strconv.FormatInt(turn, 10), sharedStream: subAgentStream,
			}
			var answer string
			answer, end = helper.run(end, last)
			order.DependsOn = append(order.DependsOn, answer)
		}
		order.Think = traces.Some(time.Duration(min(c.Think.draw(c.random), c.longestPause()) * 1e9))
		at = end + order.Think.Value

		input := c.count(c.Input)
		c.length += output
		if c.length+input > c.MaxContext {
			// Like an agent, it replaces its history with a summary a tenth as long.
			c.ownStream = c.random.Uint64()
			c.shared = c.System
			c.length = c.System + (c.length-c.System)/10
		}
		c.grow(input)
	}
}

// longestPause returns the limit on a pause, in seconds. It cuts off only the far tail, beyond what was asked for.
func (c *conversation) longestPause() float64 {
	return max(maxPause.Seconds(), 2*max(c.Think.a, c.Think.b))
}

// count draws a length of at least 1.
func (c *conversation) count(d Distribution) int64 {
	n := d.count(c.random)
	if n < 1 {
		c.cuts.raised++
		return 1
	}
	return n
}

// cut returns an amount, or its limit if it is beyond that, and then adds one to a count of such cuts.
func cut(amount, limit int64, count *int) int64 {
	if amount > limit {
		*count++
		return limit
	}
	return amount
}

func (c *conversation) grow(tokens int64) {
	c.length = cut(c.length+tokens, c.MaxContext, &c.cuts.prompts)
}

// checkSize fails once the workload has passed a limit, given the time of its latest request.
func (g *generator) checkSize(at time.Duration) error {
	switch {
	case at < 0 || at > 2*maxSpan:
		return errors.New("the workload would last for decades; raise the reply speed, or shorten the replies")
	case g.rows > maxRequests:
		return fmt.Errorf("the workload would have over %d requests; ask for fewer sessions or turns", maxRequests)
	case g.blocks > maxBlocks:
		return fmt.Errorf("the workload's prompts would have over %d tokens in all; "+
			"ask for fewer sessions or turns, or a lower --max-context", maxBlocks*g.BlockSize)
	}
	return nil
}

// add adds a request, and returns its id.
func (c *conversation) add(at time.Duration, order traces.Order, output int64) (id string) {
	c.rows++
	c.blocks += c.length / c.BlockSize
	if c.err == nil {
		c.err = c.checkSize(at)
	}
	if c.builder == nil {
		return ""
	}
	c.hashes = c.hashes[:0]
	for end := c.BlockSize; end <= c.length; end += c.BlockSize {
		stream := c.ownStream
		if end <= c.shared {
			stream = c.sharedStream
		}
		c.hashes = append(c.hashes, mix(mix(stream)+uint64(end)))
	}
	id = c.name + "-" + strconv.Itoa(c.rows)
	order.Session = c.session
	order.Agent = c.agent
	c.err = errors.Join(c.err, c.builder.Add(&traces.Row{
		ID: id, Order: order, Time: traces.Timing{Clock: traces.RelativeClock, Sent: int64(at)},
		Request: traces.Request{
			Stream:    true,
			MaxTokens: traces.Some(output),
			Prefix: traces.Prefix{
				Hashes:    c.hashes,
				Unit:      traces.Tokens,
				BlockSize: c.BlockSize,
				Length:    c.length,
				Scope:     c.name,
			},
		},
		Reply: traces.Reply{Usage: traces.Usage{Input: traces.Some(c.length), Output: traces.Some(output)}},
	}))
	return id
}

// mix is SplitMix64's scrambler.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
