// Package agents makes the demo's traffic. Like coding agents, its clients share
// a long system prompt, resend a growing history, pause for tools, and start
// sub-agents.
package agents

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/transport"
	"github.com/reprise/reprise/internal/wire"
)

// Sessions is the number of agents, not counting sub-agents.
const Sessions = 8

const (
	agentTurns    = 5
	subAgentTurns = 2
	// Every third agent starts a sub-agent, after its second turn.
	delegateEvery = 3
	delegateAfter = 2
	// startInterval is the time from one agent's start to the next one's.
	startInterval = 100 * time.Millisecond

	systemPromptWords = 1500
	taskWords         = 60
)

var vocabulary = strings.Fields(`read the file and run its tests then fix each error in this function before you write
	a short note about what changed why the build failed which value was wrong and how to check it again`)

// prose returns so many random words.
func prose(random *rand.Rand, length int) string {
	words := make([]string, length)
	for i := range words {
		words[i] = vocabulary[random.IntN(len(vocabulary))]
	}
	return strings.Join(words, " ")
}

// between returns a random number in [low, high).
func between(random *rand.Rand, low, high int) int { return low + random.IntN(high-low) }

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

type chatRequest struct {
	Model         string    `json:"model"`
	Messages      []message `json:"messages"`
	MaxTokens     int       `json:"max_tokens"`
	Stream        bool      `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

// client is what all the agents share.
type client struct {
	base         *url.URL
	transport    *transport.Transport
	systemPrompt string
	// sent counts the requests.
	sent atomic.Int64
}

// Run sends the same conversations each time, to the OpenAI-compatible server at base, and counts the requests.
func Run(ctx context.Context, base *url.URL) (sent int64, err error) {
	c := &client{
		base:         base,
		transport:    transport.New(base, nil),
		systemPrompt: prose(rand.New(rand.NewPCG(0, 0)), systemPromptWords),
	}
	defer c.transport.CloseIdleConnections()
	sessions, ctx := errgroup.WithContext(ctx)
	for i := range Sessions {
		sessions.Go(func() error {
			pause(ctx, time.Duration(i)*startInterval)
			a := agent{
				client:    c,
				id:        fmt.Sprintf("task-%d", i+1),
				random:    rand.New(rand.NewPCG(1, uint64(i))),
				delegates: i%delegateEvery == 0,
			}
			_, err := a.work(ctx, agentTurns)
			return err
		})
	}
	if err := sessions.Wait(); err != nil {
		return 0, fmt.Errorf("%s: %w", redact.URL(base), err)
	}
	return c.sent.Load(), nil
}

// pause waits for a time, or until ctx ends.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// agent holds one conversation.
type agent struct {
	*client
	id string
	// parent is the id of the agent that started this one, or empty if none did.
	parent string
	random *rand.Rand
	// delegates is set if it starts a sub-agent.
	delegates bool
}

// work holds the conversation, and returns its last answer.
func (a agent) work(ctx context.Context, turns int) (string, error) {
	history := []message{
		{Role: "system", Content: a.systemPrompt},
		{Role: "user", Content: prose(a.random, taskWords)},
	}
	for turn := 1; turn < turns; turn++ {
		answer, err := a.ask(ctx, history)
		if err != nil {
			return "", err
		}
		result, err := a.useTool(ctx, turn)
		if err != nil {
			return "", err
		}
		history = append(history,
			message{Role: "assistant", Content: answer},
			message{Role: "user", Content: "Tool result: " + result})
	}
	return a.ask(ctx, history)
}

// useTool takes a moment, and returns a made-up result or the answer of a sub-agent.
func (a agent) useTool(ctx context.Context, turn int) (result string, err error) {
	result = prose(a.random, between(a.random, 100, 500))
	if a.delegates && turn == delegateAfter {
		subAgent := agent{client: a.client, id: a.id + "-helper", parent: a.id, random: a.random}
		result, err = subAgent.work(ctx, subAgentTurns)
		if err != nil {
			return "", err
		}
	}
	pause(ctx, time.Duration(between(a.random, 40, 120))*time.Millisecond)
	return result, nil
}

// newRequest asks for the next answer of a conversation, as a stream.
func (a agent) newRequest(ctx context.Context, history []message) (*http.Request, error) {
	chat := chatRequest{Model: "simulated", Messages: history, MaxTokens: between(a.random, 24, 64), Stream: true}
	chat.StreamOptions.IncludeUsage = true
	body, err := json.Marshal(chat)
	if err != nil {
		return nil, err
	}
	address := transport.Resolve(a.base, &url.URL{Path: "/v1/chat/completions"})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Session-Id", a.id)
	if a.parent != "" {
		request.Header.Set("X-Parent-Session-Id", a.parent)
	}
	return request, nil
}

// ask sends one turn, and returns the answer.
func (a agent) ask(ctx context.Context, history []message) (string, error) {
	request, err := a.newRequest(ctx, history)
	if err != nil {
		return "", err
	}
	a.sent.Add(1)
	response, err := a.transport.RoundTrip(request)
	if err != nil {
		return "", fmt.Errorf("unreachable (%s)", wire.DescribeTransportError(err))
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("HTTP %d", response.StatusCode)
	}
	return readAnswer(response.Body)
}

// readAnswer joins the text of a stream's chunks.
func readAnswer(stream io.Reader) (string, error) {
	var answer strings.Builder
	lines := bufio.NewScanner(stream)
	for lines.Scan() {
		chunk := strings.TrimPrefix(lines.Text(), "data:")
		answer.WriteString(gjson.Get(chunk, "choices.0.delta.content").Str)
	}
	return answer.String(), lines.Err()
}
