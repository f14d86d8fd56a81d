package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// config holds the keys of a Hugging Face configuration that decide a step's cost.
type config struct {
	Layers       int64 `json:"num_hidden_layers"`
	Hidden       int64 `json:"hidden_size"`
	Vocabulary   int64 `json:"vocab_size"`
	Intermediate int64 `json:"intermediate_size"`
	Tied         bool  `json:"tie_word_embeddings"`

	Heads         int64 `json:"num_attention_heads"`
	KVHeads       int64 `json:"num_key_value_heads"`
	HeadSize      int64 `json:"head_dim"`
	AttentionBias bool  `json:"attention_bias"`
	OutputGate    bool  `json:"attn_output_gate"`

	LayerTypes    []string `json:"layer_types"`
	Window        int64    `json:"sliding_window"`
	UseWindow     bool     `json:"use_sliding_window"`
	WindowPattern int64    `json:"sliding_window_pattern"`
	FirstWindowed int64    `json:"max_window_layers"`
	// SparseKeys is how many keys the indexer of sparse attention picks for a query.
	SparseKeys int64 `json:"index_topk"`

	QueryRank int64 `json:"q_lora_rank"`
	KVRank    int64 `json:"kv_lora_rank"`
	PlainSize int64 `json:"qk_nope_head_dim"`
	RopeSize  int64 `json:"qk_rope_head_dim"`
	ValueSize int64 `json:"v_head_dim"`

	FullInterval     int64  `json:"full_attention_interval"`
	LinearKeyHeads   int64  `json:"linear_num_key_heads"`
	LinearKeySize    int64  `json:"linear_key_head_dim"`
	LinearValueHeads int64  `json:"linear_num_value_heads"`
	LinearValueSize  int64  `json:"linear_value_head_dim"`
	LinearKernel     int64  `json:"linear_conv_kernel_dim"`
	StateType        string `json:"mamba_ssm_dtype"`

	// Families spell the number of experts in three ways.
	Experts       int64   `json:"num_experts"`
	LocalExperts  int64   `json:"num_local_experts"`
	RoutedExperts int64   `json:"n_routed_experts"`
	ActiveExperts int64   `json:"num_experts_per_tok"`
	ExpertWidth   int64   `json:"moe_intermediate_size"`
	SharedExperts int64   `json:"n_shared_experts"`
	SharedWidth   int64   `json:"shared_expert_intermediate_size"`
	FirstSparse   int64   `json:"first_k_dense_replace"`
	SparseStep    int64   `json:"decoder_sparse_step"`
	SparseEvery   int64   `json:"moe_layer_freq"`
	DenseLayers   []int64 `json:"mlp_only_layers"`
}

// envelope holds the keys that say what a configuration describes.
type envelope struct {
	Type          string          `json:"model_type"`
	Architectures []string        `json:"architectures"`
	Text          json.RawMessage `json:"text_config"`
	Quantization  json.RawMessage `json:"quantization_config"`
	// Compression is where early versions of compressed-tensors wrote, and MLX is where MLX writes.
	Compression json.RawMessage `json:"compression_config"`
	MLX         json.RawMessage `json:"quantization"`
}

func (e envelope) architecture() string {
	if e.Type != "" || len(e.Architectures) == 0 {
		return e.Type
	}
	return strings.TrimSuffix(e.Architectures[0], "ForCausalLM")
}

// parseConfig reads a config.json. beside is the hf_quant_config.json of its folder, or nil.
func parseConfig(data, beside []byte) (*Model, error) {
	var outer, inner envelope
	if err := unmarshal(data, &outer); err != nil {
		return nil, err
	}
	if err := unmarshal(firstGiven(outer.Text, []byte("{}")), &inner); err != nil {
		return nil, err
	}
	m := &Model{Architecture: cmp.Or(inner.architecture(), outer.architecture()), KVBits: 16}
	if m.Architecture == "" {
		return nil, errors.New("it has no model_type, so it is not the config.json of a model")
	}

	f, known := familyOf(m.Architecture)
	c := f.defaults
	err := unmarshal(data, &c)
	if err == nil {
		err = unmarshal(firstGiven(outer.Text, []byte("{}")), &c)
	}
	if err == nil {
		err = c.check(known)
	}
	if err != nil && known {
		return nil, err
	}
	if err != nil {
		// An unknown architecture may give any key another meaning.
		c = config{}
	}
	m.Layers = int(c.Layers)
	m.Hidden = c.Hidden
	m.Vocabulary = c.Vocabulary

	described := firstGiven(outer.Quantization, inner.Quantization, outer.Compression, beside, outer.MLX)
	q, err := parseQuantization(described)
	if err != nil {
		m.markUnknown(err.Error(), AttentionProjections, MLP, Head)
	}
	m.KVBits = cmp.Or(q.kvBits, m.KVBits)
	b := builder{config: c, family: f, model: m, quantization: q}
	b.addEnds()
	if known {
		b.addLayers()
		return m, nil
	}
	why := fmt.Sprintf("the layers of the architecture %.60q are not known", m.Architecture)
	m.markUnknown(why, layerRoles...)
	if c.Hidden == 0 || c.Vocabulary == 0 {
		m.markUnknown(why, Head, Sampler)
	}
	return m, nil
}

// firstGiven returns the first JSON value that is present and not null, or nil.
func firstGiven(values ...[]byte) []byte {
	for _, value := range values {
		if len(value) > 0 && string(value) != "null" {
			return value
		}
	}
	return nil
}

// unmarshal decodes JSON, and words a failure for a user.
func unmarshal[T any](data []byte, into *T) error {
	err := json.Unmarshal(data, into)
	mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case isMistyped && mistyped.Field != "":
		return fmt.Errorf("%s cannot be a JSON %.40s", mistyped.Field, mistyped.Value)
	case isMistyped:
		return errors.New("it is not a JSON object, so it cannot be a config.json")
	case err != nil:
		return fmt.Errorf("it is neither a GGUF file nor JSON: %w", err)
	}
	return nil
}

// These limits are far above any model, and keep every sum of weights within 63 bits.
const (
	maxLayers     = 1 << 10
	maxHeads      = 1 << 12
	maxExperts    = 1 << 13
	maxHidden     = 1 << 17
	maxWidth      = 1 << 19
	maxVocabulary = 1 << 24
	maxWindow     = 1 << 40
)

func (c *config) experts() int64 {
	return cmp.Or(c.Experts, c.LocalExperts, c.RoutedExperts)
}

// check reports the first dimension that is out of range. If complete is set, so is one that is needed and absent.
func (c *config) check(complete bool) error {
	latent := c.KVRank > 0
	linear := c.FullInterval > 0
	dimensions := []struct {
		key          string
		value, limit int64
		needed       bool
	}{
		{"num_hidden_layers", c.Layers, maxLayers, true},
		{"hidden_size", c.Hidden, maxHidden, true},
		{"vocab_size", c.Vocabulary, maxVocabulary, true},
		{"num_attention_heads", c.Heads, maxHeads, true},
		{"num_key_value_heads", c.KVHeads, c.Heads, false},
		{"head_dim", c.HeadSize, maxHeads, false},
		{"intermediate_size", c.Intermediate, maxWidth, c.ExpertWidth == 0},
		{"sliding_window", c.Window, maxWindow, false},
		{"index_topk", c.SparseKeys, maxWindow, false},
		{"q_lora_rank", c.QueryRank, maxHidden, false},
		{"kv_lora_rank", c.KVRank, maxHidden, c.RopeSize > 0},
		{"qk_nope_head_dim", c.PlainSize, maxHeads, latent},
		{"qk_rope_head_dim", c.RopeSize, maxHeads, false},
		{"v_head_dim", c.ValueSize, maxHeads, latent},
		{"linear_num_key_heads", c.LinearKeyHeads, maxHeads, linear},
		{"linear_key_head_dim", c.LinearKeySize, maxHeads, linear},
		{"linear_num_value_heads", c.LinearValueHeads, maxHeads, linear},
		{"linear_value_head_dim", c.LinearValueSize, maxHeads, linear},
		{"linear_conv_kernel_dim", c.LinearKernel, maxHeads, false},
		{"the number of experts", c.experts(), maxExperts, c.ExpertWidth > 0 || c.ActiveExperts > 0},
		{"num_experts_per_tok", c.ActiveExperts, c.experts(), c.experts() > 0},
		{"moe_intermediate_size", c.ExpertWidth, maxWidth, false},
		{"n_shared_experts", c.SharedExperts, maxExperts, false},
		{"shared_expert_intermediate_size", c.SharedWidth, maxWidth, false},
	}
	for _, d := range dimensions {
		if d.value < 0 || d.value > d.limit {
			return fmt.Errorf("%s is %d, and must be from 1 to %d", d.key, d.value, d.limit)
		}
		if d.value == 0 && d.needed && complete {
			return fmt.Errorf("%s is missing or 0", d.key)
		}
	}
	if complete && len(c.LayerTypes) > 0 && int64(len(c.LayerTypes)) < c.Layers {
		return fmt.Errorf("layer_types has %d entries for %d layers", len(c.LayerTypes), c.Layers)
	}
	return nil
}
