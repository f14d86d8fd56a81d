// Package assets holds the template, the styles and the scripts that make an HTML report work offline.
package assets

import _ "embed" // The files are compiled in.

// Template is the html/template source of a page.
//
//go:embed page.html
var Template string

var (
	//go:embed report.css
	reportStyle string
	//go:embed tables.js
	tablesScript string
	//go:embed drawing.js
	drawingScript string
	//go:embed series.js
	seriesScript string
	//go:embed lanes.js
	lanesScript string
	//go:embed timeline.js
	timelineScript string
	//go:embed figure.js
	figureScript string
	//go:embed page.js
	pageScript string

	//go:embed uplot/LICENSE
	uplotLicense string
	//go:embed uplot/uPlot.min.css
	uplotStyle string
	//go:embed uplot/uPlot.iife.min.js
	uplotScript string
)

// Style returns a page's style sheet.
func Style() string {
	return uplotStyle + reportStyle
}

// Script returns a page's script. It begins with uPlot's license, which must go with every copy.
func Script() string {
	return "/*\n" + uplotLicense + "*/\n" + uplotScript + tablesScript +
		drawingScript + seriesScript + lanesScript + timelineScript + figureScript + pageScript
}
