package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const maxRequestBytes = 256 << 20

// Handler returns the engine's OpenAI-compatible routes.
func (e *Engine) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /metrics", e.serveMetrics)
	mux.HandleFunc("POST /start_profile", e.startProfile)
	mux.HandleFunc("POST /stop_profile", e.stopProfile)
	mux.HandleFunc("GET /v1/models", e.listModels)
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) { e.generate(w, r, true) })
	mux.HandleFunc("POST /v1/completions", func(w http.ResponseWriter, r *http.Request) { e.generate(w, r, false) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Reprise-Simulated", "true")
		mux.ServeHTTP(w, r)
	})
}

type model struct {
	ID          string `json:"id"`
	Object      string `json:"object"`
	OwnedBy     string `json:"owned_by"`
	MaxModelLen int    `json:"max_model_len"`
}

type modelList struct {
	Object string  `json:"object"`
	Data   []model `json:"data"`
}

type errorReply struct {
	Error struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	} `json:"error"`
}

type completion struct {
	ID          string   `json:"id"`
	Object      string   `json:"object"`
	Created     int64    `json:"created"`
	Model       string   `json:"model"`
	Fingerprint string   `json:"system_fingerprint"`
	Choices     []choice `json:"choices"`
	Usage       *usage   `json:"usage,omitempty"`
}

type choice struct {
	Index        int      `json:"index"`
	Delta        *message `json:"delta,omitempty"`
	Message      *message `json:"message,omitempty"`
	Text         *string  `json:"text,omitempty"`
	FinishReason *string  `json:"finish_reason"`
}

type message struct {
	Role    string `json:"role,omitempty"`
	Content string `json:"content"`
}

type usage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
	Details    struct {
		Cached int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

// writeJSON ignores errors, as they mean only that the client has left.
func writeJSON[T modelList | errorReply | completion](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (e *Engine) listModels(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, modelList{"list", []model{{e.config.Model, "model", "reprise-sim", contextTokens}}})
}

func readRequest(w http.ResponseWriter, r *http.Request, chat bool) (request generationRequest, prompt []string, err error) {
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&request); err != nil {
		return request, nil, fmt.Errorf("the body is not a valid request: %w", err)
	}
	if prompt, err = request.promptTokens(chat); err != nil {
		return request, nil, err
	}
	limit := 1
	if request.limit() != nil {
		limit = *request.limit()
	}
	if limit < 1 || limit > contextTokens-len(prompt) {
		err = fmt.Errorf("max_tokens must be at least 1, and with the prompt's %d tokens fit a context of %d", len(prompt), contextTokens)
	}
	return request, prompt, err
}

func (e *Engine) generate(w http.ResponseWriter, r *http.Request, chat bool) {
	request, prompt, err := readRequest(w, r, chat)
	if err != nil {
		var reply errorReply
		reply.Error.Type, reply.Error.Message = "invalid_request_error", err.Error()
		writeJSON(w, http.StatusBadRequest, reply)
		return
	}
	s := e.submit(prompt, compose(prompt, request.limit()))
	defer s.abandoned.Store(true)

	out := replyWriter{w: w, chat: chat, finishReason: "stop", envelope: completion{
		ID: fmt.Sprintf("sim-%d", e.requests.Add(1)), Object: "text_completion",
		Created: time.Now().Unix(), Model: e.config.Model, Fingerprint: "simulated",
	}}
	if request.limit() != nil {
		out.finishReason = "length"
	}
	if request.Stream {
		out.stream(r.Context(), s, request.StreamOptions.IncludeUsage)
	} else {
		out.whole(r.Context(), s)
	}
}

// waitFor reports whether the sequence reached n tokens before ctx ended.
func (s *sequence) waitFor(ctx context.Context, n int) bool {
	for int(s.generated.Load()) < n {
		select {
		case <-ctx.Done():
			return false
		case <-s.progress:
		}
	}
	return true
}

func (s *sequence) usage() *usage {
	u := &usage{Prompt: len(s.prompt), Completion: len(s.output), Total: len(s.prompt) + len(s.output)}
	u.Details.Cached = s.cached
	return u
}

type replyWriter struct {
	w            http.ResponseWriter
	chat         bool
	finishReason string
	envelope     completion
}

func (o replyWriter) whole(ctx context.Context, s *sequence) {
	if !s.waitFor(ctx, len(s.output)) {
		return
	}
	text := strings.Join(s.output, " ")
	only := choice{Text: &text, FinishReason: &o.finishReason}
	if o.chat {
		o.envelope.Object = "chat.completion"
		only.Text, only.Message = nil, &message{Role: "assistant", Content: text}
	}
	o.envelope.Choices, o.envelope.Usage = []choice{only}, s.usage()
	writeJSON(o.w, http.StatusOK, o.envelope)
}

func (o replyWriter) stream(ctx context.Context, s *sequence, withUsage bool) {
	o.w.Header().Set("Content-Type", "text/event-stream")
	if o.chat {
		o.envelope.Object = "chat.completion.chunk"
		o.event([]choice{{Delta: &message{Role: "assistant"}}}, nil) // before prefill, as some engines do
	}
	delta := func(text string, finishReason *string) []choice {
		if o.chat {
			return []choice{{Delta: &message{Content: text}, FinishReason: finishReason}}
		}
		return []choice{{Text: &text, FinishReason: finishReason}}
	}
	for i, token := range s.output {
		if !s.waitFor(ctx, i+1) {
			return
		}
		if i > 0 {
			token = " " + token
		}
		o.event(delta(token, nil), nil)
	}
	o.event(delta("", &o.finishReason), nil)
	if withUsage {
		o.event([]choice{}, s.usage())
	}
	_, _ = fmt.Fprint(o.w, "data: [DONE]\n\n")
}

func (o replyWriter) event(choices []choice, u *usage) {
	o.envelope.Choices, o.envelope.Usage = choices, u
	if data, err := json.Marshal(o.envelope); err == nil {
		_, _ = fmt.Fprintf(o.w, "data: %s\n\n", data)
		_ = http.NewResponseController(o.w).Flush()
	}
}
