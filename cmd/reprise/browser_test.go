//go:build linux && !race

package main

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/internal/testenv"
)

// TestReportsInABrowser opens reports of stored runs, so that what they hold never depends on the machine's speed.
// It waits for conditions and never for a time, so that only the test binary's own timeout limits it.
func TestReportsInABrowser(t *testing.T) {
	tab := openTab(t)
	steps := []struct {
		name string
		run  func(*browser)
	}{
		{name: "a click chooses a request", run: clickRequests},
		{name: "a drag zooms", run: zoomTimeline},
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
	firstSpec   = chartSpecs + `[0]`
	firstPlot   = `document.querySelector("figure .plot").plot`
)

func clickRequests(b *browser) {
	b.open("analyze", faultyRun)
	b.expect(chartTitles, "Requests over steps", "Where the time went")
	first := profiledRows(b.t, faultyRun)[0]
	const chosen = `document.querySelector(".chosen").innerText`

	// The requests are the items from 1 on, in the order of their arrival.
	b.clickItem(firstSpec + ".items.length - 1")
	b.expect(chosen, "Request ")
	if strings.Contains(b.ask(chosen), first.ID+":") {
		b.t.Errorf("a click on the last request shows the first: %s", b.ask(chosen))
	}
	b.clickItem("1")
	b.expect(chosen, first.ID+":", human.Duration(first.TTFT().Value))
}

func zoomTimeline(b *browser) {
	const zoom = `((plot) => {
		const [from, to] = plot.data[0];
		return Math.round((to - from) / (plot.scales.x.max - plot.scales.x.min));
	})(` + firstPlot + `)`
	b.open("analyze", faultyRun)
	quarter, middle := b.pointOnPlot("0.75 * spec.x.min + 0.25 * spec.x.max", "0.5")
	half, _ := b.pointOnPlot("0.5 * spec.x.min + 0.5 * spec.x.max", "0.5")
	b.do(chromedp.DragAndDropXY(quarter, middle, half, middle))
	b.await(zoom + ` === 4`)

	const resetButton = `document.querySelector("figure button:not([hidden])")`
	b.await(resetButton + ` !== null`)
	b.ask(resetButton + `.click()`)
	b.await(zoom + ` === 1`)
}

func showDifference(b *browser) {
	b.open("analyze", faultyRun, "--baseline", healthyRun)
	b.expect(chartSpecs+`.map((chart) => Object.values(chart.laneNames))`, "sync_points")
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
	b.expect(chartTitles, "Steps", "Where the time went")
}

func useKeyboard(b *browser) {
	const (
		stops   = `[...document.querySelectorAll("button:not([hidden]), summary, [tabindex]")]`
		focused = stops + `.indexOf(document.activeElement)`
		chosen  = `document.querySelector(".chosen b").textContent`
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

	b.ask(`document.querySelector("th").focus()`)
	b.do(chromedp.KeyEvent(" "))
	b.expect(`document.querySelector("th").ariaSort`, "ascending")

	b.clickItem("1")
	first := b.ask(chosen)
	b.ask(`document.querySelector(".plot").focus()`)
	b.do(chromedp.KeyEvent(kb.ArrowDown + "++"))
	if b.ask(chosen) == first {
		b.t.Errorf("the down key left %s chosen", first)
	}
	b.await(`((x, spec) => Math.round((spec.x.max - spec.x.min) / (x.max - x.min)))(` +
		firstPlot + `.scales.x, ` + firstSpec + `) === 4`)
}

func sortLedger(b *browser) {
	const wholes = `((table) => {
		let whole;
		const rows = [...table.tBodies[0].rows].map((row) => row.cells[0]);
		return rows.map((cell) => (cell.matches(".inner") ? whole + "/" + cell.textContent : (whole = cell.textContent))).sort();
	})(ledger)`
	b.open("analyze", faultyRun)
	b.ask(
		`window.ledger = [...document.querySelectorAll("td")].find((cell) => cell.textContent === "idle").closest("table")`,
	)
	before := b.ask(wholes)
	order := b.ask(`ledger.innerText`)
	b.ask(`ledger.tHead.rows[0].cells[1].click()`)
	if after := b.ask(
		wholes,
	); after != before || !strings.Contains(after, "idle/") ||
		b.ask(`ledger.innerText`) == order {
		b.t.Errorf("sorting made %s of %s", after, before)
	}
}

func pointAtRequest(b *browser) {
	b.open("inspect", testenv.Testdata("inputs/llamacpp/cached"))
	b.ask(`((figure) => {
		const plot = figure.querySelector(".plot").plot;
		const spec = ` + chartSpecs + `[figure.dataset.chart];
		const [lane, , from, to] = spec.bars.at(-1);
		const box = plot.over.getBoundingClientRect();
		const clientX = box.left + plot.valToPos((from + to) / 2, "x");
		plot.over.onmousemove({ clientX, clientY: box.top + (box.height * (lane + 0.5)) / spec.lanes });
	})([...document.querySelectorAll("figure")].find((figure) => figure.innerText.startsWith("Sessions")))`)
	b.expect(`document.getElementById("tip").textContent`, "tokens in")
}

func printSweep(b *browser) {
	const overflowing = `[...document.querySelectorAll("table, .uplot")].filter((part) =>
		part.getBoundingClientRect().right > document.querySelector("main").getBoundingClientRect().right + 1).length`
	b.open("compare", testenv.Testdata("inputs/fleet"))
	b.ask(`dispatchEvent(new Event("beforeprint"))`)
	b.await(overflowing + ` === 0`)

	b.open("compare", testenv.Testdata("inputs/sweep"))
	b.ask(`document.querySelectorAll("details").forEach((fold) => (fold.open = false))`)
	b.ask(`addEventListener("beforeprint", () => (window.opened = document.querySelectorAll("details[open]").length))`)
	printed, err := chromedp.Call(b.ctx, page.PrintToPDF, page.PrintToPDFParams{})
	b.check(err)
	if len(printed.Data) == 0 {
		b.t.Error("the PDF is empty")
	}
	b.expect(`[window.opened, document.querySelectorAll("details[open]").length]`, "2,0")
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

// tab is a tab of headless Chromium.
type tab struct {
	ctx context.Context
	// troubles has a line for each message on the console, and for each request beyond the report itself.
	troubles lockedBuffer
}

func openTab(t *testing.T) *tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium")),
		chromedp.WindowSize(1200, 900),
		chromedp.WSURLReadTimeout(time.Hour), // The test binary's timeout comes first.
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"))
	ctx, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)

	opened := &tab{ctx: ctx}
	messages := chromedp.Console(ctx)
	requests := chromedp.Events(ctx, network.RequestWillBeSent)
	go func() {
		for message, err := range messages {
			if err == nil {
				_, _ = fmt.Fprintln(&opened.troubles, message)
			}
		}
	}()
	go func() {
		for sent, err := range requests {
			if err == nil && !isPartOfReport(sent.Request.URL) {
				_, _ = fmt.Fprintln(&opened.troubles, "it asked for", sent.Request.URL)
			}
		}
	}()
	return opened
}

func isPartOfReport(url string) bool {
	return strings.HasSuffix(url, "/report.html") || strings.HasPrefix(url, "data:")
}

// browser drives a tab for one test, which it fails on any error or trouble.
type browser struct {
	*tab
	t *testing.T
}

func (b *browser) check(err error) {
	b.t.Helper()
	if err != nil || b.troubles.String() != "" {
		b.t.Fatalf("want no error and no trouble, got %v and %q", err, b.troubles.String())
	}
}

func (b *browser) do(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.check(chromedp.Do(b.ctx, action))
}

// ask evaluates an expression in the page, and returns its value as text.
func (b *browser) ask(expression string) string {
	b.t.Helper()
	answer, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	b.check(err)
	return answer
}

// expect requires the value of an expression to hold each of the wanted texts.
func (b *browser) expect(expression string, wanted ...string) {
	b.t.Helper()
	got := b.ask(expression)
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			b.t.Errorf("%s is %q, want %q in it", expression, got, want)
		}
	}
}

// waitUntil polls a condition. It gives up just before the test binary would time out, to say what it waited for.
func (b *browser) waitUntil(what string, condition func() bool) {
	b.t.Helper()
	deadline, limited := b.t.Deadline()
	for !condition() {
		if limited && time.Until(deadline) < 10*time.Second {
			b.t.Fatalf("it never happened that %s", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// await waits until an expression is true in the page.
func (b *browser) await(expression string) {
	b.t.Helper()
	b.waitUntil(expression, func() bool { return b.ask(expression) == "true" })
}

// open runs a command with --html, shows its report with every fold open and every chart drawn, and returns the file.
func (b *browser) open(args ...string) []byte {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), "report.html")
	succeed(b.t, append(args, "--html", path)...)
	b.do(chromedp.Navigate("file://" + path))
	b.ask(`document.querySelectorAll("details").forEach((fold) => (fold.open = true))`)
	b.await(`document.querySelectorAll("canvas").length === document.querySelectorAll("figure").length`)
	b.await(`[...document.querySelectorAll("canvas")].every((canvas) =>
		canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some((value) => value > 0))`)
	return testenv.Read(b.t, path)
}

// pointOnPlot scrolls to the first chart, and returns where in the window a point of it is. It takes expressions for
// a value of x and for a share of the height from the top, in which spec is the chart's data.
func (b *browser) pointOnPlot(x, down string) (left, top float64) {
	b.t.Helper()
	answer := b.ask(fmt.Sprintf(`((plot, spec) => {
		plot.over.scrollIntoView();
		plot.syncRect();
		const box = plot.over.getBoundingClientRect();
		return [box.left + plot.valToPos(%s, "x"), box.top + box.height * (%s)].join(" ");
	})(%s, %s)`, x, down, firstPlot, firstSpec))
	_, err := fmt.Sscan(answer, &left, &top)
	testenv.Check(b.t, err)
	return left, top
}

// clickItem clicks the middle of the last bar of an item of the first chart. It takes an expression for its index.
func (b *browser) clickItem(item string) {
	b.t.Helper()
	// A bar is [lane, lanes, from, to, series, item].
	bar := "spec.bars.findLast((bar) => bar[5] === " + item + ")"
	x := fmt.Sprintf("(%s[2] + %[1]s[3]) / 2", bar)
	down := fmt.Sprintf("(%s[0] + 0.5) / spec.lanes", bar)
	b.do(chromedp.MouseClickXY(b.pointOnPlot(x, down)))
}
