package model

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxConfigBytes is far above the largest configurations, which list every quantized module.
const maxConfigBytes = 64 << 20

// notFinite matches the numbers that Python writes, and that JSON does not have.
var notFinite = regexp.MustCompile(`([:,\[]\s*)(?:-?Infinity|NaN)\b`)

// Read reads a Hugging Face config.json or a GGUF file, or the folder of either. An architecture that it does not
// know is no error, but fills [Model.Unknown].
func Read(path string) (*Model, error) {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		path, err = chooseFile(path)
	}
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	m, err := readFile(path, bufio.NewReader(file))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// chooseFile returns a folder's config.json, or else its one GGUF model.
func chooseFile(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	var models []string
	for _, entry := range entries {
		name := entry.Name()
		if name == "config.json" {
			return filepath.Join(dir, name), nil
		}
		laterShard := strings.Contains(name, "-of-") && !strings.Contains(name, "-00001-of-")
		if filepath.Ext(name) == ".gguf" && !laterShard && !strings.HasPrefix(name, "mmproj") {
			models = append(models, name)
		}
	}
	switch len(models) {
	case 0:
		return "", fmt.Errorf("%s has no config.json and no GGUF file", dir)
	case 1:
		return filepath.Join(dir, models[0]), nil
	}
	return "", fmt.Errorf("%s has %d GGUF models; give one, such as %s", dir, len(models), models[0])
}

func readFile(path string, file *bufio.Reader) (*Model, error) {
	// A file that is too short to have the mark fails as JSON.
	mark, _ := file.Peek(4)
	if bytes.Equal(mark, []byte("GGUF")) {
		return readGGUF(path)
	}
	data, err := readText(file)
	if err != nil {
		return nil, err
	}
	if filepath.Base(path) != "config.json" {
		return parseConfig(data, nil)
	}
	// Model Optimizer describes its quantization in a file of its own.
	dir := filepath.Dir(path)
	beside, err := readTextFile(filepath.Join(dir, "hf_quant_config.json"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("hf_quant_config.json: %w", err)
	}
	m, err := parseConfig(data, beside)
	if err != nil {
		return nil, err
	}
	m.checkAgainst(storedBytes(dir))
	return m, nil
}

func readTextFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return readText(file)
}

func readText(file io.Reader) ([]byte, error) {
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(decoded, maxConfigBytes+1))
	if len(data) > maxConfigBytes {
		return nil, fmt.Errorf(
			"it is not a GGUF file, and it is too large for a config.json, which may have at most %d MiB", maxConfigBytes>>20)
	}
	return notFinite.ReplaceAll(data, []byte("${1}null")), err
}

// storedBytes returns the size of the safetensors in a folder, or 0 if that is not known.
func storedBytes(dir string) int64 {
	// A file of a few bytes is only Git's pointer to the weights.
	const pointerBytes = 1024
	info, err := os.Stat(filepath.Join(dir, "model.safetensors"))
	if err == nil && info.Size() > pointerBytes {
		return info.Size()
	}
	var index struct {
		Metadata struct {
			TotalSize float64 `json:"total_size"`
		}
	}
	data, err := readTextFile(filepath.Join(dir, "model.safetensors.index.json"))
	if err != nil || json.Unmarshal(data, &index) != nil {
		return 0
	}
	return int64(index.Metadata.TotalSize)
}

// checkAgainst withholds the floors of the weights if the checkpoint is clearly smaller than they are, as it is
// when its configuration does not tell of its quantization.
func (m *Model) checkAgainst(stored int64) {
	_, implied := m.Size()
	if stored <= 0 || float64(stored) > 0.95*float64(implied) {
		return
	}
	why := fmt.Sprintf("config.json implies %s of weights, but the safetensors have %s",
		humanize.Bytes(uint64(implied)), humanize.Bytes(uint64(stored)))
	m.markUnknown(why, AttentionProjections, MLP, Head)
}

// Decode reads a model from its own JSON, as a run stores it.
func Decode(data []byte) (*Model, error) {
	m := &Model{}
	if err := unmarshal(data, m); err != nil {
		return nil, err
	}
	return m, m.check()
}

// check refuses dimensions that no model has.
func (m *Model) check() error {
	counts := []int64{m.ActiveExperts, m.Experts - m.ActiveExperts, m.State.Elements, m.State.Bytes}
	for _, w := range m.Weights {
		counts = append(counts, w.Parameters, w.Bytes)
	}
	for _, c := range m.Caches {
		counts = append(counts, c.Layers, c.Heads, c.KVHeads, c.Stored, c.Multiplied, c.Window)
	}
	routed := slices.ContainsFunc(m.Weights, func(w Weights) bool { return w.Routed })
	switch {
	case m.Layers < 0 || m.Layers > maxLayers:
		return fmt.Errorf("it has %d layers, but the limit is %d", m.Layers, maxLayers)
	case slices.Min(counts) < 0 || slices.Max(counts) > 8*maxWeights || m.Hidden < 0 || m.Vocabulary < 0:
		return errors.New("it has a dimension that is negative or absurdly large")
	case routed && m.ActiveExperts == 0:
		return errors.New("it has experts, but does not say how many are active for each token")
	}
	return nil
}
