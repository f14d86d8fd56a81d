package page

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"crypto/sha256"
	"encoding/base64"
	"html"

	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
	"github.com/reprise/reprise/internal/testenv"
)

// between returns the text from the first start to the next end.
func between(t *testing.T, text, start, end string) string {
	t.Helper()
	_, rest, _ := strings.Cut(text, start)
	inside, _, found := strings.Cut(rest, end)
	if !found {
		t.Fatalf("the page has no %s…%s", start, end)
	}
	return inside
}

// renderMain returns the visible part of an HTML page.
func renderMain(t *testing.T, build func(*Page)) string {
	t.Helper()
	return between(t, render(t, Style{Format: HTML}, build), "<main>\n", "</main>")
}

func TestHTMLOfEveryBlock(t *testing.T) {
	wantLines(t, renderMain(t, addEveryBlock),
		`<h1>Title <mark>simulated</mark></h1>`,
		`<p class="lead">Lead.</p>`,
		`<p class="lead bad">Alarm.</p>`,
		`<p class="item">one</p>`,
		`<div class="labelled"><b>Try</b><div>two</div></div>`,
		`<pre>  a  b</pre>`,
		`<pre>  c</pre>`,
		`<h2>Heading</h2>`,
		`<p>Paragraph.</p>`,
		`<p>Line.</p>`,
		`<details class="fold"><summary>Fold</summary>`,
		`<div class="scroll"><table><thead><tr><th class="l" tabindex="0">name</th>`+
			`<th class="r" tabindex="0">time</th><th class="l aside" tabindex="0"></th></tr></thead>`,
		`<tbody><tr class=""><td class="l">whole</td><td class="r">100</td><td class="l aside">all of it</td></tr>`,
		`<tr class="apart"><td class="l inner">part</td><td class="r">7</td><td class="l aside"></td></tr>`,
		`</tbody></table></div>`,
		`</details>`,
	)
}

func TestACellsLookComesFromItsFields(t *testing.T) {
	tests := []struct {
		name   string
		column Column
		cell   Cell
		want   string
	}{
		{name: "good", cell: Cell{Text: "worse", Tone: Good}, want: `<td class="l good">worse</td>`},
		{name: "bad", cell: Cell{Text: "better", Tone: Bad}, want: `<td class="l bad">better</td>`},
		{name: "the column's tone", column: Remarks(), cell: Plain("x"), want: `<td class="l aside">x</td>`},
		{
			name:   "its own tone first",
			column: Remarks(),
			cell:   Cell{Text: "x", Tone: Bad},
			want:   `<td class="l bad">x</td>`,
		},
		{name: "nested", cell: Nested("x"), want: `<td class="l inner">x</td>`},
		{name: "an engine", cell: Cell{Text: "x", Engine: 2}, want: `<td class="l"><i class="chip engine1"></i>x</td>`},
		{name: "a ninth engine", cell: Cell{Text: "x", Engine: 9}, want: `<i class="chip engine0"></i>x</td>`},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			table := NewTable(test.column)
			table.AddRow(test.cell)
			wantParts(t, renderMain(t, func(p *Page) { p.Table(table) }), test.want)
		})
	}
}

func TestWordsNeverChangeACellsLook(t *testing.T) {
	for _, text := range []string{"x-better", "worse", "crashed-twice", "differs", "  spaced"} {
		table := NewTable(Left(""), Left(""))
		table.Add(text, text)
		plain := `<td class="l">` + strings.TrimSpace(text) + `</td>`
		wantParts(t, renderMain(t, func(p *Page) { p.Table(table) }), plain+plain)
	}
}

func TestWordsNeverMarkATitleAsSimulated(t *testing.T) {
	got := renderMain(t, func(p *Page) { p.Title("real  [simulated]", Origin{}) })
	wantLines(t, got, "<h1>real  [simulated]</h1>")
}

func lineChart(title, name string) *chart.Chart {
	series := chart.Series{Name: name}
	series.Add(1, 2)
	return chart.XY(title, chart.Quantity{}, chart.Quantity{}, series)
}

// chartsOf decodes what a page gives its script.
func chartsOf(t *testing.T, page string) []chart.Chart {
	t.Helper()
	var charts []chart.Chart
	testenv.Check(t, json.Unmarshal([]byte(between(t, page, `id="charts">`, "</script>")), &charts))
	return charts
}

func TestHTMLEscapesEveryPlace(t *testing.T) {
	const markup = `</script><blink a="b">`
	got := render(t, Style{Format: HTML}, func(p *Page) {
		addEverywhere(p, markup)
		p.Charts(lineChart(markup, markup).WithNote(markup))
	})
	if strings.Contains(got, "<blink") {
		t.Errorf("the text became an element:\n%s", between(t, got, "<main>", "</main>"))
	}
	const inTitleAndFigure = 5
	escaped := strings.Count(got, html.EscapeString(markup))
	if escaped != placesForText+inTitleAndFigure {
		t.Errorf("the text shows in %d places, want %d", escaped, placesForText+inTitleAndFigure)
	}
	name := chartsOf(t, got)[0].Series[0].Name
	if name != markup {
		t.Errorf("the script gets the name %q, want %q", name, markup)
	}
}

func TestFiguresPointAtTheirDataAndZoomByGroup(t *testing.T) {
	linked := func(name string) *chart.Chart {
		c := lineChart(name, name)
		c.Linked = true
		return c
	}
	got := render(t, Style{Format: HTML}, func(p *Page) {
		p.Charts(linked("a"), nil, linked("b"), lineChart("c", "c"))
		p.Charts(linked("d"))
	})
	charts := chartsOf(t, got)
	if len(charts) != 4 {
		t.Fatalf("the page has %d charts, want the 4 that are not nil", len(charts))
	}
	for i, c := range charts {
		wantParts(t, between(t, got, "<main>", "</main>"),
			fmt.Sprintf("<figure data-chart=\"%d\">\n<figcaption><b>%s</b>", i, c.Series[0].Name))
	}
	group := charts[0].ZoomGroup
	if group == "" || charts[1].ZoomGroup != group || charts[2].ZoomGroup != "" || charts[3].ZoomGroup == group {
		t.Errorf("only a and b must zoom together: %+v", charts)
	}
}

func TestThePolicyAllowsOnlyThePagesOwnScript(t *testing.T) {
	got := render(t, Style{Format: HTML}, addEveryBlock)
	digest := sha256.Sum256([]byte(between(t, got, "<script>", "</script>")))
	policy := html.UnescapeString(between(t, got, `"Content-Security-Policy" content="`, `"`))
	wantParts(t, policy, "default-src 'none';", "script-src 'sha256-"+base64.StdEncoding.EncodeToString(digest[:])+"'")
}
