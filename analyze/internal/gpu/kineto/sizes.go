package kineto

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
)

// maxDimension bounds each dimension of a product. A record that claims more is damaged.
const maxDimension = 1 << 32

// fp4 is the type of which PyTorch packs two in a byte.
var fp4 = timeline.Element{Name: "fp4", Bits: 4}

// elementOf returns the type that an operator's or a kernel's record names, or the zero value.
func elementOf(recorded string) timeline.Element {
	name := strings.TrimPrefix(recorded, "c10::")
	switch name {
	case "BFloat16":
		return timeline.Element{Name: "bf16", Bits: 16}
	case "Half":
		return timeline.Element{Name: "fp16", Bits: 16}
	case "float", "Float":
		return timeline.Element{Name: "fp32", Bits: 32}
	case "double", "Double":
		return timeline.Element{Name: "fp64", Bits: 64}
	case "signed char", "unsigned char", "Char", "Byte":
		return timeline.Element{Name: "int8", Bits: 8}
	case "int", "Int":
		return timeline.Element{Name: "int32", Bits: 32}
	case "long int", "long", "Long":
		return timeline.Element{Name: "int64", Bits: 64}
	case "Float4_e2m1fn_x2":
		return fp4
	}
	if strings.HasPrefix(name, "Float8_") {
		return timeline.Element{Name: "fp8", Bits: 8}
	}
	return timeline.Element{}
}

// tensor is an argument of an operator.
type tensor struct {
	dimensions []int64
	element    timeline.Element
	// broadcast is set if its first dimension only repeats the same memory.
	broadcast bool
}

// arguments is what a trace with shapes records of an operator's arguments.
type arguments struct{ dimensions, types, strides, values []gjson.Result }

func argumentsOf(e *event) (a arguments) {
	gjson.ParseBytes(e.args).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "Input Dims":
			a.dimensions = value.Array()
		case "Input type":
			a.types = value.Array()
		case "Input Strides":
			a.strides = value.Array()
		case "Concrete Inputs":
			a.values = value.Array()
		}
		return true
	})
	return a
}

// tensor returns an argument. It has no dimensions unless it is a tensor of a known type that has elements.
func (a arguments) tensor(i int) tensor {
	if i >= min(len(a.dimensions), len(a.types)) {
		return tensor{}
	}
	t := tensor{element: elementOf(a.types[i].Str)}
	for _, recorded := range a.dimensions[i].Array() {
		length := recorded.Int()
		if length < 1 || length > maxDimension || t.element.Bits == 0 {
			return tensor{}
		}
		t.dimensions = append(t.dimensions, length)
	}
	t.broadcast = i < len(a.strides) && a.strides[i].Get("0").Raw == "0"
	return t
}

// bytes returns the size of a tensor's elements, or 0 if it has no dimensions.
func (t tensor) bytes() float64 {
	if len(t.dimensions) == 0 {
		return 0
	}
	size := max(1, float64(t.element.Bits)/8)
	for _, length := range t.dimensions {
		size *= float64(length)
	}
	return size
}

// rightFactor says how an operator takes its second factor.
type rightFactor uint8

// These are the ways.
const (
	// plain is K by N.
	plain rightFactor = iota
	// packedRows is N by K, in bytes that each hold two FP4 elements, as those of the first factor do.
	packedRows
	// hidden is behind a handle, and has the first factor's type. The argument before the first factor is the result.
	hidden
)

// productForm says how an operator that multiplies matrices takes them.
type productForm struct {
	// left is the position of the first factor. The second follows it.
	left    int
	right   rightFactor
	batched bool
	// resultBits is the width of the result's elements, or 0 if it is that of the factors. A scaled product can give
	// several widths, and engines ask for 16 bits.
	resultBits int64
}

// productForms lists the operators whose arguments have one meaning in every version. Those that only call one of
// them, such as aten::linear, are left out.
var productForms = map[string]productForm{
	"aten::mm":                            {},
	"aten::addmm":                         {left: 1},
	"aten::_addmm_activation":             {left: 1},
	"aten::bmm":                           {batched: true},
	"aten::baddbmm":                       {left: 1, batched: true},
	"aten::_int_mm":                       {resultBits: 32},
	"aten::_scaled_mm":                    {resultBits: 16},
	"_C::cutlass_scaled_mm":               {left: 1, resultBits: 16},
	"_C::cutlass_scaled_mm_azp":           {left: 1, resultBits: 16},
	"_C::cutlass_scaled_fp4_mm":           {left: 1, right: packedRows, resultBits: 16},
	"_C::onednn_mm":                       {left: 1, right: hidden},
	"sgl_kernel::fp8_scaled_mm":           {resultBits: 16},
	"sgl_kernel::fp8_blockwise_scaled_mm": {resultBits: 16},
	"sgl_kernel::int8_scaled_mm":          {resultBits: 16},
	"sgl_kernel::cutlass_scaled_fp4_mm":   {left: 1, right: packedRows, resultBits: 16},
}

// factors returns an operator's factors in the plain form, each with the batch as its first dimension.
func (f productForm) factors(a arguments) (left, right tensor) {
	left = a.tensor(f.left)
	right = a.tensor(f.left + 1)
	switch f.right {
	case packedRows:
		slices.Reverse(right.dimensions)
		left.element = fp4
		right.element = fp4
	case hidden:
		result := a.tensor(f.left - 1).dimensions
		if len(result) == 0 || len(left.dimensions) != 2 {
			return tensor{}, tensor{}
		}
		right = tensor{dimensions: []int64{left.dimensions[1], result[len(result)-1]}, element: left.element}
	case plain:
	}
	if !f.batched {
		left.dimensions = slices.Insert(left.dimensions, 0, 1)
		right.dimensions = slices.Insert(right.dimensions, 0, 1)
	}
	return left, right
}

// product returns what an operator multiplies, without its name. ok is false unless the factors fit each other.
func (f productForm) product(a arguments) (p timeline.Product, ok bool) {
	left, right := f.factors(a)
	if len(left.dimensions) != 3 || len(right.dimensions) != 3 || left.element != right.element {
		return p, false
	}
	p.Batch = left.dimensions[0]
	p.M = left.dimensions[1]
	p.K = left.dimensions[2]
	p.N = right.dimensions[2]
	p.Element = left.element
	if right.dimensions[0] != p.Batch || right.dimensions[1] != p.K {
		return p, false
	}
	if p.Element == fp4 {
		p.K *= 2
	}
	result := tensor{dimensions: []int64{p.Batch, p.M, p.N}, element: p.Element}
	if f.resultBits > 0 {
		result.element.Bits = f.resultBits
	}
	p.Bytes = result.bytes()
	for _, factor := range []tensor{left, right} {
		if factor.broadcast {
			factor.dimensions[0] = 1
		}
		p.Bytes += factor.bytes()
	}
	return p, true
}

// collectiveForm says how an operator that runs a collective takes its buffer.
type collectiveForm struct {
	pattern timeline.Pattern
	// buffer is the position of the input, and ranks that of the number of ranks, or 0 if there is none.
	buffer, ranks int
}

// collectiveForms lists the operators whose kernels do not record their own sizes.
var collectiveForms = map[string]collectiveForm{
	"vllm::all_reduce":               {pattern: timeline.AllReduce},
	"vllm::all_gather":               {pattern: timeline.AllGather, ranks: 2},
	"vllm::reduce_scatter":           {pattern: timeline.ReduceScatter, ranks: 2},
	"_C_custom_ar::all_reduce":       {pattern: timeline.AllReduce, buffer: 1},
	"sgl_kernel::all_reduce":         {pattern: timeline.AllReduce, buffer: 1},
	"symm_mem::multimem_all_reduce_": {pattern: timeline.AllReduce},
	"symm_mem::one_shot_all_reduce":  {pattern: timeline.AllReduce},
	"symm_mem::two_shot_all_reduce_": {pattern: timeline.AllReduce},
}

func (f collectiveForm) message(a arguments) timeline.Message {
	message := timeline.Message{
		Pattern: f.pattern,
		Bytes:   int64(min(a.tensor(f.buffer).bytes(), timeline.MaxMessageBytes+1)),
		PerRank: f.pattern == timeline.AllGather,
	}
	if f.ranks > 0 && f.ranks < len(a.values) {
		message.Ranks = int(a.values[f.ranks].Int())
	}
	return message
}

// addOperatorSize adds the size of an operator's work, if it is a product or a collective and has its shapes.
func (r *reader) addOperatorSize(e *event, name string) {
	if form, multiplies := productForms[name]; multiplies {
		product, ok := form.product(argumentsOf(e))
		if ok {
			product.Operator = name
			r.Sizes.Products.Add(product, r.thread(e), e.span)
		}
	}
	if form, communicates := collectiveForms[name]; communicates {
		message := form.message(argumentsOf(e))
		if message.Valid() {
			r.Sizes.Messages.Add(message, r.thread(e), e.span)
		}
	}
}

// kernelPatterns maps PyTorch's names of collectives to their patterns. It leaves out the coalesced ones, whose
// records need not count every tensor.
var kernelPatterns = map[string]timeline.Pattern{
	"allreduce":            timeline.AllReduce,
	"all_gather":           timeline.AllGather,
	"_allgather_base":      timeline.AllGather,
	"reduce_scatter":       timeline.ReduceScatter,
	"_reduce_scatter_base": timeline.ReduceScatter,
	"all_to_all":           timeline.AllToAll,
	"all_to_allv":          timeline.AllToAll,
}

// addKernelSize adds the message of a kernel that PyTorch recorded as a collective of some name.
func (r *reader) addKernelSize(e *event, collective string, op *timeline.Op) {
	args := gjson.ParseBytes(e.args)
	elements := max(args.Get("In msg nelems").Int(), args.Get("Out msg nelems").Int(), 0)
	message := timeline.Message{
		Pattern: kernelPatterns[collective],
		Bytes:   min(elements, timeline.MaxMessageBytes+1) * (elementOf(args.Get("dtype").Str).Bits / 8),
		Ranks:   int(args.Get("Group size").Int()),
	}
	if message.Valid() && op.Correlation != 0 {
		r.Sizes.AddKernel(timeline.CallID{Process: op.Process, Correlation: op.Correlation}, message)
	}
}

// readGroups reads the sizes of the job and its process groups from a trace's distributedInfo.
func (r *reader) readGroups(info []byte) {
	world := gjson.GetBytes(info, "world_size").Int()
	if world < 1 || world > timeline.MaxRanks {
		return
	}
	r.Sizes.World = int(world)
	sizes := gjson.GetBytes(info, "pg_config.#.pg_size").Array()
	isPartOfTheJob := func(size gjson.Result) bool { return size.Int() > 1 && size.Int() != world }
	if len(sizes) > 0 && !slices.ContainsFunc(sizes, isPartOfTheJob) {
		r.Sizes.Group = int(world)
	}
}
