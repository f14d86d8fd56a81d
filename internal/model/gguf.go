package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	gguf "github.com/gpustack/gguf-parser-go"
)

// maxWeights bounds the parameters of a GGUF model, a thousand times above the largest.
const maxWeights = 1 << 50

// ggufWindowPatterns lists the architectures whose attention is known. In one with a period, the last layer of each
// period sees all keys. In the others, any window applies to every layer.
var ggufWindowPatterns = map[string]int64{
	"llama": 0, "granite": 0, "olmo2": 0, "smollm3": 0, "mistral3": 0, "phi3": 0,
	"qwen2": 0, "qwen2moe": 0, "qwen2vl": 0, "qwen25vl": 0, "qwen3": 0, "qwen3moe": 0, "qwen3vl": 0, "qwen3vlmoe": 0,
	"qwen3next": 0, "qwen35": 0, "qwen35moe": 0, "deepseek2": 0, "glm4": 0, "glm4moe": 0, "minimax-m2": 0,
	"gemma": 0, "gemma2": 2, "gemma3": 6, "gpt-oss": 2, "gptoss": 2,
}

var (
	layerTensor = regexp.MustCompile(`^blk\.(\d{1,9})\.(.+)`)
	// otherTower matches the tensors of a vision or audio encoder, and of layers for speculation.
	otherTower       = regexp.MustCompile(`^(v|a|mm|mtp)\.`)
	projectionTensor = regexp.MustCompile(
		`^(attn_(q|k|v|qkv|output|out|gate|q_a|q_b|kv_a_mqa|kv_b|k_b|v_b)|ssm_(in|out|ba|alpha|beta))\.weight$`)
	mlpTensor = regexp.MustCompile(`^ffn_(gate|up|down|gate_up|gate_inp)(_exps|_shexp)?\.weight$`)
)

// ggufModel is the header of a GGUF file.
type ggufModel struct {
	architecture string
	// numbers holds the metadata that are whole numbers, by their keys.
	numbers map[string]int64
	tensors []gguf.GGUFTensorInfo
}

// readGGUF reads the header of a file, and of its other shards.
func readGGUF(path string) (*Model, error) {
	file, err := gguf.ParseGGUFFile(path, gguf.SkipLargeMetadata())
	if err != nil {
		return nil, fmt.Errorf("the GGUF file cannot be read: %w", err)
	}
	g := ggufModel{numbers: map[string]int64{}, tensors: file.TensorInfos}
	for _, entry := range file.Header.MetadataKV {
		if entry.ValueType.IsNumeric() {
			g.numbers[entry.Key] = gguf.ValueNumeric[int64](entry)
		}
		if entry.Key == "general.architecture" {
			g.architecture, _ = entry.Value.(string)
		}
	}
	if g.numbers["split.tensors.count"] > int64(len(g.tensors)) {
		return nil, errors.New("it is one shard of a model; to find the other shards, " +
			"reprise needs a file name such as NAME-00001-of-00003.gguf")
	}
	return g.model()
}

// ParseListing reads the header of a GGUF file in the form in which Ollama's /api/show gives it.
func ParseListing(data []byte) (*Model, error) {
	var listing struct {
		Metadata map[string]json.RawMessage `json:"model_info"`
		Tensors  []struct {
			Name, Type string
			Shape      []uint32
		}
	}
	if err := unmarshal(data, &listing); err != nil {
		return nil, err
	}
	g := ggufModel{numbers: map[string]int64{}}
	g.architecture, _ = strconv.Unquote(string(listing.Metadata["general.architecture"]))
	for key, value := range listing.Metadata {
		g.numbers[key], _ = strconv.ParseInt(string(value), 10, 64)
	}
	for _, listed := range listing.Tensors {
		kind, known := tensorTypeNamed(listed.Type)
		if !known {
			return nil, fmt.Errorf("the type %.60q of a tensor is not known", listed.Type)
		}
		tensor := gguf.GGUFTensorInfo{Name: listed.Name, Type: kind}
		for _, size := range listed.Shape {
			tensor.Dimensions = append(tensor.Dimensions, uint64(size))
		}
		g.tensors = append(g.tensors, tensor)
	}
	return g.model()
}

func tensorTypeNamed(name string) (gguf.GGMLType, bool) {
	for kind := range gguf.GGMLType(256) {
		trait, _ := kind.Trait()
		if trait.BlockSize > 0 && strings.EqualFold(kind.String(), name) {
			return kind, true
		}
	}
	return 0, false
}

// number returns a key of the architecture's own, or 0 if it is absent or no number.
func (g *ggufModel) number(key string) int64 {
	return g.numbers[g.architecture+"."+key]
}

func (g *ggufModel) find(name string) *gguf.GGUFTensorInfo {
	i := slices.IndexFunc(g.tensors, func(t gguf.GGUFTensorInfo) bool { return t.Name == name })
	if i < 0 {
		return nil
	}
	return &g.tensors[i]
}

func (g *ggufModel) model() (*Model, error) {
	embedding := g.find("token_embd.weight")
	layers := g.number("block_count") - g.number("nextn_predict_layers")
	if embedding == nil || len(embedding.Dimensions) != 2 || layers < 1 {
		return nil, errors.New("it has no token embedding or no layers, so it is not a whole language model")
	}
	m := &Model{
		Architecture:  g.architecture,
		Layers:        int(layers),
		Hidden:        int64(embedding.Dimensions[0]),
		Vocabulary:    int64(embedding.Dimensions[1]),
		Experts:       g.number("expert_count"),
		ActiveExperts: g.number("expert_used_count"),
		KVBits:        16,
	}
	if err := m.check(); err != nil {
		return nil, err
	}
	tied := g.find("output.weight") == nil
	recurrent := map[int]bool{}
	parameters := 0.0
	for _, tensor := range g.tensors {
		layer, name := splitTensorName(tensor.Name)
		if layer >= m.Layers || otherTower.MatchString(name) {
			continue
		}
		parameters += elementsOf(tensor)
		if parameters > maxWeights {
			return nil, fmt.Errorf("its tensors have over %d elements", int64(maxWeights))
		}
		recurrent[layer] = recurrent[layer] || name == "ssm_out.weight"
		m.addTensor(name, tensor, tied)
	}
	g.addAttention(m, recurrent)
	return m, m.check()
}

// splitTensorName returns a tensor's layer, or -1 if it is in none, and its name within that.
func splitTensorName(name string) (layer int, rest string) {
	parts := layerTensor.FindStringSubmatch(name)
	if parts == nil {
		return -1, name
	}
	layer, _ = strconv.Atoi(parts[1])
	return layer, parts[2]
}

func elementsOf(tensor gguf.GGUFTensorInfo) float64 {
	elements := 1.0
	for _, size := range tensor.Dimensions {
		elements *= float64(size)
	}
	return elements
}

func (m *Model) addTensor(name string, tensor gguf.GGUFTensorInfo, tied bool) {
	trait, _ := tensor.Type.Trait()
	w := Weights{Role: Small, Precision: Float16, Parameters: int64(elementsOf(tensor))}
	w.Bytes = w.Parameters / int64(trait.BlockSize) * int64(trait.TypeSize)
	w.Routed = strings.Contains(name, "_exps")
	// ggml rounds activations to 8 bits to multiply them with quantized weights, or to 4 where the GPU has FP4.
	switch {
	case tensor.Type == gguf.GGMLTypeMXFP4 || tensor.Type == gguf.GGMLTypeNVFP4:
		w.Precision = FP4
	case trait.Quantized:
		w.Precision = Int8
	}
	isEmbedding := name == "token_embd.weight"
	isVector := len(tensor.Dimensions) < 2 || strings.HasSuffix(name, ".bias") || strings.HasPrefix(name, "ssm_conv1d")
	switch {
	case name == "output.weight" || isEmbedding && tied:
		w.Role = Head
	case isEmbedding:
		w.Lookup = true
	case isVector:
	case projectionTensor.MatchString(name):
		w.Role = AttentionProjections
	case mlpTensor.MatchString(name):
		w.Role = MLP
	default:
		m.markUnknown(fmt.Sprintf("the purpose of the tensor %.60q is not known", tensor.Name), layerRoles...)
	}
	m.addWeights(w)
}

// addAttention adds the cache or the state of each layer. recurrent is set for the layers of linear attention.
func (g *ggufModel) addAttention(m *Model, recurrent map[int]bool) {
	period, known := ggufWindowPatterns[g.architecture]
	heads := g.number("attention.head_count")
	if !known || heads < 1 {
		m.markUnknown(fmt.Sprintf("the attention of the architecture %.60q is not known", g.architecture), Attention)
		return
	}
	key := cmp.Or(g.number("attention.key_length_mla"), g.number("attention.key_length"), m.Hidden/heads)
	value := cmp.Or(g.number("attention.value_length_mla"), g.number("attention.value_length"), key)
	// Where the KV heads differ among the layers, they are a list and no number. One is then the least.
	kvHeads := max(1, g.number("attention.head_count_kv"))
	cache := Cache{Heads: heads, KVHeads: kvHeads, Stored: key + value, Multiplied: key + value}
	if rank := g.number("attention.kv_lora_rank"); rank > 0 {
		cache.KVHeads = 1
		cache.Stored = rank + g.number("rope.dimension_count")
	}
	for layer := range m.Layers {
		if recurrent[layer] {
			elements := g.number("ssm.inner_size") * g.number("ssm.state_size")
			m.State.Elements += elements
			m.State.Bytes += 4 * elements
			continue
		}
		cache.Window = g.number("attention.sliding_window")
		if period > 0 && int64(layer+1)%period == 0 {
			cache.Window = 0
		}
		m.addCache(cache)
	}
}
