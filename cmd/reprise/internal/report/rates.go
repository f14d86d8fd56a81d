package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

// addProducts lists the matrix products that took longest, with their rates.
func addProducts(p *page.Page, d *analyze.Diagnosis, top int) {
	shown := firstN(d.Products, top)
	if len(shown) == 0 {
		return
	}
	table := page.NewTable(page.Right("total"), page.Right("runs"), page.Right("m × k × n"), page.Left("type"),
		page.Right("arithmetic"), page.Right("memory"), page.Left("of the limit"), page.Left("operator"))
	for _, product := range shown {
		limit := unknown
		if product.ShareOfLimit != nil {
			limit = percent(*product.ShareOfLimit) + " of " + *product.Bound
		}
		table.Add(human.Duration(product.Total), human.Count(product.Count), shapeText(product.Shape), product.Type,
			withPrefix(product.FLOPsPerSecond, "FLOP/s"), bandwidthText(product.BytesPerSecond), limit,
			product.Operator)
	}
	p.Heading(fmt.Sprintf("Matrix products whose shapes were recorded (%d of %d)", len(shown), len(d.Products)))
	p.Table(table)
}

func shapeText(shape analyze.ProductShape) string {
	text := fmt.Sprintf("%d × %d × %d", shape.M, shape.K, shape.N)
	if shape.Batch > 1 {
		return fmt.Sprintf("%d of %s", shape.Batch, text)
	}
	return text
}

// addCollectives lists the collectives that took longest, with their bus bandwidth.
func addCollectives(p *page.Page, d *analyze.Diagnosis, top int) {
	shown := firstN(d.Collectives, top)
	if len(shown) == 0 {
		return
	}
	table := page.NewTable(page.Right("total"), page.Right("runs"), page.Right("mean"), page.Left("kind"),
		page.Right("size"), page.Right("ranks"), page.Right("bus bandwidth"))
	for _, c := range shown {
		table.Add(human.Duration(c.Total), human.Count(c.Count), meanTime(c.Total, c.Count), c.Kind,
			messageText(c), ranksText(c), optional(c.BusBandwidth, bandwidthText))
	}
	p.Heading(fmt.Sprintf("Collectives, timed on their quickest rank (%d of %d)",
		len(shown), len(d.Collectives)))
	p.Table(table)
	if slices.ContainsFunc(shown, func(c analyze.Collective) bool { return c.MayIncludeWaiting }) {
		p.Paragraph("Unless every rank was recorded, the time may include waiting for a late rank, " +
			"so the link may be faster than it looks.")
	}
	if slices.ContainsFunc(shown, func(c analyze.Collective) bool { return c.Estimated }) {
		p.Paragraph(`A size with "about" is an estimate: the step's tokens times the model's hidden size.`)
	}
	if !slices.ContainsFunc(shown, func(c analyze.Collective) bool { return c.Bytes != nil }) {
		p.Paragraph("Sizes need record_shapes in PyTorch's profiler, or --include-blobs in nsys export. " +
			"--model-config estimates those of all-reduces.")
	}
}

func messageText(c analyze.Collective) string {
	switch {
	case c.Bytes == nil:
		return unknown
	case c.Estimated:
		return "about " + withPrefix(float64(*c.Bytes), "B")
	default:
		return withPrefix(float64(*c.Bytes), "B")
	}
}

func ranksText(c analyze.Collective) string {
	ranks := unknown
	if c.Ranks != nil {
		ranks = strconv.Itoa(*c.Ranks)
	}
	if c.MayIncludeWaiting {
		return fmt.Sprintf("%s (%d recorded)", ranks, c.RecordedRanks)
	}
	return ranks
}

func bandwidthText(bytesPerSecond float64) string { return withPrefix(bytesPerSecond, "B/s") }

// withPrefix writes an amount with a decimal prefix before its unit, such as "4.32 TB/s".
func withPrefix(amount float64, unit string) string {
	for _, prefix := range []string{"", "k", "M", "G", "T"} {
		if amount < 999.5 {
			return human.Number(amount) + " " + prefix + unit
		}
		amount /= 1000
	}
	return human.Number(amount) + " P" + unit
}
