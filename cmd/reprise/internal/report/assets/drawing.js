
// This file holds what every kind of chart draws with: elements, colours, numbers and text.

const FONT_SIZE = 12;
const fontAt = (pixelRatio) => `${FONT_SIZE * pixelRatio}px system-ui, sans-serif`;

// addElement appends a new element to a parent, and returns it.
function addElement(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// palette holds the colours that have been looked up. It is cleared when the theme changes.
const palette = new Map();

// colour returns the shade that the style sheet gives a colour's class in the current theme.
function colour(name) {
  if (!palette.has(name)) {
    const probe = addElement(document.body, "i", { className: name, style: "color: var(--c)" });
    palette.set(name, getComputedStyle(probe).color);
    probe.remove();
  }
  return palette.get(name);
}

// textColourOn returns black or white, whichever reads better on a colour.
function textColourOn(name) {
  const [red, green, blue] = colour(name).match(/[\d.]+/g);
  return 0.3 * red + 0.59 * green + 0.11 * blue > 135 ? "#000" : "#fff";
}

function formatNumber(value, digits) {
  return value.toLocaleString("en", { maximumSignificantDigits: digits });
}

// formatTick writes the number at a tick of an axis, such as "0.25" or "16K".
function formatTick(value) {
  const notation = Math.abs(value) >= 1e4 ? "compact" : "standard";
  return value?.toLocaleString("en", { maximumSignificantDigits: 8, notation }) ?? "";
}

// formatDuration writes some seconds with three digits, in the unit that suits them.
function formatDuration(seconds) {
  const units = [["s", 1], ["ms", 1e-3], ["µs", 1e-6]];
  const [name, size] = units.find((unit) => seconds >= 0.9995 * unit[1]) ?? ["ns", 1e-9];
  return `${formatNumber(seconds / size, 3)} ${name}`;
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = fontAt(1);

// textWidth returns the width of a text in CSS pixels.
function textWidth(text) {
  return ruler.measureText(text).width;
}

// fitText cuts a text to a width in CSS pixels. It returns nothing if too little is left to read.
function fitText(text, width) {
  const whole = textWidth(text);
  if (whole <= width) return text;
  let length = Math.floor((text.length * width) / whole);
  while (length > 2 && textWidth(`${text.slice(0, length)}…`) > width) length--;
  return length > 2 ? `${text.slice(0, length)}…` : "";
}

// clipped draws within a plot's area, widened by a margin in CSS pixels.
function clipped(plot, margin, draw) {
  const { ctx, bbox } = plot;
  const extra = margin * uPlot.pxRatio;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left - extra, bbox.top - extra, bbox.width + 2 * extra, bbox.height + 2 * extra);
  ctx.clip();
  draw();
  ctx.restore();
}

// axisOptions returns what the axes of all charts have in common.
function axisOptions() {
  const rule = { stroke: () => colour("rule"), width: 1 };
  return {
    font: fontAt(1),
    labelFont: fontAt(1),
    labelSize: 18,
    stroke: () => colour("faint"),
    grid: rule,
    ticks: { ...rule, size: 4 },
    values: (plot, ticks) => ticks.map(formatTick),
  };
}

// tickOptions places the ticks of one axis. Its key is "x" or "y".
function tickOptions(axis, key) {
  if (axis.log) return { splits: (plot) => logTicks(plot.scales[key]), filter: (plot, ticks) => ticks };
  if (axis.whole) return { incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 1e4, 1e5] };
  return {};
}

// logTicks returns round numbers for a logarithmic scale, as many as there is room for.
function logTicks({ min, max }) {
  if (max / min < 1.6) return narrowLogTicks(min, max);
  const stepsByDecades = [
    [3.5, [1]],
    [1.8, [1, 3]],
    [0.9, [1, 2, 5]],
    [0.35, [1, 1.5, 2, 3, 5, 7]],
    [0, [1, 1.1, 1.25, 1.5, 1.75, 2, 2.5, 3, 4, 5, 6, 7, 8, 9]],
  ];
  const [, steps] = stepsByDecades.find(([decades]) => Math.log10(max / min) > decades);
  const ticks = [];
  for (let power = Math.floor(Math.log10(min)); power <= Math.log10(max); power++) {
    ticks.push(...steps.map((step) => step * 10 ** power));
  }
  return ticks.filter((tick) => min <= tick && tick <= max);
}

// narrowLogTicks returns three ticks across a narrow scale. A ratio of 1 gets a tick too, and room around it.
function narrowLogTicks(min, max) {
  const digits = max < 100 ? 3 : 4;
  const ticks = [0.1, 0.5, 0.9].map((share) => Number((min + share * (max - min)).toPrecision(digits)));
  if (min >= 1 || max <= 1) return ticks;
  const apartFromOne = ticks.filter((tick) => Math.abs(tick - 1) > (max - min) / 8);
  return [...apartFromOne, 1].sort((a, b) => a - b);
}
