package model

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// fullWidth matches the names of formats that are no quantization.
var fullWidth = regexp.MustCompile(`^(|none|unknown|auto|(b?f|fp|b?float)(16|32))$`)

// loadFormats holds the formats to which engines convert 16-bit weights as they load them, by the setting's value.
var loadFormats = map[string]format{
	"fp8":              fp8,
	"fp8_per_tensor":   fp8,
	"fp8_per_block":    fp8,
	"mxfp8":            {8.25, FP8},
	"eetq":             {8, Float16},
	"bitsandbytes":     {4.125, Float16},
	"bitsandbytes-nf4": {4.125, Float16},
	"bitsandbytes-fp4": {4.125, Float16},
}

// ServedAs returns the model as an engine holds it that names a quantization, such as "fp8". That is m itself if the
// name is empty or the checkpoint is quantized already. If the name does not tell the weights' size, that is unknown.
func (m *Model) ServedAs(quantization string) *Model {
	name := strings.ToLower(quantization)
	isQuantized := func(w Weights) bool { return w.Bytes < 2*w.Parameters }
	if fullWidth.MatchString(name) || slices.ContainsFunc(m.Weights, isQuantized) {
		return m
	}
	served := *m
	served.Weights = slices.Clone(m.Weights)
	served.Unknown = slices.Clone(m.Unknown)
	f, known := loadFormats[name]
	if !known {
		why := fmt.Sprintf("the engine's weights are %.60q, but the configuration describes 16-bit weights", quantization)
		served.markUnknown(why, AttentionProjections, MLP, Head)
		return &served
	}
	for i, w := range served.Weights {
		if w.Role == AttentionProjections || w.Role == MLP {
			served.Weights[i] = f.weights(w.Role, w.Parameters)
			served.Weights[i].Routed = w.Routed
		}
	}
	return &served
}
