
// uPlot gives each chart its axes and zoom. The marks are drawn here, since series do not share their x.
(() => {
  const specs = JSON.parse(document.getElementById("charts").textContent);
  const tip = document.getElementById("tip"), plots = [], font = "12px system-ui, sans-serif";

  const element = (parent, tag, properties = {}) => parent.appendChild(Object.assign(document.createElement(tag), properties));
  let palette = {};
  const colour = (name) => {
    if (!palette[name]) {
      const probe = element(document.body, "i", { className: name, style: "color: var(--c)" });
      palette[name] = getComputedStyle(probe).color;
      probe.remove();
    }
    return palette[name];
  };
  const format = (value, digits) =>
    value == null ? "" : value.toLocaleString("en", { maximumSignificantDigits: digits, notation: Math.abs(value) >= 1e4 && digits > 4 ? "compact" : "standard" });

  function drawSeries(u, spec) {
    const { ctx } = u, x = (v) => u.valToPos(v, "x", true), y = (v) => u.valToPos(v, "y", true), px = uPlot.pxRatio;
    for (const s of spec.series) {
      ctx.strokeStyle = ctx.fillStyle = colour(s.colour);
      ctx.lineWidth = 1.8 * px;
      ctx.lineJoin = "round";
      ctx.setLineDash(s.dashed ? [2 * px, 3 * px] : []);
      ctx.beginPath();
      s.x.forEach((at, i) => {
        if (s.mark === "bars") {
          if (i < s.y.length) ctx.fillRect(x(at), y(s.y[i]), Math.max(px, x(s.x[i + 1]) - x(at) - px), y(0) - y(s.y[i]));
        } else if (s.mark !== "points") ctx.lineTo(x(at), y(s.y[i]));
      });
      ctx.stroke();
      if (s.mark !== "points" && s.mark !== "path") continue;
      ctx.globalAlpha = s.mark === "path" ? 1 : s.x.length > 200 ? 0.4 : 0.75;
      s.x.forEach((at, i) => {
        ctx.beginPath();
        ctx.arc(x(at), y(s.y[i]), (s.x.length > 200 ? 1.8 : 3) * px, 0, 7);
        ctx.fill();
      });
      ctx.globalAlpha = 1;
    }
  }

  function nearestPoint(u, spec, left, top) {
    let best = { distance: 40 };
    for (const s of spec.series) {
      s.y.forEach((value, i) => {
        const at = s.mark === "bars" ? (s.x[i] + s.x[i + 1]) / 2 : s.x[i];
        const distance = Math.hypot(u.valToPos(at, "x") - left, s.mark === "bars" ? 0 : u.valToPos(value, "y") - top);
        if (distance < best.distance) best = { distance, s, i };
      });
    }
    const { s, i } = best;
    return s && [[s.name, s.labels?.[i]].filter(Boolean).join(", "), `${spec.x.label}: ${format(s.x[i], 4)}`, `${spec.y.label}: ${format(s.y[i], 4)}`].filter(Boolean).join("\n");
  }

  // A bar is [lane, lanes, from, to, series, item].
  function drawBars(u, spec) {
    const { ctx, bbox } = u, px = uPlot.pxRatio, height = bbox.height / spec.lanes, gap = height > 12 * px ? height / 5 : height > 3 * px ? px : 0;
    ctx.font = `${12 * px}px system-ui, sans-serif`;
    ctx.textBaseline = "middle";
    for (const [lane, lanes, from, to, series, item] of spec.bars) {
      const left = u.valToPos(from, "x", true), width = u.valToPos(to, "x", true) - left, top = bbox.top + lane * height + gap / 2;
      if (left > bbox.left + bbox.width || left + width < bbox.left) continue;
      ctx.fillStyle = colour(spec.series[series].colour);
      ctx.fillRect(left, top, Math.max((spec.x.log ? (from === to ? 2 : 3) : 0.6) * px, width > 5 * px && lanes > 1 ? width - px : width), lanes * height - gap);
      ctx.fillStyle = colour("ink");
      if (item === spec.chosen && spec.items[item].tables) for (const edge of [top - px, top + lanes * height - gap]) ctx.fillRect(left, edge, width, 1.5 * px);
      if (spec.items[item].beside) {
        ctx.textAlign = "left";
        ctx.fillText(spec.items[item].beside, left + width + 6 * px, top + (height - gap) / 2);
      }
    }
  }

  function barAt(u, spec, left, top) {
    const lane = (top / u.over.clientHeight) * spec.lanes, near = (slack) => {
      const from = u.posToVal(left - slack, "x"), to = u.posToVal(left + slack, "x");
      // The last bar is drawn on top.
      return spec.bars.findLast((bar) => bar[0] <= lane && lane < bar[0] + bar[1] && bar[2] <= to && from <= bar[3]);
    };
    return near(0) ?? near(3);
  }

  function showChosen(figure, spec) {
    const item = spec.items[spec.chosen], panel = figure.querySelector(".chosen") ?? element(figure, "div", { className: "chosen", ariaLive: "polite" });
    panel.replaceChildren();
    element(panel, "b", { textContent: item.text });
    const tables = element(panel, "div");
    for (const rows of item.tables) {
      const table = element(tables, "table");
      for (const row of rows) {
        const line = table.insertRow();
        element(line, "td", { textContent: spec.words[row.word] });
        element(line, "td", { textContent: row.time, className: "r" });
        element(line.insertCell(), "i", { className: `chip ${row.colour ?? "grey"}`, style: `width: ${row.percent ?? 0}%` });
      }
    }
  }

  function axis(spec, more) {
    const rule = { stroke: () => colour("rule"), width: 1 };
    return { label: spec.label, font, labelFont: font, labelSize: 18, stroke: () => colour("faint"), grid: rule, ticks: { ...rule, size: 4 }, values: (u, at) => at.map((v) => format(v, 8)), ...more };
  }

  // A logarithmic axis gets round numbers, as many as there is room for.
  function logTicks({ min, max }) {
    if (max / min < 1.6) return [0.1, 0.5, 0.9].map((part) => +(min + part * (max - min)).toPrecision(max < 100 ? 3 : 4)).concat(min < 1 && max > 1 ? [1] : []).sort((a, b) => a - b).filter((tick) => tick === 1 || Math.abs(tick - 1) > (max - min) / 8);
    const decades = Math.log10(max / min), steps = decades > 3.5 ? [1] : decades > 1.8 ? [1, 3] : decades > 0.9 ? [1, 2, 5] : decades > 0.35 ? [1, 1.5, 2, 3, 5, 7] : [1, 1.1, 1.25, 1.5, 1.75, 2, 2.5, 3, 4, 5, 6, 7, 8, 9], ticks = [];
    for (let power = Math.floor(Math.log10(min)); power <= Math.log10(max); power++) ticks.push(...steps.map((step) => step * 10 ** power));
    return ticks.filter((tick) => min <= tick && tick <= max);
  }

  // showPart zooms to a part of what a chart shows, given as shares of its width. It stays within the whole chart.
  function showPart(u, spec, from, to) {
    const width = u.over.clientWidth;
    const start = u.valToPos(spec.x.min, "x");
    const end = u.valToPos(spec.x.max, "x");
    const span = Math.min((to - from) * width, end - start);
    const left = Math.min(Math.max(from * width, start), end - span);
    u.setScale("x", { min: u.posToVal(left, "x"), max: u.posToVal(left + span, "x") });
  }

  // chooseNext chooses the next item that has a breakdown, in a direction of 1 or -1. It reports whether there is one.
  function chooseNext(u, figure, spec, direction) {
    let next = spec.chosen + direction;
    while (spec.items?.[next] && !spec.items[next].tables) next += direction;
    if (!spec.items?.[next]) return false;
    spec.chosen = next;
    showChosen(figure, spec);
    u.redraw(false);
    return true;
  }

  // pressKey does what a key means for a chart, and reports whether it means anything.
  function pressKey(key, u, figure, spec) {
    const parts = { "+": [0.25, 0.75], "=": [0.25, 0.75], "-": [-0.5, 1.5], ArrowLeft: [-0.25, 0.75], ArrowRight: [0.25, 1.25] };
    if (Object.hasOwn(parts, key)) {
      showPart(u, spec, ...parts[key]);
      return true;
    }
    const direction = { ArrowUp: -1, ArrowDown: 1 }[key];
    return direction !== undefined && chooseNext(u, figure, spec, direction);
  }

  function plot(figure) {
    const spec = specs[figure.dataset.chart], box = figure.querySelector(".plot"), lanes = spec.lanes > 0;
    const scale = (a) => ({ time: false, distr: a.log ? 3 : 1, range: (u, min, max) => (a === spec.x ? [min, max] : [a.min, a.max]) });
    const ticks = (a, key) => (a.log ? { splits: (u) => logTicks(u.scales[key]), filter: (u, at) => at } : a.whole ? { incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 1e4, 1e5] } : {});
    const names = Object.entries(spec.laneNames ?? {}).map(([lane, name]) => [spec.lanes - lane - 0.5, name]).sort((a, b) => a[0] - b[0]);
    const reset = element(figure, "button", { textContent: "reset zoom", hidden: true, onclick: () => u.setScale("x", { min: spec.x.min, max: spec.x.max }) });
    const u = new uPlot({
      width: box.clientWidth, height: spec.height, legend: { show: false }, padding: [8, 16, 0, 0],
      cursor: { y: false, points: { show: false }, drag: { dist: 4 }, sync: spec.sync ? { key: spec.sync } : undefined },
      scales: { x: scale(spec.x), y: scale(spec.y) }, series: [{}, { paths: () => null, points: { show: false } }],
      axes: [axis(spec.x, { size: 26, space: 70, ...ticks(spec.x, "x") }), axis(spec.y, lanes
        ? { grid: { show: false }, ticks: { show: false }, splits: () => names.map((n) => n[0]), values: () => names.map((n) => n[1]), space: 0.001, size: Math.min(box.clientWidth / 2, 14 + 7.2 * Math.max(0, ...names.map((n) => n[1].length))) }
        : { size: 50, ...ticks(spec.y, "y") })],
      hooks: {
        draw: [(u) => {
          u.ctx.save();
          u.ctx.beginPath();
          u.ctx.rect(u.bbox.left - (lanes ? 0 : 4), u.bbox.top - 4, u.bbox.width + (lanes ? 0 : 8), u.bbox.height + 8);
          u.ctx.clip();
          (lanes ? drawBars : drawSeries)(u, spec);
          u.ctx.restore();
          reset.hidden = u.scales.x.min <= spec.x.min && u.scales.x.max >= spec.x.max;
        }],
      },
    }, [[spec.x.min, spec.x.max], [spec.y.min, spec.y.max]], box);

    const place = (event) => { const r = u.over.getBoundingClientRect(); return [event.clientX - r.left, event.clientY - r.top]; };
    u.over.onmouseleave = () => (tip.hidden = true);
    u.over.onmousemove = (event) => {
      const bar = lanes && barAt(u, spec, ...place(event));
      const text = bar ? spec.items[bar[5]].text || `${spec.series[bar[4]].name}: ${format((bar[3] - bar[2]) * 1000, 3)} ms` : !lanes && nearestPoint(u, spec, ...place(event));
      Object.assign(tip, { hidden: !text, textContent: text });
      Object.assign(tip.style, { left: `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`, top: `${event.clientY + 16}px` });
      u.over.style.cursor = bar && spec.items[bar[5]].tables ? "pointer" : "";
    };
    if (lanes && spec.items[spec.chosen]?.tables) {
      showChosen(figure, spec);
      u.over.onclick = (event) => {
        const bar = barAt(u, spec, ...place(event));
        if (!bar || !spec.items[bar[5]].tables) return;
        spec.chosen = bar[5];
        showChosen(figure, spec);
        u.redraw(false);
      };
    }
    box.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (pressKey(event.key, u, figure, spec)) event.preventDefault();
    });
    plots.push(u);
    return u;
  }

  // A chart is made when it first has a width, so those in a fold cost nothing until it opens.
  function fit(box) {
    if (!box.clientWidth || !box.checkVisibility() || box.plot?.width === box.clientWidth) return;
    if (box.plot) box.plot.setSize({ width: box.clientWidth, height: box.plot.height });
    else box.plot = plot(box.parentElement);
  }
  const sizes = new ResizeObserver((entries) => requestAnimationFrame(() => entries.forEach((entry) => fit(entry.target))));
  const watch = (within) => within.querySelectorAll(".plot").forEach((box) => { sizes.unobserve(box); sizes.observe(box); });
  watch(document);
  document.querySelectorAll("details").forEach((fold) => (fold.ontoggle = () => watch(fold)));

  const dark = matchMedia("(prefers-color-scheme: dark)"), root = document.documentElement;
  dark.onchange = () => { palette = {}; plots.forEach((u) => u.redraw(false)); };
  document.getElementById("theme").onclick = () => {
    root.dataset.theme = (root.dataset.theme ?? (dark.matches ? "dark" : "light")) === "dark" ? "light" : "dark";
    dark.onchange();
  };

  // No chart can be drawn while the browser prints. So the page first takes the paper's width, with every fold open.
  let closedFolds = [];
  addEventListener("beforeprint", () => {
    closedFolds = [...document.querySelectorAll("details:not([open])")];
    closedFolds.forEach((fold) => (fold.open = true));
    root.classList.add("printing");
    document.querySelectorAll(".plot").forEach(fit);
    dark.onchange();
  });
  addEventListener("afterprint", () => {
    closedFolds.forEach((fold) => (fold.open = false));
    root.classList.remove("printing");
    dark.onchange();
  });
})();
