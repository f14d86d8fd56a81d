// Package model says how many bytes a GPU must read, and how many operations it must do, for a step of a model.
//
// [Read] reduces a Hugging Face configuration or a GGUF file to a [Model], which holds sums of weights and the
// shapes of the caches. [Model.Cost] prices a step from those. Every cost is a lower bound: what an engine could
// avoid, such as activations that stay in a cache, is left out, and what is not understood is marked as unknown.
package model

import (
	"fmt"
	"slices"
)

// Role is a part of a model.
type Role uint8

// These are the roles. Roles is their number.
const (
	// AttentionProjections is the matrix products before and after attention of any kind.
	AttentionProjections Role = iota
	// Attention is the work on the KV cache, or on the state of linear attention.
	Attention
	// MLP takes in experts, shared experts and routers.
	MLP
	// Small is norms, biases, the embedding and other small kernels.
	Small
	Communication
	Head
	Sampler
	Roles
)

var roleNames = []string{
	"attention_projections", "attention", "mlp", "small_kernels", "communication", "output_head", "sampler",
}

func (r Role) String() string { return roleNames[r] }

// MarshalText returns the role's name.
func (r Role) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a role's name.
func (r *Role) UnmarshalText(text []byte) error { return parseName(r, roleNames, text) }

// Precision is a kind of arithmetic. That of some weights is the fastest that their checkpoint allows, so it is
// Float16 for 4-bit weights that are multiplied with 16-bit activations.
type Precision uint8

// These are the precisions. Precisions is their number.
const (
	Float32 Precision = iota
	// Float16 stands for bfloat16 too.
	Float16
	FP8
	FP4
	Int8
	Precisions
)

var precisionNames = []string{"fp32", "fp16", "fp8", "fp4", "int8"}

func (p Precision) String() string { return precisionNames[p] }

// MarshalText returns the precision's name.
func (p Precision) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads a precision's name.
func (p *Precision) UnmarshalText(text []byte) error { return parseName(p, precisionNames, text) }

func parseName[T ~uint8](value *T, names []string, text []byte) error {
	i := slices.Index(names, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not one of %v", text, names)
	}
	*value = T(i)
	return nil
}

// Model is the dimensions of a language model, without any vision tower or layers for speculation.
type Model struct {
	// Architecture is the model's type, such as "qwen3".
	Architecture string `json:"architecture"`
	Layers       int    `json:"layers"`
	// Hidden is the width of the residual stream.
	Hidden     int64 `json:"hidden"`
	Vocabulary int64 `json:"vocabulary"`
	// Experts is the routed experts of a layer, of which a token takes ActiveExperts. Both are 0 in a dense model.
	Experts       int64 `json:"experts"`
	ActiveExperts int64 `json:"active_experts"`
	// KVBits is the size of an element of the KV cache, unless the engine is told otherwise.
	KVBits int `json:"kv_bits"`
	// Weights has an entry for each kind of weights, summed over the layers.
	Weights []Weights `json:"weights"`
	// Caches has an entry for each kind of attention layer that keeps keys and values.
	Caches []Cache `json:"caches"`
	// State is what the layers of linear attention keep for one request, in all. It is zero without such layers.
	State State `json:"state,omitzero"`
	// Unknown names the roles whose cost is not known, and for which no floor may be shown.
	Unknown []string `json:"unknown,omitempty"`
	// WhyUnknown says what was not understood. It is empty if Unknown is.
	WhyUnknown string `json:"why_unknown,omitempty"`
}

// Weights is the sum of the tensors that a step uses in the same way.
type Weights struct {
	Role      Role      `json:"role"`
	Precision Precision `json:"precision"`
	// Routed is set for the weights of routed experts, of which a token uses only some.
	Routed bool `json:"routed,omitempty"`
	// Lookup is set for a table of which a token reads one row. An embedding that is also the head counts as the head.
	Lookup     bool  `json:"lookup,omitempty"`
	Parameters int64 `json:"parameters"`
	// Bytes takes in the scales of quantized weights.
	Bytes int64 `json:"bytes"`
}

// Cache is the shape of some attention layers that are alike.
type Cache struct {
	Layers int64 `json:"layers"`
	// Heads counts query heads.
	Heads int64 `json:"heads"`
	// KVHeads is 1 for latent attention.
	KVHeads int64 `json:"kv_heads"`
	// Stored is the elements that a KV head keeps for a token: a key and a value, or the latent vector.
	Stored int64 `json:"stored"`
	// Multiplied is the multiplications that a query head does for one key and its value.
	Multiplied int64 `json:"multiplied"`
	// Window is the most keys that a query must see, or 0 if it sees them all.
	Window int64 `json:"window,omitempty"`
}

// State is the size of a recurrent state.
type State struct {
	Elements int64 `json:"elements"`
	Bytes    int64 `json:"bytes"`
}

// Size returns the number of the model's parameters, and the bytes that they take.
func (m *Model) Size() (parameters, bytes int64) {
	for _, w := range m.Weights {
		parameters += w.Parameters
		bytes += w.Bytes
	}
	return parameters, bytes
}

func (m *Model) addWeights(w Weights) {
	i := slices.IndexFunc(m.Weights, func(other Weights) bool {
		other.Parameters = w.Parameters
		other.Bytes = w.Bytes
		return other == w
	})
	if i < 0 {
		m.Weights = append(m.Weights, w)
		return
	}
	m.Weights[i].Parameters += w.Parameters
	m.Weights[i].Bytes += w.Bytes
}

// addCache adds one layer of a shape.
func (m *Model) addCache(c Cache) {
	i := slices.IndexFunc(m.Caches, func(other Cache) bool {
		other.Layers = c.Layers
		return other == c
	})
	if i < 0 {
		i = len(m.Caches)
		m.Caches = append(m.Caches, c)
	}
	m.Caches[i].Layers++
}

// markUnknown withholds the floors of some roles. The first reason is kept.
func (m *Model) markUnknown(why string, roles ...Role) {
	if m.WhyUnknown == "" {
		m.WhyUnknown = why
	}
	for _, role := range roles {
		if !slices.Contains(m.Unknown, role.String()) {
			m.Unknown = append(m.Unknown, role.String())
		}
	}
}

// layerRoles are the roles whose cost depends on what a layer is made of.
var layerRoles = []Role{AttentionProjections, Attention, MLP, Small, Communication}
