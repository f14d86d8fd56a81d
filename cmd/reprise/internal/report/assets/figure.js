
// figures holds every chart that has been drawn.
const figures = [];

// Each control zooms to a part of the view, given as shares of its width. It has a button and some keys.
const CONTROLS = [
  { text: "+", label: "zoom in", keys: ["+", "="], part: [0.25, 0.75] },
  { text: "−", label: "zoom out", keys: ["-"], part: [-0.5, 1.5] },
  { text: "←", label: "move left", keys: ["ArrowLeft"], part: [-0.25, 0.75] },
  { text: "→", label: "move right", keys: ["ArrowRight"], part: [0.25, 1.25] },
  { text: "all", label: "show all", keys: ["0"], part: [-Infinity, Infinity] },
];

// These keys choose another mark. What lies in each direction is for the painter to say.
const CHOOSING_KEYS = new Map([
  ["ArrowUp", { vertical: true, direction: -1 }],
  ["ArrowDown", { vertical: true, direction: 1 }],
  [",", { vertical: false, direction: -1 }],
  [".", { vertical: false, direction: 1 }],
]);

// Figure is one chart on the page. uPlot draws its axes, and a painter draws and describes its marks. The figure
// itself zooms and chooses marks, alike for the mouse, a finger and the keyboard.
class Figure {
  constructor(box, spec) {
    this.box = box;
    this.element = box.parentElement;
    this.spec = spec;
    const Painter = spec.tracks ? TimelinePainter : spec.lanes > 0 ? LanesPainter : SeriesPainter;
    this.painter = new Painter(spec);
    // The axis's label is text of the page, so that a narrow window wraps it and does not cut it.
    const label = addElement(this.element, "div", { className: "axis", textContent: spec.x.label ?? "" });
    if (spec.tracks) box.before(label);
    this.panel = addElement(this.element, "div", { className: "chosen", ariaLive: "polite" });
    this.plot = new uPlot(this.plotOptions(), [[spec.x.min, spec.x.max], [spec.y.min, spec.y.max]], box);
    this.addButtons();
    this.listenToPointer();
    box.addEventListener("keydown", (event) => this.pressKey(event));
    this.chosen = this.painter.firstChoice?.();
    this.showChosen();
    figures.push(this);
  }

  plotOptions() {
    const { spec, painter } = this;
    const width = this.box.clientWidth;
    const scale = (axis, range) => ({ time: false, distr: axis.log ? 3 : 1, range });
    return {
      width,
      height: painter.layOut?.(spec.x.min, spec.x.max, width) ?? spec.height - 18,
      legend: { show: false },
      padding: [spec.tracks ? 0 : 8, 16 + (painter.rightMargin?.() ?? 0), 0, 0],
      cursor: {
        y: false,
        points: { show: false },
        bind: { mousedown: () => null, dblclick: () => null },
        sync: spec.sync && { key: spec.sync },
      },
      scales: {
        x: scale(spec.x, (plot, min, max) => [min, max]),
        y: scale(spec.y, () => [spec.y.min, spec.y.max]),
      },
      series: [{}, { paths: () => null, points: { show: false } }],
      axes: [
        { ...axisOptions(), size: 26, space: 70, ...tickOptions(spec.x, "x"), ...painter.xAxis?.() },
        { ...axisOptions(), ...painter.yAxis(width) },
      ],
      hooks: { draw: [(plot) => this.draw(plot)] },
    };
  }

  draw(plot) {
    plot.ctx.save();
    plot.ctx.font = fontAt(uPlot.pxRatio);
    plot.ctx.textBaseline = "middle";
    this.painter.draw(plot, this.chosen);
    plot.ctx.restore();
    const { min, max } = plot.scales.x;
    this.element.classList.toggle("zoomed", min > this.spec.x.min || max < this.spec.x.max);
  }

  // resize fits the chart to its box. A timeline's height depends on what is in view.
  resize({ min, max } = this.plot.scales.x) {
    const width = this.box.clientWidth;
    const height = this.painter.layOut?.(min ?? this.spec.x.min, max ?? this.spec.x.max, width) ?? this.plot.height;
    if (width !== this.plot.width || height !== this.plot.height) this.plot.setSize({ width, height });
  }

  // zoomTo shows a stretch of the x axis, in this chart and in those that are linked to it.
  zoomTo(min, max) {
    const linked = figures.filter((other) => other === this || (other.spec.sync && other.spec.sync === this.spec.sync));
    for (const figure of linked) {
      figure.plot.setScale("x", { min, max });
      figure.resize({ min, max });
    }
  }

  // zoomToPart shows a part of the view, given as shares of its width. It stays within the whole chart.
  zoomToPart(from, to) {
    const { plot, spec } = this;
    const width = plot.over.clientWidth;
    const start = plot.valToPos(spec.x.min, "x");
    const end = plot.valToPos(spec.x.max, "x");
    const length = (to - from) * width;
    if (to === Infinity) this.painter.place = undefined;
    if (length >= end - start - 1) {
      this.zoomTo(spec.x.min, spec.x.max);
      return;
    }
    const left = Math.min(Math.max(from * width, start), end - length);
    const min = plot.posToVal(left, "x");
    const max = plot.posToVal(left + length, "x");
    // Any closer, and the numbers of the axis would run out of digits.
    if (max - min > 1e-10 * Math.max(100, Math.abs(max))) this.zoomTo(min, max);
  }

  // goTo shows the place that a link leads to.
  goTo(place) {
    this.painter.place = place;
    this.chosen = place.item === undefined ? undefined : this.painter.markOfItem(place.item);
    if (place.from < place.to) this.zoomTo(Math.max(place.from, this.spec.x.min), Math.min(place.to, this.spec.x.max));
    else this.zoomTo(this.spec.x.min, this.spec.x.max);
    this.showChosen(place.text);
    this.plot.redraw(false);
    this.box.scrollIntoView();
    this.box.focus({ preventScroll: true });
    this.keepInSight();
  }

  // forget drops the chosen mark, and whatever a link pointed out.
  forget() {
    this.painter.place = undefined;
    this.choose(undefined);
  }

  choose(mark) {
    this.chosen = mark;
    this.showChosen();
    this.plot.redraw(false);
    if (mark) this.keepInSight();
  }

  // keepInSight scrolls a timeline's chosen row out from under the panel, or back into the window.
  keepInSight() {
    if (!this.painter.bottomOf) return;
    const bottom = this.plot.over.getBoundingClientRect().top + this.painter.bottomOf(this.chosen);
    const covered = bottom - (innerHeight - this.panel.offsetHeight - ROW_HEIGHT);
    if (covered > 0) scrollBy(0, covered);
    else if (bottom < 2 * ROW_HEIGHT) scrollBy(0, bottom - 2 * ROW_HEIGHT);
  }

  // showChosen describes the chosen mark below the chart. If there is none, it shows the given text.
  showChosen(otherText) {
    this.panel.replaceChildren();
    const text = this.chosen ? this.painter.describe(this.chosen) : otherText;
    if (text) addElement(this.panel, "b", { textContent: text });
    if (this.chosen) this.painter.addDetails?.(this.panel, this.chosen);
  }

  // addButtons adds the controls for a finger. The tab key passes them by, since the chart has keys for them.
  addButtons() {
    const bar = addElement(this.element, "div", { className: "controls" });
    this.box.before(bar);
    for (const { text, label, keys, part } of CONTROLS) {
      const button = addElement(bar, "button", { textContent: text, ariaLabel: label, tabIndex: -1 });
      button.title = `${label} (${keys[0]})`;
      button.addEventListener("click", () => this.zoomToPart(...part));
    }
  }

  pressKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const control = CONTROLS.find(({ keys }) => keys.includes(event.key));
    if (control) this.zoomToPart(...control.part);
    else if (CHOOSING_KEYS.has(event.key)) this.chooseNext(CHOOSING_KEYS.get(event.key));
    else if (event.key === "Enter") this.zoomToChosen();
    else if (event.key === "Escape") this.forget();
    else return;
    event.preventDefault();
  }

  // chooseNext chooses the mark that a key leads to, and brings it into view.
  chooseNext(key) {
    const next = this.painter.nextMark(this.plot, this.chosen, key);
    if (!next) return;
    this.choose(next);
    const middle = this.painter.middleOf(next);
    const [from, to] = this.painter.rangeOf?.(next) ?? [middle, middle];
    if (to >= this.plot.scales.x.min && from <= this.plot.scales.x.max) return;
    const share = this.shareOf(middle);
    this.zoomToPart(share - 0.5, share + 0.5);
  }

  zoomToChosen() {
    const range = this.chosen && this.painter.rangeOf?.(this.chosen);
    if (!range) return;
    const [from, to] = range.map((value) => this.shareOf(value));
    this.zoomToPart(from - (to - from) / 4, to + (to - from) / 4);
  }

  // shareOf returns where a value of x lies, as a share of the view's width.
  shareOf(value) {
    return this.plot.valToPos(value, "x") / this.plot.over.clientWidth;
  }

  // listenToPointer makes a click or a tap choose a mark, and a drag zoom. A mouse also gets a tooltip.
  listenToPointer() {
    const leastDrag = 8;
    const { plot } = this;
    const { over } = plot;
    const positionOf = (event) => {
      const area = over.getBoundingClientRect();
      return [Math.min(Math.max(event.clientX - area.left, 0), area.width), event.clientY - area.top];
    };
    let pressedAt;
    const release = () => {
      pressedAt = undefined;
      plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    };
    over.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      [pressedAt] = positionOf(event);
      over.setPointerCapture(event.pointerId);
    });
    over.addEventListener("pointermove", (event) => {
      const [left, top] = positionOf(event);
      if (pressedAt !== undefined) {
        const width = Math.abs(left - pressedAt);
        plot.setSelect({ left: Math.min(left, pressedAt), top: 0, width, height: over.clientHeight }, false);
      }
      const mark = pressedAt === undefined && event.pointerType !== "touch" && this.painter.markAt(plot, left, top);
      showTooltip(mark && this.painter.describe(mark), event);
      over.style.cursor = mark ? "pointer" : "";
    });
    over.addEventListener("pointerup", (event) => {
      if (pressedAt === undefined) return;
      const [left, top] = positionOf(event);
      const [from, to] = [Math.min(left, pressedAt), Math.max(left, pressedAt)];
      release();
      if (to - from < leastDrag) this.choose(this.painter.markAt(plot, left, top));
      else this.zoomToPart(from / over.clientWidth, to / over.clientWidth);
    });
    over.addEventListener("pointercancel", release);
    over.addEventListener("pointerleave", () => showTooltip(undefined));
    // A pinch on a trackpad comes as the wheel with the control key.
    over.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      const at = positionOf(event)[0] / over.clientWidth;
      const factor = event.deltaY > 0 ? 1.25 : 0.8;
      this.zoomToPart(at - at * factor, at + (1 - at) * factor);
    });
  }
}

// showTooltip shows a text beside the pointer, or hides the tooltip if there is no text.
function showTooltip(text, event) {
  const tip = document.getElementById("tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${event.clientY + 16}px`;
}
