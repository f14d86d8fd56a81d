package replay

import (
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"strings"

	"github.com/reprise/reprise/traces"
)

// maxSyntheticLength, in tokens or bytes, is far beyond any engine's context.
const maxSyntheticLength = 1 << 27

var errNothingToSend = errors.New("the row has no body, hashes or input length")

// commonWords are one token each in the usual vocabularies.
var commonWords = strings.Fields(`the of and to in is it that for on with as be at by this from or an are not
	but all can one has was you we they will file test run read write call code time data new use each line name
	when then make work first next last value type list set open find case point part number system order`)

// synthesize makes up a request for a row that has no text. Equal prefix hashes
// give equal text, so prompts share what the originals shared.
func synthesize(source *traces.Row) (traces.Request, error) {
	request := source.Request
	prefix := request.Prefix
	if prefix.BlockSize <= 0 || prefix.Length <= 0 {
		prefix = traces.Prefix{Unit: traces.Tokens, Length: source.Reply.Usage.Input.Value}
	}
	if prefix.Length <= 0 {
		return request, errNothingToSend
	}
	if prefix.Length > maxSyntheticLength {
		return request, fmt.Errorf("its prompt is %d %s long, and the limit is %d", prefix.Length, prefix.Unit, maxSyntheticLength)
	}
	prompt := promptFor(prefix, source.ID)

	request.Synthetic, request.Headers = true, nil
	if request.Dialect == traces.OpenAIEmbeddings || request.Dialect == traces.OllamaEmbed {
		request.Dialect, request.Path = traces.OpenAIEmbeddings, "/v1/embeddings"
		request.Body = fmt.Appendf(nil, `{"input":"%s"}`, prompt)
		return request, nil
	}
	request.Dialect, request.Path, request.Stream = traces.OpenAIChat, "/v1/chat/completions", true
	request.MaxTokens = traces.Some(max(1, source.Reply.Usage.Output.Value))
	request.Body = fmt.Appendf(nil, `{"messages":[{"role":"user","content":"%s"}],"max_tokens":%d,"stream":true}`, prompt, request.MaxTokens.Value)
	return request, nil
}

// promptFor returns text that needs no escaping in JSON. What follows the last
// hash is unique to the row.
func promptFor(prefix traces.Prefix, rowID string) []byte {
	var text []byte
	scope, left := seedOf(prefix.Scope), prefix.Length
	for _, hash := range prefix.Hashes {
		size := min(left, prefix.BlockSize)
		text, left = appendWords(text, rand.NewPCG(scope, hash), size, prefix.Unit), left-size
	}
	return appendWords(text, rand.NewPCG(seedOf(rowID), 0), left, prefix.Unit)
}

func seedOf(text string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return hash.Sum64()
}

func appendWords(text []byte, random *rand.PCG, size int64, unit traces.Unit) []byte {
	appendWord := func() { text = append(append(text, ' '), commonWords[random.Uint64()%uint64(len(commonWords))]...) }
	if unit == traces.Tokens {
		for range size {
			appendWord()
		}
		return text
	}
	end := len(text) + int(size)
	for len(text) < end {
		appendWord()
	}
	return text[:end]
}
