package analyze

import (
	"cmp"
	"fmt"
	"iter"
	"time"

	"github.com/reprise/reprise/analyze/internal/gpu"
	"github.com/reprise/reprise/analyze/internal/gpu/ledger"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/analyze/internal/gpu/track"
)

// Slice is a stretch of one GPU's time. The slices of one track come in order, and do not overlap.
type Slice struct {
	// GPU is the device's id.
	GPU int
	// Track is steps, kernels, communication, copies or idle.
	Track string
	// Name is a step's phase, a kernel's short name, or the cause of idle time.
	Name string
	// FullName is a kernel's whole name. It is empty for anything else.
	FullName string
	// Detail is a step's graph mode and tokens, a kernel's category, a copy's direction, or the sync site or
	// range of idle time. It may be empty.
	Detail string
	// Start and End are on the profile's clock.
	Start, End time.Duration
}

// Slices yields the steps and the ledger of the window, for a timeline. It yields nothing for a diagnosis
// without GPU activity, or one that [Profile] did not make.
func (d *Diagnosis) Slices() iter.Seq[Slice] {
	return func(yield func(Slice) bool) {
		if d.record == nil {
			return
		}
		for _, recorded := range d.record.GPUs {
			// emit yields the part of a slice that lies in the window, and reports whether to go on.
			emit := func(slice Slice, span timeline.Interval) bool {
				span = span.Clip(d.record.Reported)
				slice.GPU = recorded.ID
				slice.Start = time.Duration(span.Start)
				slice.End = time.Duration(span.End)
				return span.Length() == 0 || yield(slice)
			}
			for _, span := range recorded.Steps {
				if !emit(sliceOfStep(span.Step), span.Interval) {
					return
				}
			}
			for stretch := range recorded.Track.All() {
				if !emit(sliceOfStretch(d.record, stretch), stretch.Interval) {
					return
				}
			}
		}
	}
}

func sliceOfStep(step *steps.Step) Slice {
	slice := Slice{Track: "steps", Name: step.Phase.String(), Detail: step.Mode.String()}
	if step.Tokens > 0 {
		slice.Detail += fmt.Sprintf(", %d tokens", step.Tokens)
	}
	return slice
}

func sliceOfStretch(record *gpu.Record, s *track.Stretch) Slice {
	slice := Slice{Name: s.Bucket.String()}
	switch {
	case s.Bucket.Idle():
		slice.Track = "idle"
		if s.Site != timeline.None {
			slice.Detail = record.Sites[s.Site]
		} else if s.Range != timeline.None {
			slice.Detail = record.Ranges[s.Range]
		}
		return slice
	case s.Bucket == ledger.Copy || s.Bucket == ledger.Memset:
		slice.Track = "copies"
		slice.Detail = s.Direction.String()
		return slice
	case record.Communicates(s):
		slice.Track = "communication"
	default:
		slice.Track = "kernels"
	}
	if s.Kernel != timeline.None {
		slice.Name = cmp.Or(record.Kernels[s.Kernel].Short, slice.Name)
		slice.FullName = record.Kernels[s.Kernel].Name
	}
	slice.Detail = gpu.BucketName(s.Bucket, s.Kernel, record.Kernels)
	return slice
}
