
const ROW_HEIGHT = 17;
// MAX_LEVELS limits the levels of one stack that are shown at once. Zooming in shows the deeper ones.
const MAX_LEVELS = 24;

// Track is one row of a timeline, with its bars' starts and ends in seconds.
class Track {
  constructor(encoded) {
    Object.assign(this, encoded);
    this.starts = [];
    this.ends = [];
    let at = 0;
    encoded.gaps.forEach((gap, i) => {
      at += gap;
      this.starts.push(at / 1e9);
      at += encoded.lengths[i];
      this.ends.push(at / 1e9);
    });
  }

  // firstAfter returns the index of the first bar that ends after a time, or the number of bars if none does.
  firstAfter(time) {
    let low = 0;
    let high = this.ends.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.ends[middle] > time) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  // *within yields the indices of the bars that overlap a stretch of time.
  *within(from, to) {
    for (let i = this.firstAfter(from); this.starts[i] < to; i++) yield i;
  }

  // sharesOf returns the share of a stretch of time that each bar within it covers.
  sharesOf(from, to) {
    const shareOf = (i) => (Math.min(to, this.ends[i]) - Math.max(from, this.starts[i])) / (to - from);
    return [...this.within(from, to)].map(shareOf);
  }

  // nearest returns the index of the bar that is nearest to a time.
  nearest(time) {
    const next = Math.min(this.firstAfter(time), this.ends.length - 1);
    return next > 0 && time - this.ends[next - 1] < this.starts[next] - time ? next - 1 : next;
  }

  // density returns the share of a bar that is filled. It is below 1 only for a sum.
  density(index) {
    return (this.sums?.[index]?.[1] ?? 1000) / 1000;
  }
}

// TimelinePainter draws tracks of bars that may be far narrower than a pixel. A mark is a track and a bar's index.
class TimelinePainter {
  constructor(spec) {
    this.spec = spec;
    this.tracks = spec.tracks.map((encoded) => new Track(encoded));
    this.stacks = Map.groupBy(this.tracks, (track) => `${track.group}/${track.name}`);
    this.buckets = new Set(spec.items.map((item) => item.bucket));
    // rows holds what was last drawn from top to bottom: a track, or the name of a group.
    this.rows = [];
    // place is what the last link pointed out.
    this.place = undefined;
  }

  xAxis() {
    const values = (plot, ticks, axis, space, step) => {
      const decimals = Math.max(0, Math.ceil(-Math.log10(step) - 1e-9));
      return ticks.map((tick) => tick.toFixed(decimals));
    };
    const incrs = Array.from({ length: 15 }, (_, i) => [1, 2, 5].map((step) => Number(`${step}e${i - 9}`))).flat();
    return { side: 0, space: 95, values, incrs };
  }

  yAxis(width) {
    const widest = Math.max(...this.tracks.map((track) => textWidth(track.name)));
    return { grid: { show: false }, ticks: { show: false }, splits: () => [], size: Math.min(width / 5, widest + 10) };
  }

  // layOut chooses the rows for a view, and returns the height that they need.
  layOut(from, to, width) {
    this.rows = [];
    for (const stack of this.stacks.values()) {
      const tracks = stack[0].nested ? this.levelsToShow(stack, from, to, width) : stack;
      if (tracks.length > 0 && this.rows.at(-1)?.group !== stack[0].group) this.rows.push(stack[0].group);
      this.rows.push(...tracks);
    }
    return this.rows.length * ROW_HEIGHT + 40;
  }

  // levelsToShow leaves out the levels of a stack that are too fine to see, and those that look like the level below.
  levelsToShow(stack, from, to, width) {
    const looks = stack.map((track) => {
      const widths = track.sharesOf(from, to).map((share) => share * width);
      return { bars: widths.filter((pixels) => pixels >= 8).length, pixels: widths.reduce((a, b) => a + b, 0) };
    });
    const isVisible = (level) => looks[level].bars > 0 || (level === 0 && looks[0].pixels > 0);
    const repeats = (look, below) => look.bars > 0 && below?.bars === look.bars && below.pixels > 0.98 * look.pixels;
    const shown = stack.filter((track, level) => isVisible(level) && !repeats(looks[level], looks[level + 1]));
    return shown.slice(0, MAX_LEVELS);
  }

  topOf(plot, row) {
    return plot.bbox.top + (4 + this.rows.indexOf(row) * ROW_HEIGHT) * uPlot.pxRatio;
  }

  // bottomOf returns how far down the plot a mark's row ends, in CSS pixels. Without a mark, it goes by the group that
  // the last link pointed out.
  bottomOf(mark) {
    const isWanted = (row) => (mark ? row === mark.track : row instanceof Track && row.group === this.place?.group);
    return 4 + (this.rows.findLastIndex(isWanted) + 1) * ROW_HEIGHT;
  }

  draw(plot, chosen) {
    const { ctx, bbox } = plot;
    const pixel = uPlot.pxRatio;
    ctx.textAlign = "left";
    clipped(plot, 0, () => {
      this.drawDetailed(plot);
      this.rows.filter((row) => row instanceof Track).forEach((track) => this.drawTrack(plot, track));
      if (this.place) this.drawMarked(plot);
      if (this.rows.includes(chosen?.track)) this.drawOutline(plot, chosen);
    });
    this.rows.forEach((row, i) => {
      const middle = this.topOf(plot, row) + (ROW_HEIGHT / 2) * pixel;
      if (!(row instanceof Track)) {
        ctx.fillStyle = colour(row === this.place?.group ? "bad" : "ink");
        ctx.fillText(row, 0, middle + pixel);
      } else if (row.name !== this.rows[i - 1].name) {
        ctx.fillStyle = colour("faint");
        ctx.fillText(fitText(row.name, bbox.left / pixel - 6), 4 * pixel, middle);
      }
    });
  }

  // drawDetailed draws a line along the top wherever nothing is summed.
  drawDetailed(plot) {
    plot.ctx.fillStyle = colour("ink");
    for (const [from, to] of this.spec.detailed ?? []) {
      const [left, width] = this.extentOf(plot, from, to);
      plot.ctx.fillRect(left, plot.bbox.top, Math.max(width, uPlot.pxRatio), 2 * uPlot.pxRatio);
    }
  }

  // extentOf returns the left and the width on the canvas of the part of a stretch that is in view.
  extentOf(plot, from, to) {
    const { min, max } = plot.scales.x;
    const margin = (max - min) / 100;
    const position = (time) => plot.valToPos(Math.min(Math.max(time, min - margin), max + margin), "x", true);
    return [position(from), position(to) - position(from)];
  }

  // drawTrack draws each wide bar by itself. Narrow bars are summed for each column of pixels, which is then as high as
  // they are dense. So a GPU that idles for 1% of the time looks so at any zoom.
  drawTrack(plot, track) {
    const pixel = uPlot.pxRatio;
    const top = this.topOf(plot, track);
    const columns = new Map();
    const picked = this.place?.group === track.group && this.buckets.has(this.place.bucket) && this.place.bucket;
    for (const index of track.within(plot.scales.x.min, plot.scales.x.max)) {
      const item = this.spec.items[track.items[index]];
      const isPale = picked && item.bucket && item.bucket !== picked;
      const shade = isPale ? "rule" : this.spec.series[item.series ?? 0].colour;
      const [left, width] = this.extentOf(plot, track.starts[index], track.ends[index]);
      if (width < 3 * pixel) {
        addToColumns(columns, left, left + width, shade, track.density(index));
      } else if (track.sums?.[index]) {
        this.fill(plot, shade, left, width, top, track.density(index));
      } else {
        this.fill(plot, shade, left, width - pixel / 2, top, 1);
        this.drawName(plot, item.text, shade, left, width, top);
      }
    }
    for (const [left, byShade] of columns) {
      const shares = [...byShade].sort((a, b) => b[1] - a[1]);
      this.fill(plot, shares[0][0], left, 1, top, shares.reduce((sum, [, share]) => sum + share, 0));
    }
  }

  // fill draws a bar from the bottom of its row, up to a share of the row's height.
  fill(plot, shade, left, width, top, share) {
    const rowHeight = (ROW_HEIGHT - 1) * uPlot.pxRatio;
    const height = Math.max(1, Math.min(1, share) * rowHeight);
    plot.ctx.fillStyle = colour(shade);
    plot.ctx.fillRect(left, top + rowHeight - height, width, height);
  }

  drawName(plot, name, shade, left, width, top) {
    const pixel = uPlot.pxRatio;
    const start = Math.max(left, plot.bbox.left);
    const room = (Math.min(left + width, plot.bbox.left + plot.bbox.width) - start) / pixel - 6;
    if (room < 20) return;
    plot.ctx.fillStyle = textColourOn(shade);
    // Of "file.py(12): function", the function says more.
    const shorter = textWidth(name) > room ? name.replace(/^\S+\(\d+\): /, "") : name;
    plot.ctx.fillText(fitText(shorter, room), start + 3 * pixel, top + (ROW_HEIGHT / 2) * pixel);
  }

  // drawMarked draws a line at each end of what a link pointed out, and an arrow at its time.
  drawMarked(plot) {
    const [left, width] = this.extentOf(plot, ...this.place.marked);
    plot.ctx.fillStyle = colour("bad");
    for (const edge of [left, left + width]) plot.ctx.fillRect(edge, plot.bbox.top, uPlot.pxRatio, plot.bbox.height);

    const [tip] = this.extentOf(plot, this.place.at ?? 0, this.place.at ?? 0);
    const bottom = this.topOf(plot, this.place.group) + (ROW_HEIGHT - 1) * uPlot.pxRatio;
    const size = 6 * uPlot.pxRatio;
    plot.ctx.beginPath();
    plot.ctx.moveTo(tip, bottom);
    plot.ctx.lineTo(tip - size, bottom - 2 * size);
    plot.ctx.lineTo(tip + size, bottom - 2 * size);
    plot.ctx.fill();
  }

  drawOutline(plot, mark) {
    const [left, width] = this.extentOf(plot, ...this.rangeOf(mark));
    plot.ctx.strokeStyle = colour("ink");
    plot.ctx.lineWidth = 2 * uPlot.pxRatio;
    plot.ctx.setLineDash([]);
    plot.ctx.strokeRect(left, this.topOf(plot, mark.track), width, (ROW_HEIGHT - 1) * uPlot.pxRatio);
  }

  markAt(plot, left, top) {
    const track = this.rows[Math.floor((top - 4) / ROW_HEIGHT)];
    if (!(track instanceof Track)) return undefined;
    const index = track.nearest(plot.posToVal(left, "x"));
    const [from, to] = [plot.posToVal(left - 6, "x"), plot.posToVal(left + 6, "x")];
    return track.starts[index] < to && from < track.ends[index] ? { track, index } : undefined;
  }

  // nextMark goes from track to track with the up and down keys, and along a track with the comma and period.
  nextMark(plot, mark, key) {
    const { min, max } = plot.scales.x;
    if (mark && !key.vertical) {
      const index = mark.index + key.direction;
      return index in mark.track.starts ? { track: mark.track, index } : undefined;
    }
    const hasBars = (row) => row instanceof Track && row.sharesOf(min, max).length > 0;
    const tracks = this.rows.filter((row) => row === mark?.track || hasBars(row));
    const track = tracks[mark && tracks.includes(mark.track) ? tracks.indexOf(mark.track) + key.direction : 0];
    const [from, to] = mark ? this.rangeOf(mark) : [min, max];
    const middle = (Math.max(from, min) + Math.min(to, max)) / 2;
    return track && { track, index: track.nearest(middle) };
  }

  rangeOf({ track, index }) {
    return [track.starts[index], track.ends[index]];
  }

  middleOf(mark) {
    const [from, to] = this.rangeOf(mark);
    return (from + to) / 2;
  }

  describe({ track, index }) {
    const name = this.spec.items[track.items[index]].text;
    const when = `${formatDuration(track.lengths[index] / 1e9)} from ${track.starts[index].toFixed(6)} s`;
    const sum = track.sums?.[index];
    if (!sum) return `${name}\n${when}`;
    return `${formatNumber(sum[0], 9)} bars summed, mostly ${name}\nThey fill ${sum[1] / 10}% of the ${when}`;
  }

  // addDetails adds the full name of a bar and, for one in a stack, the frames around it.
  addDetails(panel, mark) {
    const { track, index } = mark;
    const callers = [];
    const stack = this.stacks.get(`${track.group}/${track.name}`);
    for (const outer of stack.slice(0, stack.indexOf(track)).reverse()) {
      const [around] = outer.within(...this.rangeOf(mark));
      if (around !== undefined) callers.push(`← ${this.spec.items[outer.items[around]].text}`);
    }
    addElement(panel, "code", { textContent: this.spec.items[track.items[index]].detail ?? "" });
    addElement(panel, "code", { textContent: callers.join(" ") });
  }
}

// addToColumns adds a narrow bar to each column of pixels that it touches, by the share of the column that it fills.
function addToColumns(columns, left, right, shade, density) {
  for (let column = Math.floor(left); column < right; column++) {
    if (!columns.has(column)) columns.set(column, new Map());
    const byShade = columns.get(column);
    const filled = (Math.min(right, column + 1) - Math.max(left, column)) * density;
    byShade.set(shade, (byShade.get(shade) ?? 0) + filled);
  }
}
