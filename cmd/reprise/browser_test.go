//go:build linux && !race

package main

import (
	"bytes"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/internal/testenv"
)

// TestReportsInABrowser opens reports of stored runs, so that what they hold never depends on the machine's speed.
// It waits for conditions, and never for a time.
func TestReportsInABrowser(t *testing.T) {
	tab := openTab(t)
	steps := []struct {
		name string
		run  func(*browser)
	}{
		{name: "a click chooses a request", run: clickRequests},
		{name: "a drag zooms", run: zoomTimeline},
		{name: "a link leads to its moment", run: followLinks},
		{name: "a row chooses its request or session", run: clickRows},
		{name: "a finger chooses and zooms", run: useFinger},
		{name: "a narrow window cuts nothing off", run: showOnPhone},
		{name: "a difference has its causes", run: showDifference},
		{name: "an engine has one colour", run: showComparison},
		{name: "the theme changes", run: changeTheme},
		{name: "a sweep keeps names as text, and sorts", run: showSweep},
		{name: "real files have their charts", run: showRealFiles},
		{name: "the keyboard reaches everything", run: useKeyboard},
		{name: "sorting keeps the parts of a ledger together", run: sortLedger},
		{name: "a request of a session has its tooltip", run: pointAtRequest},
		{name: "printing shows all", run: printSweep},
		// This one comes last, because it leaves a trouble behind.
		{name: "the page may load nothing", run: loadAnImage},
	}
	for _, step := range steps {
		t.Run(step.name, func(t *testing.T) { step.run(&browser{tab: tab, t: t}) })
	}
}

// These are the stored runs of one workload on a healthy engine and on one with serial steps.
var (
	healthyRun = testenv.Testdata("inputs/profiled/healthy")
	faultyRun  = testenv.Testdata("inputs/profiled/faulty")
)

// These are expressions of JavaScript.
const (
	chartTitles = `[...document.querySelectorAll("figcaption b")].map((title) => title.textContent)`
	chartSpecs  = `JSON.parse(document.getElementById("charts").textContent)`

	timelineFigure = `document.getElementById("timeline").figure`
	requestsFigure = `document.getElementById("requests").figure`
	listFigure     = `document.getElementById("list").figure`
	// chosenText follows a figure.
	chosenText = `.panel.innerText`
)

// zoomOf returns an expression for how many times a figure's view fits in its whole.
func zoomOf(figure string) string {
	return `(({ spec, plot }) => Math.round((spec.x.max - spec.x.min) / (plot.scales.x.max - plot.scales.x.min)))(` +
		figure + `)`
}

// withText returns an expression for the first element of a kind whose text begins in some way.
func withText(selector, beginning string) string {
	return `[...document.querySelectorAll("` + selector + `")]` +
		`.find((one) => one.innerText.startsWith("` + beginning + `"))`
}

func clickRequests(b *browser) {
	b.open("analyze", faultyRun)
	b.expect(chartTitles, "Timeline", "Requests over steps", "Where the time went")
	first := profiledRows(b.t, faultyRun)[0]
	const chosen = requestsFigure + chosenText

	// The requests are the items from 1 on, in the order of their arrival.
	b.click(b.pointOfItem(requestsFigure, "spec.items.length - 1"))
	b.expect(chosen, "Request ")
	if strings.Contains(b.ask(chosen), first.ID+":") {
		b.t.Errorf("a click on the last request shows the first: %s", b.ask(chosen))
	}
	b.click(b.pointOfItem(requestsFigure, "1"))
	b.expect(chosen, first.ID+":", human.Duration(first.TTFT().Value))
}

func zoomTimeline(b *browser) {
	b.open("analyze", faultyRun)
	from := b.pointOn(timelineFigure, "0.75 * spec.x.min + 0.25 * spec.x.max", "0.5")
	to := b.pointOn(timelineFigure, "0.5 * spec.x.min + 0.5 * spec.x.max", "0.5")
	b.do(chromedp.DragAndDropXY(from.left, from.top, to.left, to.top))
	b.await(zoomOf(timelineFigure) + ` === 4`)
	b.click(b.pointOfElement(withText(".zoomed button", "all")))
	b.await(zoomOf(timelineFigure) + ` === 1`)
}

func followLinks(b *browser) {
	b.open("analyze", testenv.Data(b.t, "kineto/vllm_gptoss_3090_17_steps.json.gz"),
		"--model-config", testenv.Data(b.t, "models/gpt-oss-20b.json"))
	b.expect(chartTitles, "Timeline", "Roofline")
	b.click(b.pointOfElement(withText("a", "at 0.112")))
	b.expect(timelineFigure+chosenText, "The output head takes a large share of each step")
	b.await(`document.activeElement.id === "timeline"`)
	// The third row, after the GPU's name and its steps, has the head at the end of the marked step.
	const kernelsRow = `(4 + 2.5 * ROW_HEIGHT) / plot.over.clientHeight`
	b.click(b.pointOn(timelineFigure, "0.113", kernelsRow))
	b.expect(timelineFigure+chosenText, "ampere_bf16_s16816gemm_bf16_64x64_ldg8_f2f_stages_64x6_tn", "1.3")

	// The keys go to the idle time and the host at the longest gap.
	b.click(b.pointOfElement(withText("td", "2.40 ms")))
	b.expect(timelineFigure+chosenText, "An idle gap of 2.40 ms")
	b.await(`document.activeElement.id === "timeline"`)
	var visited []string
	for range 30 {
		b.do(chromedp.KeyEvent(kb.ArrowDown))
		visited = append(visited, b.ask(timelineFigure+chosenText))
	}
	wantText(b.t, strings.Join(visited, "\n"),
		"prefill step", "kernel_unified_attention_2d", "← core.py(884): run_busy_loop")

	b.ask(`history.back()`)
	b.await(`document.activeElement.innerText === "0.006031 s"`)

	b.click(b.pointOfElement(withText("summary", "Marlin")))
	b.expect(`document.querySelector(".abridged[open]").innerText`, "marlin_moe_wna16::Marlin<")
}

func clickRows(b *browser) {
	const thirdRow = `document.querySelectorAll("tbody tr:has(a)")[2]`
	b.open("inspect", testenv.Testdata("inputs/capture"), "--requests")
	b.click(b.pointOfElement(thirdRow))
	b.expect(listFigure+chosenText, b.ask(thirdRow+`.cells[0].innerText`), b.ask(thirdRow+`.cells[2].innerText`))

	b.open("inspect", testenv.Data(b.t, "traces/weka"), "--sessions")
	b.click(b.pointOfElement(thirdRow))
	b.expect(listFigure+chosenText, "Session 3: 33 turns", b.ask(thirdRow+`.cells[2].innerText`))
	b.expect(listFigure+`.spec.bars.filter(([lane]) => lane === 2).length - 1`, "33")

	const slowest = `document.querySelectorAll("a[href='#requests']")[1]`
	b.open("analyze", faultyRun)
	b.click(b.pointOfElement(slowest))
	b.expect(requestsFigure+chosenText, b.ask(slowest+`.innerText`)+":")
}

// useFinger drags last, because a browser takes the next tap to stop the motion.
func useFinger(b *browser) {
	b.usePhone()
	b.open("analyze", faultyRun)
	b.touch(b.pointOfElement(withText("button", "+")))
	b.await(zoomOf(timelineFigure) + ` === 2`)

	b.touch(b.pointOfItem(requestsFigure, "1"))
	b.await(requestsFigure + chosenText + `.includes("` + profiledRows(b.t, faultyRun)[0].ID + `:")`)

	from := b.pointOn(timelineFigure, "0.625 * spec.x.min + 0.375 * spec.x.max", "0.5")
	to := b.pointOn(timelineFigure, "0.375 * spec.x.min + 0.625 * spec.x.max", "0.5")
	b.touch(from, point{(from.left + to.left) / 2, to.top}, to)
	b.await(zoomOf(timelineFigure) + ` === 4`)
}

func showOnPhone(b *browser) {
	// This redraws every chart, and lists each text that reaches beyond its canvas.
	const watchTexts = `((context) => {
		window.texts = { drawn: [], cut: [] };
		const fillText = context.fillText;
		context.fillText = function (text, x, y) {
			const { actualBoundingBoxLeft, actualBoundingBoxRight } = this.measureText(text);
			const isCut = x - actualBoundingBoxLeft < -1 || x + actualBoundingBoxRight > this.canvas.width + 1;
			texts[isCut && this.getTransform().a === 1 ? "cut" : "drawn"].push(text);
			fillText.call(this, text, x, y);
		};
		figures.forEach(({ plot }) => plot.redraw(false));
	})(CanvasRenderingContext2D.prototype)`
	b.usePhone()
	for _, command := range [][]string{
		{"compare", testenv.Testdata("inputs/sweep")},
		{"inspect", testenv.Testdata("inputs/capture")},
		{"analyze", faultyRun},
		{"analyze", faultyRun, "--baseline", healthyRun},
	} {
		b.open(command...)
		b.ask(watchTexts)
		b.await(`texts.drawn.length > 0`)
		cut := b.ask(`texts.cut`)
		width := b.ask(`document.documentElement.scrollWidth`)
		if cut != "" || width != "360" {
			b.t.Errorf("%s is %s pixels wide, and cuts off %q", command, width, cut)
		}
	}
	b.expect(`texts.drawn`, "+2.99 ms", "8.27 ms")
	b.expect(`document.querySelector("main").innerText`, "Mean time per token (ms)")
}

func showDifference(b *browser) {
	b.open("analyze", faultyRun, "--baseline", healthyRun)
	b.expect(chartSpecs+`.map((chart) => Object.values(chart.laneNames ?? {}))`, "sync_points")
}

func showComparison(b *browser) {
	b.open("compare", healthyRun, faultyRun)
	b.expect(chartTitles, "Time per token", "TTFT over time", "request by request")
	const namedSeries = chartSpecs + `.flatMap((chart) => chart.series).filter((series) => series.name)`
	got := b.ask(`[...new Set(` + namedSeries + `.map((series) => series.name + "=" + series.colour))].sort()`)
	const want = "faulty=engine1,healthy=engine0"
	if got != want {
		b.t.Errorf("the colours are %s, want %s", got, want)
	}
}

func changeTheme(b *browser) {
	const (
		paper = `getComputedStyle(document.body).backgroundColor`
		light = "255, 255, 255"
		dark  = "21, 24, 29"
	)
	b.open("compare", healthyRun, faultyRun)
	b.expect(paper, light)
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}},
	})
	b.check(err)
	b.await(`matchMedia("(prefers-color-scheme: dark)").matches`)
	b.expect(paper, dark)
	b.ask(`document.getElementById("theme").click()`)
	b.expect(paper, light)
}

func showSweep(b *browser) {
	sweep := b.t.TempDir()
	sweptRun(b.t, filepath.Join(sweep, "old"), 400*time.Millisecond, 50)
	sweptRun(b.t, filepath.Join(sweep, "<b>new"), 500*time.Millisecond, 50)
	inspected := b.open("inspect", filepath.Join(sweep, "old"))
	compared := b.open("compare", filepath.Join(sweep, "old"), filepath.Join(sweep, "<b>new"))
	if bytes.Contains(inspected, []byte("PRIVATE")) || bytes.Contains(compared, []byte("PRIVATE")) {
		b.t.Error("a report holds a prompt")
	}
	b.expect(chartTitles, "Throughput against load", "Latency against throughput")
	b.expect(`document.querySelector("main").innerText`, "</script><img src=x", "<b>new")
	b.expect(`document.images.length === 0`, "true")

	// The fourth table is the matrix of TTFT, and its second column is the old run.
	const sortByOld = `((table) => {
		table.tHead.rows[0].cells[1].click();
		return [...table.tBodies[0].rows].map((row) => row.cells[1].textContent);
	})(document.querySelectorAll("table")[3])`
	b.expect(sortByOld, "400 ms,800 ms,1.60 s")
	b.expect(sortByOld, "1.60 s,800 ms,400 ms")
}

func showRealFiles(b *browser) {
	b.open("inspect", testenv.Data(b.t, "traces/weka"))
	b.expect(chartTitles, "Arrivals", "Sessions", "Reuse by the size of the cache", "Input lengths")
	b.open("analyze", testenv.Unpacked(b.t, "nsys/mamba-decode-graph/profile.sqlite"))
	b.expect(chartTitles, "Timeline", "Where the time went")
}

func useKeyboard(b *browser) {
	const (
		stops   = `[...document.querySelectorAll("#theme, summary, a, [tabindex='0']")]`
		focused = stops + `.indexOf(document.activeElement)`
		chosen  = requestsFigure + chosenText
	)
	b.open("analyze", faultyRun)
	count, err := strconv.Atoi(b.ask(stops + `.length`))
	b.check(err)
	for stop := range count {
		b.do(chromedp.KeyEvent(kb.Tab))
		if got := b.ask(focused); got != strconv.Itoa(stop) {
			b.t.Fatalf("the tab key went to stop %s of %d, want %d", got, count, stop)
		}
	}

	b.ask(`document.querySelector("thead th").focus()`)
	b.do(chromedp.KeyEvent(" "))
	b.expect(`document.querySelector("thead th").ariaSort`, "ascending")

	b.click(b.pointOfItem(requestsFigure, "1"))
	first := b.ask(chosen)
	b.ask(`document.getElementById("requests").focus()`)
	b.do(chromedp.KeyEvent(kb.ArrowDown + "++"))
	if b.ask(chosen) == first {
		b.t.Errorf("the down key left %s chosen", first)
	}
	b.await(zoomOf(requestsFigure) + ` === 4`)
}

func sortLedger(b *browser) {
	const wholes = `((table) => {
		let whole;
		const rows = [...table.tBodies[0].rows].map((row) => row.cells[0]);
		return rows.map((cell) => (cell.matches(".inner") ? whole + "/" + cell.textContent : (whole = cell.textContent))).sort();
	})(ledger)`
	b.open("analyze", faultyRun)
	b.ask(`window.ledger = ` + withText("td", "idle") + `.closest("table")`)
	before := b.ask(wholes)
	order := b.ask(`ledger.innerText`)
	b.ask(`ledger.tHead.rows[0].cells[1].click()`)
	after := b.ask(wholes)
	if after != before || !strings.Contains(after, "idle/") || b.ask(`ledger.innerText`) == order {
		b.t.Errorf("sorting made %s of %s", after, before)
	}
}

func pointAtRequest(b *browser) {
	b.open("inspect", testenv.Testdata("inputs/llamacpp/cached"))
	at := b.pointOfItem(withText("figure", "Sessions")+`.querySelector(".plot").figure`, "spec.items.length - 1")
	b.do(chromedp.MouseEvent("mouseMoved", at.left, at.top))
	b.expect(`document.getElementById("tip").textContent`, "tokens in")
}

func printSweep(b *browser) {
	const overflowing = `[...document.querySelectorAll("table, .uplot")].filter((part) =>
		part.getBoundingClientRect().right > document.querySelector("main").getBoundingClientRect().right + 1).length`
	b.open("compare", testenv.Testdata("inputs/fleet"))
	b.ask(`dispatchEvent(new Event("beforeprint"))`)
	b.await(overflowing + ` === 0`)

	b.open("compare", testenv.Testdata("inputs/sweep"))
	b.ask(`document.querySelectorAll(".fold").forEach((fold) => (fold.open = false))`)
	b.ask(`addEventListener("beforeprint", () => (window.opened = document.querySelectorAll(".fold[open]").length))`)
	printed, err := chromedp.Call(b.ctx, page.PrintToPDF, page.PrintToPDFParams{})
	b.check(err)
	if len(printed.Data) == 0 {
		b.t.Error("the PDF is empty")
	}
	b.expect(`[window.opened, document.querySelectorAll(".fold[open]").length]`, "2,0")
}

// loadAnImage shows that the page's policy refuses a load, and that the watch on the console notices an error.
func loadAnImage(b *browser) {
	b.open("analyze", faultyRun)
	_, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](`new Image().src = "file:///missing.png"`))
	testenv.Check(b.t, err)
	b.waitUntil("the policy refuses the image", func() bool {
		return strings.Contains(b.troubles.String(), "Content Security Policy")
	})
}
