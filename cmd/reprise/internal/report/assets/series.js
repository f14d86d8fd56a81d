
// SeriesPainter draws lines, points and columns over two axes. A mark is a series and the index of one of its values.
class SeriesPainter {
  constructor(spec) {
    this.spec = spec;
    this.marks = spec.series.flatMap((series) => series.y.map((_, index) => ({ series, index })));
  }

  yAxis() {
    return { label: this.spec.y.label, size: 50, ...tickOptions(this.spec.y, "y") };
  }

  draw(plot, chosen) {
    clipped(plot, 5, () => {
      for (const series of this.spec.series) {
        plot.ctx.strokeStyle = colour(series.colour);
        plot.ctx.fillStyle = colour(series.colour);
        if (series.mark === "bars") this.drawColumns(plot, series);
        if (series.mark === "path" || !series.mark) this.drawLine(plot, series);
        if (series.mark === "path" || series.mark === "points") this.drawPoints(plot, series);
      }
      if (chosen) this.drawRing(plot, chosen);
    });
  }

  drawColumns(plot, series) {
    const pixel = uPlot.pxRatio;
    const bottom = plot.valToPos(0, "y", true);
    series.y.forEach((value, i) => {
      const left = plot.valToPos(series.x[i], "x", true);
      const right = plot.valToPos(series.x[i + 1], "x", true);
      const top = plot.valToPos(value, "y", true);
      plot.ctx.fillRect(left, top, Math.max(pixel, right - left - pixel), bottom - top);
    });
  }

  drawLine(plot, series) {
    const { ctx } = plot;
    const pixel = uPlot.pxRatio;
    ctx.lineWidth = 1.8 * pixel;
    ctx.lineJoin = "round";
    ctx.setLineDash(series.dashed ? [2 * pixel, 3 * pixel] : []);
    ctx.beginPath();
    series.x.forEach((x, i) => ctx.lineTo(plot.valToPos(x, "x", true), plot.valToPos(series.y[i], "y", true)));
    ctx.stroke();
  }

  // drawPoints makes the points smaller and paler as they multiply.
  drawPoints(plot, series) {
    const { ctx } = plot;
    const count = series.x.length;
    const many = count > 200;
    const radius = count === 1 ? 4.5 : many ? 1.8 : 3;
    if (series.mark === "points" && count > 1) ctx.globalAlpha = many ? 0.4 : 0.75;
    series.x.forEach((x, i) => {
      ctx.beginPath();
      ctx.arc(plot.valToPos(x, "x", true), plot.valToPos(series.y[i], "y", true), radius * uPlot.pxRatio, 0, 7);
      ctx.fill();
    });
    ctx.globalAlpha = 1;
  }

  drawRing(plot, mark) {
    const { ctx } = plot;
    const x = plot.valToPos(this.middleOf(mark), "x", true);
    const y = plot.valToPos(mark.series.y[mark.index], "y", true);
    ctx.strokeStyle = colour("ink");
    ctx.lineWidth = 1.5 * uPlot.pxRatio;
    ctx.setLineDash([]);
    ctx.beginPath();
    ctx.arc(x, y, 6 * uPlot.pxRatio, 0, 7);
    ctx.stroke();
  }

  middleOf({ series, index }) {
    return series.mark === "bars" ? (series.x[index] + series.x[index + 1]) / 2 : series.x[index];
  }

  markAt(plot, left, top) {
    let nearest;
    let least = 40;
    for (const mark of this.marks) {
      const across = plot.valToPos(this.middleOf(mark), "x") - left;
      const down = mark.series.mark === "bars" ? 0 : plot.valToPos(mark.series.y[mark.index], "y") - top;
      const distance = Math.hypot(across, down);
      if (distance < least) {
        least = distance;
        nearest = mark;
      }
    }
    return nearest;
  }

  // nextMark goes through the values with the up and down keys, and from series to series with the comma and period.
  nextMark(plot, mark, key) {
    if (!mark) return this.marks[0];
    if (key.vertical) return this.marks[this.marks.indexOf(mark) + key.direction];
    const next = this.spec.series[this.spec.series.indexOf(mark.series) + key.direction];
    return this.marks.findLast(({ series, index }) => series === next && index <= mark.index);
  }

  describe({ series, index }) {
    const lines = [
      [series.name, series.labels?.[index]].filter(Boolean).join(", "),
      `${this.spec.x.label}: ${formatNumber(series.x[index], 4)}`,
      `${this.spec.y.label}: ${formatNumber(series.y[index], 4)}`,
    ];
    return lines.filter(Boolean).join("\n");
  }
}
