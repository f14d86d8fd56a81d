package hardware

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/model"
	"github.com/reprise/reprise/internal/testenv"
)

func TestNamesOfGPUs(t *testing.T) {
	for name, want := range map[string]string{
		"NVIDIA A10": "A10", "a10": "A10", "NVIDIA A10G": "A10G", "A100": "A100 SXM 80GB", "Tesla T4": "T4",
		"NVIDIA A100-SXM4-80GB": "A100 SXM 80GB", "NVIDIA A100-SXM4-40GB": "A100 SXM 40GB",
		"a100 40 GB": "A100 SXM 40GB", "NVIDIA A100 80GB PCIe": "A100 PCIe 80GB", "NVIDIA A100-PCIE-40GB": "A100 PCIe 40GB",
		"NVIDIA H100 80GB HBM3": "H100 SXM", "h100_sxm": "H100 SXM", "NVIDIA H100 PCIe": "H100 PCIe",
		"NVIDIA H100 NVL": "H100 NVL", "H100 94GB": "H100 NVL", "NVIDIA H200": "H200", "NVIDIA H20": "H20",
		"NVIDIA GH200 480GB": "GH200", "NVIDIA B200": "B200", "NVIDIA GB200": "GB200", "NVIDIA B300 SXM6 AC": "B300",
		"NVIDIA GB10": "GB10", "NVIDIA L4": "L4", "NVIDIA L40": "L40", "NVIDIA L40S": "L40S",
		"NVIDIA GeForce RTX 3090": "RTX 3090", "NVIDIA GeForce RTX 3090 Ti": "RTX 3090 Ti", "rtx4090": "RTX 4090",
		"5090": "RTX 5090", "NVIDIA RTX 6000 Ada Generation": "RTX 6000 Ada", "AMD Instinct MI300X": "MI300X",
		"RTX PRO 6000": "RTX PRO 6000 Workstation",
		"NVIDIA RTX PRO 6000 Blackwell Server Edition":            "RTX PRO 6000 Server",
		"NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition": "RTX PRO 6000 Max-Q",
		"NVIDIA RTX PRO 5000 72GB Blackwell":                      "RTX PRO 5000",

		// These are other GPUs than those whose names they nearly have.
		"": "", "NVIDIA RTX A1000": "", "NVIDIA GeForce RTX 4090 Laptop GPU": "", "NVIDIA GeForce RTX 4090 D": "",
		"NVIDIA A100-SXM4-40GB MIG 1g.5gb": "", "NVIDIA A10-4Q": "", "NVIDIA H20-3e": "", "Quadro RTX 6000": "",
		"Tesla V100S-PCIE-32GB": "", "AMD Instinct MI300A": "", "A10 H100": "",
	} {
		peaks, found := Lookup(name)
		if peaks.Name != want || found != (want != "") {
			t.Errorf("%q: got %q, want %q", name, peaks.Name, want)
		}
	}
	for _, g := range table {
		if peaks, _ := Lookup(g.name); peaks.Name != g.name {
			t.Errorf("%s is taken for %q", g.name, peaks.Name)
		}
	}
}

func TestTheValuesOfTheFlag(t *testing.T) {
	type figures struct {
		name            string
		count           int
		bandwidth, fp16 float64
	}
	for value, want := range map[string]figures{
		"A10":                               {"A10", 0, 600e9, 125e12},
		"4xH100":                            {"H100 SXM", 4, 3350e9, 989e12},
		"2 x NVIDIA A10, bandwidth=0.5TB/s": {"A10", 2, 500e9, 125e12},
		"bandwidth=600,bf16=70 TFLOP/s":     {"", 0, 600e9, 70e12},
		"My card,Bandwidth=273 GB/s":        {"My card", 0, 273e9, 0},
	} {
		p, err := Parse(value)
		testenv.Check(t, err)
		if got := (figures{p.Name, p.Count, p.Bandwidth, p.FLOPs[model.Float16]}); got != want {
			t.Errorf("%s: got %+v, want %+v", value, got, want)
		}
	}
	for value, want := range map[string]string{
		"A11":                   `no GPU is known as "A11"`,
		"fp16=125":              "needs a known GPU's name or the bandwidth",
		"A10,speed=1":           `"speed=1" is not a known figure`,
		"bandwidth=0":           "is not a bandwidth from 1GB/s",
		"bandwidth=-600":        "is not a bandwidth from 1GB/s",
		"A10,link=400Gb/s":      "is not a bandwidth from 1GB/s",
		"A10,fp16=NaN":          "is not a number of TFLOP/s",
		"bandwidth=1,008GB/s":   `"008GB/s" is not a known figure`,
		"A10,fp16=125000000000": "is not a number of TFLOP/s",
	} {
		if _, err := Parse(value); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", value, err, want)
		}
	}
}

func TestFloors(t *testing.T) {
	type flops = [model.Precisions]int64
	for _, test := range []struct {
		gpu          string
		cost         model.Cost
		ms           int64
		computeBound bool
	}{
		{"A10", model.Cost{Bytes: 15e9, FLOPs: flops{model.Float16: 15e9}}, 25, false},
		{"A10", model.Cost{Bytes: 15e9, FLOPs: flops{model.Float16: 125e12, model.Int8: 125e12}}, 1500, true},
		{"A10", model.Cost{FLOPs: flops{model.FP4: 125e12}}, 1000, true},
		{"H100", model.Cost{FLOPs: flops{model.FP4: 989e12}}, 500, true},
		{"H100", model.Cost{LinkBytes: 45e9}, 100, false},
		{"bandwidth=1000", model.Cost{Bytes: 1e9, LinkBytes: 1e12, FLOPs: flops{model.FP8: 1e15}}, 1, false},
	} {
		peaks, err := Parse(test.gpu)
		testenv.Check(t, err)
		if ns, computeBound := peaks.Floor(test.cost); ns != test.ms*1e6 || computeBound != test.computeBound {
			t.Errorf("%+v: got %d ns and %v", test, ns, computeBound)
		}
	}
}

func TestTheManualListsEveryGPU(t *testing.T) {
	manual := string(testenv.Read(t, testenv.Root()+"/docs/roofline.md"))
	manual = strings.Join(strings.Fields(manual), " ")
	for _, g := range table {
		if !strings.Contains(manual, " "+g.name+",") && !strings.Contains(manual, " "+g.name+" |") {
			t.Errorf("docs/roofline.md lacks the %s", g.name)
		}
	}
}
