// Package hardware knows the peak rates of GPUs, and turns the cost of some work into the least time that it takes.
package hardware

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/reprise/reprise/internal/model"
)

// Peaks is the most that one GPU can do.
type Peaks struct {
	// Name is empty for figures without a name.
	Name string
	// Bandwidth is that of the GPU's memory, in bytes a second.
	Bandwidth float64
	// FLOPs holds operations a second on dense matrices. It is 0 for a precision that is lacking or not known.
	FLOPs [model.Precisions]float64
	// Link is the bytes a second that the GPU can send to others, or 0 if that is not known.
	Link float64
	// HasOwnFigures is set if the user gave any of the figures.
	HasOwnFigures bool
	// Source says where the figures are from.
	Source string
	// Count is how many such GPUs a user said that the engine has, or 0.
	Count int
}

// Has reports whether the GPU computes in a precision.
func (p Peaks) Has(precision model.Precision) bool {
	return p.FLOPs[precision] > 0
}

// rate returns the peak for a precision, or else for the next wider one that the GPU has. It is 0 if there is none.
func (p Peaks) rate(precision model.Precision) float64 {
	switch {
	case p.Has(precision) || precision == model.Float32:
		return p.FLOPs[precision]
	case precision == model.Int8:
		return p.rate(model.Float16)
	}
	return p.rate(precision - 1)
}

// Floor returns the least time for a cost, and whether arithmetic sets it. A peak that is not known sets no limit.
func (p Peaks) Floor(cost model.Cost) (ns int64, computeBound bool) {
	computing := p.ComputeSeconds(cost)
	moving := max(seconds(cost.Bytes, p.Bandwidth), seconds(cost.LinkBytes, p.Link))
	return int64(min(max(computing, moving)*1e9, 1<<58)), computing > moving
}

// ComputeSeconds returns the least time for the arithmetic of a cost. It is 0 if no peak is known.
func (p Peaks) ComputeSeconds(cost model.Cost) float64 {
	var total float64
	for precision := range model.Precisions {
		total += seconds(cost.FLOPs[precision], p.rate(precision))
	}
	return total
}

func seconds(count int64, rate float64) float64 {
	if rate <= 0 {
		return 0
	}
	return float64(count) / rate
}

var countPrefix = regexp.MustCompile(`^ *([1-9][0-9]{0,3}) *[xX×] *`)

// Parse reads the value of --hardware: a GPU's name, figures, or a name and the figures that replace its own.
// A number of GPUs may come first. An example is "2 x H100 PCIe,bandwidth=1.9TB/s,fp16=700".
func Parse(flagValue string) (Peaks, error) {
	count := 0
	if found := countPrefix.FindStringSubmatch(flagValue); found != nil {
		count, _ = strconv.Atoi(found[1])
		flagValue = flagValue[len(found[0]):]
	}
	items := strings.Split(flagValue, ",")
	var p Peaks
	known := false
	if !strings.Contains(items[0], "=") {
		name := strings.TrimSpace(items[0])
		items = items[1:]
		p, known = Lookup(name)
		if !known {
			p.Name = name
		}
	}
	p.Count = count
	for _, item := range items {
		if err := p.set(item); err != nil {
			return Peaks{}, fmt.Errorf("--hardware: %w", err)
		}
	}
	p.HasOwnFigures = len(items) > 0
	const example = "such as bandwidth=600GB/s,fp16=125"
	switch {
	case p.Bandwidth == 0 && len(items) == 0:
		return Peaks{}, fmt.Errorf("--hardware: no GPU is known as %.60q; give its peak rates, %s, or name one of %s",
			p.Name, example, names())
	case p.Bandwidth == 0:
		return Peaks{}, fmt.Errorf("--hardware needs a known GPU's name or the bandwidth, %s", example)
	case !known:
		p.Source = "--hardware"
	case len(items) > 0:
		p.Source = "--hardware, and " + p.Source
	}
	return p, nil
}

// set takes one figure, such as "fp16=125".
func (p *Peaks) set(item string) (err error) {
	key, value, _ := strings.Cut(item, "=")
	key = strings.ToLower(strings.TrimSpace(key))
	value = strings.TrimSpace(value)
	var precision model.Precision
	switch {
	case key == "bandwidth":
		p.Bandwidth, err = parseBandwidth(value)
	case key == "link":
		p.Link, err = parseBandwidth(value)
	case precision.UnmarshalText([]byte(strings.Replace(key, "bf16", "fp16", 1))) == nil:
		p.FLOPs[precision], err = parseFLOPs(value)
	default:
		return fmt.Errorf("%.60q is not a known figure; the figures are bandwidth, link, fp32, fp16, fp8, fp4 and int8",
			item)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// parseBandwidth reads a size a second. A bare number is in GB/s, as in datasheets.
func parseBandwidth(text string) (float64, error) {
	size := strings.TrimSuffix(text, "/s")
	if strings.Trim(size, "0123456789.") == "" {
		size += "GB"
	}
	bytes, err := humanize.ParseBytes(size)
	inBits := strings.HasSuffix(size, "b") && size != strings.ToLower(size)
	if err != nil || inBits || bytes < 1e9 || bytes > 1e15 {
		return 0, fmt.Errorf("%.60q is not a bandwidth from 1GB/s to 1000TB/s", text)
	}
	return float64(bytes), nil
}

// parseFLOPs reads a number of TFLOP/s, with or without that unit.
func parseFLOPs(text string) (float64, error) {
	number := strings.ToLower(text)
	for _, unit := range []string{"tflop/s", "tflops", "tops", "t"} {
		number = strings.TrimSuffix(number, unit)
	}
	tera, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	plausible := tera >= 0.01 && tera <= 1e6
	if err != nil || !plausible {
		return 0, fmt.Errorf("%.60q is not a number of TFLOP/s from 0.01 to 1000000", text)
	}
	return tera * 1e12, nil
}
