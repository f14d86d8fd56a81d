
// LanesPainter draws bars in lanes. A mark is a bar.
class LanesPainter {
  constructor(spec) {
    this.spec = spec;
    this.bars = spec.bars.map(([lane, lanes, from, to, series, index]) => {
      const item = spec.items[index];
      // whole is the item that is chosen with the bar.
      const whole = spec.items[item.partOf] ?? item;
      return { lane, lanes, from, to, series: spec.series[series], item, whole };
    });
    // stops holds what the keys go through: the first bar of each item that has tables, or else every bar.
    const byWhole = Map.groupBy(this.bars.filter((bar) => bar.whole.tables), (bar) => bar.whole);
    this.stops = byWhole.size > 0 ? [...byWhole.values()].map((bars) => bars[0]) : this.bars;
  }

  yAxis(width) {
    const { spec } = this;
    const names = Object.entries(spec.laneNames ?? {}).reverse();
    const size = Math.min(0.4 * width, 14 + Math.max(0, ...names.map(([, name]) => textWidth(name))));
    return {
      label: spec.y.label,
      grid: { show: false },
      ticks: { show: false },
      splits: () => names.map(([lane]) => spec.lanes - lane - 0.5),
      values: () => names.map(([, name]) => fitText(name, size - 8)),
      space: 0.001,
      size,
    };
  }

  // rightMargin leaves room for the figures beside the bars.
  rightMargin() {
    return Math.max(0, ...this.spec.items.filter((item) => item.beside).map((item) => textWidth(item.beside)));
  }

  markOfItem(index) {
    return this.stops.find((bar) => bar.whole === this.spec.items[index]);
  }

  // firstChoice returns the bar whose tables show before any click, if there are tables.
  firstChoice() {
    return this.spec.items[this.spec.chosen].tables && this.markOfItem(this.spec.chosen);
  }

  draw(plot, chosen) {
    const { ctx, bbox } = plot;
    const pixel = uPlot.pxRatio;
    const shown = this.bars.filter((bar) => bar.to >= plot.scales.x.min && bar.from <= plot.scales.x.max);
    clipped(plot, 0, () => {
      for (const bar of shown) {
        ctx.fillStyle = colour(bar.series.colour);
        ctx.fillRect(...this.boxOf(plot, bar));
      }
      ctx.fillStyle = colour("ink");
      for (const bar of shown) {
        if (bar !== chosen && !(bar.whole.tables && bar.whole === chosen?.whole)) continue;
        const [left, top, width, height] = this.boxOf(plot, bar);
        ctx.fillRect(left, top - pixel, width, 1.5 * pixel);
        ctx.fillRect(left, top + height, width, 1.5 * pixel);
      }
    });
    ctx.fillStyle = colour("ink");
    ctx.textAlign = "left";
    for (const bar of shown.filter((bar) => bar.item.beside)) {
      const [left, top, width, height] = this.boxOf(plot, bar);
      ctx.fillText(bar.item.beside, Math.min(left + width, bbox.left + bbox.width) + 6 * pixel, top + height / 2);
    }
  }

  // boxOf returns a bar's left, top, width and height on the canvas.
  boxOf(plot, bar) {
    const pixel = uPlot.pxRatio;
    const laneHeight = plot.bbox.height / this.spec.lanes;
    let gap = laneHeight > 3 * pixel ? pixel : 0;
    if (laneHeight > 12 * pixel) gap = laneHeight / 5;

    const left = plot.valToPos(bar.from, "x", true);
    let width = plot.valToPos(bar.to, "x", true) - left;
    // Steps, which cover several lanes, are set apart from one another.
    if (bar.lanes > 1 && width > 5 * pixel) width -= pixel;
    // A logarithmic axis shows ratios, whose bars may have no length.
    const leastWidth = this.spec.x.log ? 2.5 : 0.6;
    const top = plot.bbox.top + bar.lane * laneHeight + gap / 2;
    return [left, top, Math.max(leastWidth * pixel, width), bar.lanes * laneHeight - gap];
  }

  markAt(plot, left, top) {
    const lane = (top / plot.over.clientHeight) * this.spec.lanes;
    const inLane = this.bars.filter((bar) => bar.lane <= lane && lane < bar.lane + bar.lanes);
    const within = (slack) => {
      const from = plot.posToVal(left - slack, "x");
      const to = plot.posToVal(left + slack, "x");
      // The last bar is drawn on top.
      return inLane.findLast((bar) => bar.from <= to && from <= bar.to);
    };
    return within(0) ?? within(6);
  }

  nextMark(plot, bar, key) {
    if (!bar) return this.stops[0];
    const all = key.vertical ? this.stops : this.bars;
    const exact = all.indexOf(bar);
    const index = exact >= 0 ? exact : all.findIndex((stop) => stop.whole === bar.whole);
    return all[index + key.direction];
  }

  middleOf(bar) {
    return (bar.from + bar.to) / 2;
  }

  describe(bar) {
    const text = bar.item.text ?? `${bar.series.name}: ${formatDuration(bar.to - bar.from)}`;
    return bar.whole === bar.item ? text : `${bar.whole.text}\nThis request: ${text}`;
  }

  // addDetails adds an item's tables. The first row of each is a whole, and the others are its parts.
  addDetails(panel, bar) {
    const tables = addElement(panel, "div", { className: "parts" });
    for (const [whole, ...parts] of bar.whole.tables ?? []) {
      const table = addElement(tables, "table");
      const head = table.insertRow();
      addElement(head, "th", { textContent: this.spec.words[whole.word] });
      addElement(head, "th", { textContent: whole.time, className: "r" });
      addElement(head, "th");
      for (const part of parts) {
        const row = table.insertRow();
        addElement(row, "td", { textContent: this.spec.words[part.word], className: "inner" });
        addElement(row, "td", { textContent: part.time, className: "r" });
        const chip = addElement(row.insertCell(), "i", { className: `chip ${part.colour ?? "grey"}` });
        chip.style.width = `${part.percent ?? 0}%`;
      }
    }
  }
}
