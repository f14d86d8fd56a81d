package kineto

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
)

var (
	// folders and addresses are cut from the names of Python functions. Folders hold users' names, and
	// addresses differ from run to run.
	folders   = regexp.MustCompile(`^[^(<]*[/\\]`)
	addresses = regexp.MustCompile(` at 0x[0-9a-f]+`)
)

// indexFunction returns the index of the name under which a Python function is shown, and keeps the path of its file.
func (r *reader) indexFunction(recorded string) int32 {
	if strings.Contains(recorded, " at 0x") {
		return r.Frames.Names.Index(addresses.ReplaceAllString(recorded, ""))
	}
	path, _, _ := strings.Cut(recorded, "(")
	r.sources.Index(path)
	return r.Frames.Names.Index(folders.ReplaceAllString(recorded, ""))
}

// indexOperator returns the index of an operator's name among those of the frames, and marks it as an operator's.
func (r *reader) indexOperator(name string) int32 {
	r.Operators[name] = true
	return r.Frames.Names.Index(name)
}

// addFrame adds an event as a frame, whose name has an index.
func (r *reader) addFrame(e *event, name int32) {
	r.frames.add(timeline.Span{Interval: e.span, Thread: r.thread(e), Name: name})
}

// inputShapes says where the operators that take a model's whole input have its size: which argument it is, how
// many dimensions that must have, and which of them is the length. The first is always the number of sequences.
var inputShapes = map[string]struct{ argument, dimensions, length int }{
	"aten::embedding":                    {argument: 1, dimensions: 2, length: 1},
	"aten::linear":                       {argument: 0, dimensions: 3, length: 1},
	"aten::scaled_dot_product_attention": {argument: 0, dimensions: 4, length: 2},
}

// addOperator adds an operator's frame, and the shape of the model's input if the operator shows it.
func (r *reader) addOperator(e *event) {
	index := r.operators.of(e.name, r.indexOperator)
	r.addFrame(e, index)
	name := r.Frames.Names.List[index]
	r.addOperatorSize(e, name)
	input, showsInput := inputShapes[name]
	if !showsInput {
		return
	}
	sizes := gjson.GetBytes(e.args, "Input Dims."+strconv.Itoa(input.argument)).Array()
	if len(sizes) == input.dimensions {
		shape := timeline.Shape{At: e.span.End, Process: r.rank(e), Sequences: sizes[0].Int()}
		shape.Length = sizes[input.length].Int()
		r.Shapes = append(r.Shapes, shape)
	}
}
