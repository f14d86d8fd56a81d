// Package report holds the views, which turn the results of package analyze into pages for people to read.
//
// Each exported view, such as [Summaries], [Comparison] or [Diagnosis], builds one page and writes it in the style
// that it is given. A view decides what is said and what it means. Beneath this package, page decides how that looks
// in text, Markdown and HTML, chart describes and thins the charts, and export writes results for other programs.
package report

import (
	"io"

	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

// finish ends a page with its warnings, and writes it.
func finish(w io.Writer, p *page.Page, warnings []string) error {
	addWarnings(p, warnings)
	return p.Write(w)
}

// addWarnings adds a section of warnings. Text goes without it, since the command prints them on stderr.
func addWarnings(p *page.Page, warnings []string) {
	if p.Format == page.Text || len(warnings) == 0 {
		return
	}
	p.Heading("Warnings")
	for _, warning := range warnings {
		p.Bullet(warning)
	}
}

// addChartSection adds a section that is only a chart, unless that is nil or the format has no charts.
func addChartSection(p *page.Page, heading string, c *chart.Chart) {
	if c != nil && p.ShowsCharts() {
		p.Heading(heading)
		p.Charts(c)
	}
}
