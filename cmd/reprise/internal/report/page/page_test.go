package page

import (
	"errors"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/testenv"
)

func render(t *testing.T, style Style, build func(*Page)) string {
	t.Helper()
	p := New(style)
	build(p)
	var out strings.Builder
	testenv.Check(t, p.Write(&out))
	return out.String()
}

func wantLines(t *testing.T, got string, lines ...string) {
	t.Helper()
	want := strings.Join(lines, "\n") + "\n"
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func wantParts(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("want %q in:\n%s", part, got)
		}
	}
}

// addEveryBlock adds one block of each kind.
func addEveryBlock(p *Page) {
	p.Title("Title", Origin{Simulated: true})
	p.Lead("Lead.")
	p.Alarm("Alarm.")
	p.Bullet("one")
	p.Labelled(Margin{Indent: 3, Width: 6}, "Try", "two")
	p.Code("  a  b")
	p.Code("  c")
	p.Heading("Heading")
	p.Paragraph("Paragraph.")
	p.Gap()
	p.Line("    Line.")
	p.Fold("Fold")
	table := NewTable(Left("name"), Right("time"), Remarks())
	table.Add("whole", "100", "all of it")
	table.AddGap()
	table.AddLabelled(Nested("part"), "7")
	p.Table(table)
	p.EndFold()
}

// addEverywhere puts text in every place that a page has for it.
func addEverywhere(p *Page, text string) {
	p.Title(text, Origin{})
	p.Heading(text)
	p.Lead(text)
	p.Alarm(text)
	p.Paragraph(text)
	p.Bullet(text)
	p.Labelled(Margin{}, text, text)
	p.Line(text)
	p.Code(text)
	p.Fold(text)
	table := NewTable(Left(text))
	table.Add(text)
	p.Table(table)
	p.EndFold()
}

// placesForText is how often addEverywhere uses its text.
const placesForText = 13

func TestNoFormatPassesControlCharactersOn(t *testing.T) {
	for name, format := range map[string]Format{"text": Text, "Markdown": Markdown, "HTML": HTML} {
		got := render(t, Style{Format: format}, func(p *Page) { addEverywhere(p, "a\x1bb\nc") })
		if strings.Contains(got, "\x1b") || strings.Count(got, "a\ufffdb c") < placesForText {
			t.Errorf("%s must replace the escape and the newline in all %d places:\n%s", name, placesForText, got)
		}
	}
}

func TestATableIsCopiedWhenItIsAdded(t *testing.T) {
	got := render(t, Style{}, func(p *Page) {
		table := NewFacts()
		table.Add("key", "before")
		p.Table(table)
		table.Rows[0][1].Text = "after"
	})
	wantLines(t, got, "  key  before")
}

type fullDisk struct{}

var errFull = errors.New("the disk is full")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestWriteReturnsTheWritersError(t *testing.T) {
	for _, format := range []Format{Text, Markdown, HTML} {
		p := New(Style{Format: format})
		p.Title("Title", Origin{})
		if err := p.Write(fullDisk{}); !errors.Is(err, errFull) {
			t.Errorf("format %d returned %v, want %v", format, err, errFull)
		}
	}
}
