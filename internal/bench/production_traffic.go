package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/traces"
)

// These describe the conversations of a [production] trace.
const (
	productionChunks = 300
	productionTurns  = 5
	// productionPause is the time from one turn's arrival to the next one's.
	productionPause = 20 * time.Second
	// systemBlocks is the length of a system prompt, and turnBlocks what a reply and the next question add.
	systemBlocks, turnBlocks = 32, 13
	tokensPerBlock           = 32
)

// production is an hour of chat traffic, with the columns that capture or replay gives it.
type production struct {
	requests int
	// replayed makes it a run, whose rows name their sessions. Those of a capture have only hashes to show them.
	replayed bool
	// cacheIsOff makes the engine report no cached tokens, which gives analyze a finding to price.
	cacheIsOff bool
	// slower multiplies the latencies.
	slower float64
}

// write records the traffic in a folder. As in a real recording, the rows come in the order of their ends.
func (p production) write(dir string) error {
	const rowsBetweenFlushes = 1024
	manifest := traces.Manifest{Command: "capture"}
	if p.replayed {
		manifest = traces.Manifest{Command: "replay", Settings: traces.Settings{Workload: "chat", Load: "load=1"}}
	}
	recorder, err := traces.NewRecorder(dir, manifest, traces.RecorderOptions{})
	if err != nil {
		return err
	}
	end := func(row *traces.Row) int64 { return row.Time.Sent + int64(row.Time.End.Value) }
	random := rand.New(rand.NewPCG(1, math.Float64bits(p.slower)))
	var inFlight []*traces.Row
	for i := range p.requests {
		row := p.row(i, random)
		inFlight = append(inFlight, row)
		isLast := i == p.requests-1
		if i%rowsBetweenFlushes != 0 && !isLast {
			continue
		}
		slices.SortFunc(inFlight, func(a, b *traces.Row) int { return cmp.Compare(end(a), end(b)) })
		for len(inFlight) > 0 && (isLast || end(inFlight[0]) <= row.Time.Sent) {
			if err := recorder.Append(inFlight[0]); err != nil {
				return errors.Join(err, recorder.Close(traces.Complete))
			}
			inFlight = inFlight[1:]
		}
	}
	return recorder.Close(traces.Complete)
}

// row returns the request that arrives in the given place.
func (p production) row(i int, random *rand.Rand) *traces.Row {
	gap := time.Hour / time.Duration(p.requests)
	// So many conversations go on at a time, and take their turns one after another.
	open := max(1, int(productionPause/gap))
	turn := i / open % productionTurns
	first := i - turn*open

	row := &traces.Row{ID: productionID(i)}
	row.Time = p.timing(random)
	row.Time.Sent = 1.8e18 + int64(i)*int64(gap) + random.Int64N(int64(gap))
	describeTurn(row, uint64(first), turn)
	row.Order.ResponseID = fmt.Sprintf("chatcmpl-%016x%016x", random.Uint64(), random.Uint64())
	recordedCached := row.Reply.Usage.Cached
	if p.cacheIsOff {
		row.Reply.Usage.Cached = traces.Some[int64](0)
	}
	if !p.replayed {
		return row
	}
	const idPrefix = "r1-"
	row.Trial = traces.Trial{
		SourceID: row.ID, Workload: "chat", Load: "load=1", Round: traces.Some[int64](1), Phase: traces.PhaseMeasured,
		SourceInput: row.Reply.Usage.Input, SourceCached: recordedCached,
	}
	row.ID = idPrefix + row.ID
	row.Time.Due = traces.Some(-time.Duration(random.Int64N(int64(100 * time.Microsecond))))
	row.Order.ReplyHash = traces.Optional[uint64]{}
	row.Order.Session = productionID(first)
	if turn > 0 {
		row.Order.DependsOn = []string{idPrefix + productionID(i-open)}
	}
	return row
}

func productionID(i int) string { return fmt.Sprintf("20270101T000000-5f3a9c1e-%d", i) }

// timing returns the times of a stream with jitter on every chunk, and a stall now and then.
func (p production) timing(random *rand.Rand) traces.Timing {
	const stallShare = 0.02
	ttft := time.Duration(p.slower * 2e8 * math.Exp(random.NormFloat64()/2))
	step := p.slower * 2e7 * math.Exp(random.NormFloat64()/8)
	chunks := make([]time.Duration, productionChunks)
	chunks[0] = ttft
	for i := 1; i < len(chunks); i++ {
		gap := step * (0.8 + 0.4*random.Float64())
		if random.Float64() < stallShare {
			gap += 3 * step * random.ExpFloat64()
		}
		chunks[i] = chunks[i-1] + time.Duration(gap)
	}
	return traces.Timing{
		Clock:       traces.UTCClock,
		FirstByte:   traces.Some(ttft / 10),
		FirstToken:  traces.Some(ttft),
		FirstAnswer: traces.Some(ttft),
		Chunks:      chunks,
		End:         traces.Some(chunks[len(chunks)-1] + time.Millisecond),
	}
}

// describeTurn gives a row the request, the reply and the hashes of one turn of a conversation.
func describeTurn(row *traces.Row, conversation uint64, turn int) {
	const systemPrompts, questionBlocks = 20, 3
	system := rand.NewPCG(2, conversation%systemPrompts)
	blocks := rand.NewPCG(3, conversation)
	messages := rand.NewPCG(4, conversation)
	var hashes []uint64
	for range systemBlocks {
		hashes = append(hashes, system.Uint64())
	}
	for range questionBlocks + turn*turnBlocks {
		hashes = append(hashes, blocks.Uint64())
	}
	// The last block is short, so the next turn has another in its place.
	hashes = append(hashes, ^blocks.Uint64())
	for range 1 + 2*turn {
		row.Order.MessageHashes = append(row.Order.MessageHashes, messages.Uint64())
	}
	row.Order.ReplyHash = traces.Some(messages.Uint64())
	row.Order.SystemHash = traces.Some(system.Uint64())

	length := int64(len(hashes)*link.BlockBytes) - 1 - int64(blocks.Uint64()%(link.BlockBytes-1))
	cachedBlocks := systemBlocks
	if turn > 0 {
		cachedBlocks += questionBlocks + (turn-1)*turnBlocks
	}
	row.Request = traces.Request{
		Dialect: traces.OpenAIChat, Path: "/v1/chat/completions", Model: "Qwen/Qwen3-32B", Stream: true,
		Headers:   []string{"content-type: application/json", "user-agent: OpenAI/Python 2.8.1"},
		MaxTokens: traces.Some[int64](1024), Bytes: traces.Some(length + 200), Omitted: traces.OmittedByPolicy,
		Prefix: traces.Prefix{
			Hashes: hashes, Unit: traces.Bytes, BlockSize: link.BlockBytes, Length: length, Scope: "key",
		},
	}
	row.Reply = traces.Reply{
		Status: 200, Outcome: traces.OK, FinishReason: "stop", Choices: 1,
		ToolCalls: traces.Some[int64](0), TextBytes: traces.Some[int64](4 * productionChunks),
		Usage: traces.Usage{
			Input:  traces.Some(length * tokensPerBlock / link.BlockBytes),
			Output: traces.Some[int64](productionChunks),
			Cached: traces.Some(int64(cachedBlocks * tokensPerBlock)),
		},
	}
}
