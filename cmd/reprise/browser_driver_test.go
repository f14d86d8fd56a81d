//go:build linux && !race

package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	cdpinput "github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/reprise/reprise/internal/testenv"
)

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

// waitUntil polls a condition. It gives up long after any page would have met it, so that other tests still run.
func (b *browser) waitUntil(what string, condition func() bool) {
	b.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for !condition() {
		if time.Now().After(deadline) {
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
	b.ask(`document.querySelectorAll(".fold").forEach((fold) => (fold.open = true))`)
	b.await(`document.querySelectorAll("canvas").length === document.querySelectorAll("figure").length`)
	b.await(`[...document.querySelectorAll("canvas")].every((canvas) =>
		canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some((value) => value > 0))`)
	return testenv.Read(b.t, path)
}

// point is a position in the window.
type point struct{ left, top float64 }

// pointOn scrolls to a chart, and returns where in the window a point of it is. It takes expressions for the chart's
// Figure, for a value of x and for a share of the height from the top. In the last two, spec is the chart's data.
func (b *browser) pointOn(figure, x, down string) point {
	b.t.Helper()
	answer := b.ask(fmt.Sprintf(`(({ plot, spec }) => {
		plot.over.scrollIntoView({ block: "center" });
		const box = plot.over.getBoundingClientRect();
		return [box.left + plot.valToPos(%s, "x"), box.top + box.height * (%s)].join(" ");
	})(%s)`, x, down, figure))
	var at point
	_, err := fmt.Sscan(answer, &at.left, &at.top)
	testenv.Check(b.t, err)
	return at
}

// pointOfItem returns the middle of an item's last bar in a chart of lanes. It takes an expression for its index.
func (b *browser) pointOfItem(figure, item string) point {
	b.t.Helper()
	// A bar is [lane, lanes, from, to, series, item].
	bar := "spec.bars.findLast((bar) => bar[5] === " + item + ")"
	x := fmt.Sprintf("(%s[2] + %[1]s[3]) / 2", bar)
	return b.pointOn(figure, x, fmt.Sprintf("(%s[0] + 0.5) / spec.lanes", bar))
}

// pointOfElement scrolls to an element, and returns its middle. It takes an expression for the element.
func (b *browser) pointOfElement(element string) point {
	b.t.Helper()
	answer := b.ask(`((element) => {
		element.scrollIntoView({ block: "center" });
		const box = element.getClientRects()[0];
		return [box.left + box.width / 2, box.top + box.height / 2].join(" ");
	})(` + element + `)`)
	var at point
	_, err := fmt.Sscan(answer, &at.left, &at.top)
	testenv.Check(b.t, err)
	return at
}

func (b *browser) click(at point) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(at.left, at.top))
}

// touch puts a finger on the first point, moves it through the others, and lifts it.
func (b *browser) touch(path ...point) {
	b.t.Helper()
	send := func(event cdpinput.DispatchTouchEventParams) {
		_, err := chromedp.Call(b.ctx, cdpinput.DispatchTouchEvent, event)
		b.check(err)
	}
	for i, at := range path {
		finger := []*cdpinput.TouchPoint{{X: at.left, Y: at.top}}
		event := cdpinput.DispatchTouchEventParams{Type: "touchMove", TouchPoints: finger}
		if i == 0 {
			event.Type = "touchStart"
		}
		send(event)
	}
	send(cdpinput.DispatchTouchEventParams{Type: "touchEnd", TouchPoints: []*cdpinput.TouchPoint{}})
}

// usePhone makes the window that of a phone, with a touch screen, until the test ends.
func (b *browser) usePhone() {
	b.t.Helper()
	emulate := func(width int64, isPhone bool) {
		_, err := chromedp.Call(b.ctx, emulation.SetDeviceMetricsOverride,
			emulation.SetDeviceMetricsOverrideParams{Width: width, Height: 900, DeviceScaleFactor: 1})
		b.check(err)
		_, err = chromedp.Call(b.ctx, emulation.SetTouchEmulationEnabled,
			emulation.SetTouchEmulationEnabledParams{Enabled: isPhone})
		b.check(err)
	}
	emulate(360, true)
	b.t.Cleanup(func() { emulate(1200, false) })
}
