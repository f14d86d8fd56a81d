package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
	"github.com/reprise/reprise/cmd/reprise/internal/report/export"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

const (
	stepsTrack = "steps"
	idleTrack  = "idle"
)

// timeline is the chart of a profile's steps, kernels, idle time and host, while it is being built.
type timeline struct {
	*chart.Chart
	diagnosis *analyze.Diagnosis
	// seriesOf gives the series of each bucket of the ledger.
	seriesOf map[string]int
	// overlaps has a remark for each kernel that often runs beside others, by its full name.
	overlaps map[string]string
	items    map[label]int
	// textBytes sums the items' texts.
	textBytes int
	// lacksFrames is set if the host had more frames than there is room for.
	lacksFrames bool
}

// label is what some bars of a timeline stand for.
type label struct {
	name, detail, fullName string
	// bucket is the ledger's name for the time, and remark qualifies its length. Either may be empty.
	bucket, remark string
	series         int
}

// timelineChart draws a profile, and gives each moment its link. It returns nil if the page shows no charts or there
// is no profile.
func timelineChart(p *page.Page, d *analyze.Diagnosis, m moments) *chart.Chart {
	if !p.ShowsCharts() || len(d.GPUs) == 0 || d.To <= d.From {
		return nil
	}
	window := span{d.From, d.To}
	t := &timeline{
		Chart:     chart.NewTimeline("timeline", "Timeline", "time in the profile (s)", d.From, d.To),
		diagnosis: d,
		overlaps:  overlapRemarks(d.Kernels),
		items:     map[label]int{},
	}
	t.seriesOf = addBucketSeries(t.Chart, d.GPUs)

	all := m.all()
	starts := startsOf(d)
	everyGPU := gpuIDs(d.GPUs)
	for _, one := range all {
		one.shown = one.shown.within(window)
		if one.gpu == anyGPU {
			one.gpu = starts.busiest(one.marked, everyGPU)
		}
		if one.shown.length() <= 0 {
			// A point has no length to go by, so it is shown with as many slices as can be read.
			const readable = 150
			one.shown = window
			one.shown = starts.narrowed(one, readable)
		}
	}
	gpus := gpusToDraw(everyGPU, all)
	shown := chooseDetail(starts, window, gpus, all)
	t.addGPUs(gpus, shown)
	t.addHost(gpus, shown, all)
	t.describe(gpus, shown)
	if t.FinishTimeline() == nil {
		return nil
	}
	for _, one := range all {
		one.link = t.AddPlace(chart.Place{
			Text:   one.text,
			From:   one.shown.from.Seconds(),
			To:     one.shown.to.Seconds(),
			Marked: new(one.marked.seconds()),
			At:     one.at.Seconds(),
			Group:  t.gpuName(one.gpu),
			Bucket: one.bucket,
		})
	}
	return t.Chart
}

// overlapRemarks explains the bars that are shorter than their kernels ran.
func overlapRemarks(kernels []analyze.Kernel) map[string]string {
	const noticeable = 0.02
	remarks := map[string]string{}
	for _, k := range kernels {
		if share(k.Total-k.Owned, k.Total) > noticeable {
			remarks[k.Name] = "The bar leaves out time that it shared with other work. A whole run takes " +
				meanTime(k.Total, k.Count) + " on average."
		}
	}
	return remarks
}

func gpuIDs(gpus []analyze.GPU) []int {
	var ids []int
	for _, gpu := range gpus {
		ids = append(ids, gpu.ID)
	}
	return ids
}

// gpusToDraw returns the first GPUs, and any other that a moment is on.
func gpusToDraw(ids []int, all []*moment) []int {
	const maxGPUs = 8
	drawn := slices.Clone(firstN(ids, maxGPUs))
	for _, m := range all {
		drawn = append(drawn, m.gpu)
	}
	slices.Sort(drawn)
	return slices.Compact(drawn)
}

func (t *timeline) gpuName(id int) string {
	return fmt.Sprint(deviceWord(t.diagnosis), " ", id)
}

// describe says what the chart leaves out, and where it is detailed.
func (t *timeline) describe(gpus []int, shown detail) {
	t.Note = "Drag to zoom, and click a bar for its full name."
	if len(gpus) < len(t.diagnosis.GPUs) {
		t.Note += fmt.Sprintf(" It shows %d of %d GPUs; --gpu chooses others.", len(gpus), len(t.diagnosis.GPUs))
	}
	if t.lacksFrames {
		t.Note += " The host's shortest frames are left out."
	}
	detailed := joinSpans(slices.Concat(slices.Collect(maps.Values(shown))...))
	for _, during := range detailed {
		t.Detailed = append(t.Detailed, during.seconds())
	}
	if slices.ContainsFunc(t.Tracks, func(track *chart.Track) bool { return len(track.Sums) > 0 }) {
		t.Note += " A line along the top marks where every kernel and the host are shown. Elsewhere short bars are " +
			"summed; --from and --to show such a part in detail."
	}
}

// addGPUs draws each slice that is long or is to be shown in detail, and sums the others.
func (t *timeline) addGPUs(gpus []int, shown detail) {
	// These are about how many sums all the GPUs together may have, in their steps and in each other track.
	const stepSums, otherSums = 6000, 2500
	window := t.diagnosis.To - t.diagnosis.From
	tracks := map[int]map[string]*summingTrack{}
	for _, gpu := range gpus {
		tracks[gpu] = map[string]*summingTrack{}
		for _, name := range export.GPUTracks {
			sums := otherSums
			if name == stepsTrack {
				sums = stepSums
			}
			tracks[gpu][name] = &summingTrack{
				timeline: t,
				track:    t.AddTrack(t.gpuName(gpu), name),
				period:   window * time.Duration(len(gpus)) / time.Duration(sums),
				bySeries: map[int]time.Duration{},
			}
		}
	}
	for s := range t.diagnosis.Slices() {
		track := tracks[s.GPU][s.Track]
		if track != nil {
			track.add(s, shown.covers(s))
		}
	}
	for _, gpu := range gpus {
		for _, name := range export.GPUTracks {
			tracks[gpu][name].flush()
		}
	}
}

// labelOf describes a slice of a GPU.
func (t *timeline) labelOf(s analyze.Slice) label {
	l := label{name: s.Name, detail: s.Detail, fullName: s.FullName}
	switch s.Track {
	case stepsTrack:
		l.name += " step"
		l.series = t.SeriesLike(phaseSeries(s.Name))
	case idleTrack, "copies":
		l.bucket = s.Name
		l.series = t.seriesOf[l.bucket]
	default:
		l.bucket = s.Detail
		l.series = t.seriesOf[l.bucket]
		l.remark = t.overlaps[s.FullName]
	}
	if s.Start == t.diagnosis.From || s.End == t.diagnosis.To {
		l.remark = "Only its part within the window is shown."
	}
	return l
}

// itemOf returns the index of a label's item, and adds the item if it is new. Once the items have too much text, a
// new label gets only the name of its series.
func (t *timeline) itemOf(l label) int {
	const maxTextBytes, maxName, maxFullName = 500_000, 160, 8000
	index, known := t.items[l]
	if known {
		return index
	}
	bare := label{name: t.Series[l.series].Name, series: l.series}
	if t.textBytes > maxTextBytes && l != bare {
		return t.itemOf(bare)
	}
	lines := []string{l.remark, bucketMeanings[l.name], shorten(l.detail, maxFullName)}
	if l.fullName != l.name {
		lines = append(lines, shorten(l.fullName, maxFullName))
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	item := chart.Item{
		Text:   shorten(l.name, maxName),
		Detail: strings.Join(lines, "\n"),
		Series: l.series,
		Bucket: l.bucket,
	}
	t.textBytes += item.EncodedSize()
	t.items[l] = t.AddItem(item)
	return t.items[l]
}

// summingTrack fills a track, and joins the short slices that start within one period into one bar.
type summingTrack struct {
	timeline *timeline
	track    *chart.Track
	period   time.Duration

	// first is the first of the count slices that wait to be drawn, and end is where the last of them ends.
	first analyze.Slice
	count int
	end   time.Duration
	// bySeries sums their time.
	bySeries map[int]time.Duration
}

// add takes the next slice. It gets a bar of its own if exact is set.
func (s *summingTrack) add(slice analyze.Slice, exact bool) {
	alone := exact || slice.End-slice.Start >= s.period
	if alone || slice.Start-s.first.Start >= s.period {
		s.flush()
	}
	if s.count == 0 {
		s.first = slice
	}
	s.count++
	s.end = slice.End
	s.bySeries[s.timeline.labelOf(slice).series] += slice.End - slice.Start
	if alone {
		s.flush()
	}
}

// flush draws the slices that wait.
func (s *summingTrack) flush() {
	t := s.timeline
	switch {
	case s.count == 1:
		s.track.Add(s.first.Start, s.end, t.itemOf(t.labelOf(s.first)))
	case s.count > 1:
		var covered time.Duration
		for _, took := range s.bySeries {
			covered += took
		}
		most := slices.MaxFunc(slices.Sorted(maps.Keys(s.bySeries)), func(a, b int) int {
			return cmp.Compare(s.bySeries[a], s.bySeries[b])
		})
		item := t.itemOf(label{name: t.Series[most].Name, series: most})
		s.track.AddSum(s.first.Start, s.end, item, s.count, covered)
	}
	s.count = 0
	clear(s.bySeries)
}
