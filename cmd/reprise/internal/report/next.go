package report

import "github.com/reprise/reprise/cmd/reprise/internal/report/page"

// Next is the command that a reader is likely to want after a report. The zero value suggests none.
type Next struct {
	// Purpose completes "Next, to ...", as in "test these settings".
	Purpose string
	Command string
}

// add puts the suggestion on a page of text. The other formats are shared with readers who lack the files.
func (n Next) add(p *page.Page) {
	if n.Command == "" || p.Format != page.Text {
		return
	}
	p.Gap()
	p.Line("  Next, to " + n.Purpose + ":")
	p.Code("    " + n.Command)
}
