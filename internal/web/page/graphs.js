// A container's history, and the sparklines and graphs of it.
const historySeconds = 300;

class Timeline {
  times = [];
  lines = new Map(graphed.map((m) => [m, Object.keys(m.lines).map(() => [])]));
  limits = new Map(graphed.filter((m) => m.limit).map((m) => [m, []]));
  endings = [];

  // The time in which the page did not ask, or got no answer, stays a gap.
  add(time, container) {
    const last = this.times.at(-1);
    if (time === last) return;
    if (time < last) this.#drop(this.times.length);
    if (time - last > 3 * refreshSeconds) this.#push((last + time) / 2, {});
    this.#push(time, container);
    this.#drop(this.times.findIndex((t) => t >= time - historySeconds));
    this.#addEndings(time, container.endings ?? []);
  }

  // An answer has only the last few. Their times and reasons may be corrected as evidence comes in.
  #addEndings(now, reported) {
    const latest = reported.map(({ at, reason, failed }) => ({ time: secondsOf(at), reason, failed }));
    const isKept = ({ time }) => time > now - historySeconds && !latest.some((other) => Math.abs(other.time - time) < 1);
    this.endings = [...this.endings.filter(isKept), ...latest].sort((a, b) => a.time - b.time);
  }

  #push(time, container) {
    this.times.push(time);
    for (const [measure, lines] of this.lines) valuesOf(measure, container).forEach((value, i) => lines[i].push(value));
    for (const [measure, limits] of this.limits) limits.push(measure.limit(container) ?? null);
  }

  #drop(points) {
    for (const line of [this.times, ...[...this.lines.values()].flat(), ...this.limits.values()]) line.splice(0, points);
  }
}

const sparkPoints = 30;

function newSparkline(measure) {
  const svg = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const sparkline = svg("svg");
  sparkline.setAttribute("viewBox", `0 -1 ${sparkPoints - 1} 12`);
  sparkline.setAttribute("preserveAspectRatio", "none");
  sparkline.ariaHidden = "true";
  sparkline.append(...Object.keys(measure.lines).map(() => svg("path")));
  return sparkline;
}

function drawSparkline(sparkline, measure, timeline) {
  const lines = timeline.lines.get(measure).map((line) => line.slice(-sparkPoints));
  const top = 1.3 * Math.max(measure.least, ...lines.flat());
  lines.forEach((line, i) => {
    const point = (value, x) => `${line[x - 1] == null ? "M" : "L"}${sparkPoints - line.length + x} ${(10 - (10 * value) / top).toFixed(1)}`;
    sparkline.children[i].setAttribute("d", line.map((value, x) => (value == null ? "" : point(value, x))).join(""));
  });
}

const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue("--" + name);
const powersOfTwo = Array.from({ length: 50 }, (_, power) => 2 ** power);

class Graph {
  #plot;
  #resizes;
  #caption = element("figcaption");
  #endings = [];

  constructor(measure, parent) {
    this.measure = measure;
    const line = (label, name, more) => ({ label, stroke: colour(name), width: 1.5, points: { show: false }, value: (_, v) => measure.format(v), ...more });
    const axis = { stroke: colour("quiet"), grid: { stroke: colour("line"), width: 1 }, ticks: { show: false }, font: "11px system-ui" };
    const series = Object.keys(measure.lines).map((label, i) => line(label, ["note", "second"][i]));
    if (measure.limit) series.push(line("limit", "bad", { dash: [5, 4], paths: uPlot.paths.stepped({ align: 1 }) }));
    const figure = parent.appendChild(element("figure", "", this.#caption));
    this.#plot = new uPlot({
      width: 300, height: 150, cursor: { drag: { x: false } },
      series: [{ label: "at", value: (_, t) => clock(t) }, ...series],
      scales: {
        x: { range: (_, first, last) => [Math.min(first, last - 60), last] },
        y: { range: (_, __, top) => [0, Math.max(measure.least, top * 1.08)] },
      },
      hooks: { draw: [(plot) => this.#markEndings(plot)] },
      axes: [
        { ...axis, size: 28, space: 85, values: (_, times) => times.map(clock) },
        { ...axis, size: 68, space: 28, values: (_, values) => values.map(measure.format), incrs: measure.format === cores ? undefined : powersOfTwo },
      ],
    }, [[]], figure);
    this.#resizes = new ResizeObserver(() => figure.clientWidth && this.#plot.setSize({ width: figure.clientWidth, height: 150 }));
    this.#resizes.observe(figure);
  }

  draw(timeline, container) {
    const data = [timeline.times, ...timeline.lines.get(this.measure)].map((line) => [...line]);
    if (this.measure.limit) data.push([...timeline.limits.get(this.measure)]);
    setText(this.#caption, this.measure.title + (this.measure.key === "network" && container.pod_network ? " of the whole pod" : ""));
    this.#endings = timeline.endings;
    this.#plot.setData(data);
    if (this.#plot.cursor.idx == null) this.#plot.setLegend({ idx: timeline.times.length - 1 });
  }

  #markEndings(plot) {
    const { ctx, bbox } = plot;
    const unit = Math.round(devicePixelRatio) || 1;
    ctx.save();
    for (const { time, failed } of this.#endings) {
      if (time < plot.scales.x.min || time > plot.scales.x.max) continue;
      const x = Math.round(plot.valToPos(time, "x", true));
      ctx.fillStyle = colour(failed ? "bad" : "quiet")();
      ctx.fillRect(x - unit, bbox.top, 2 * unit, bbox.height);
      ctx.fillRect(x - 4 * unit, bbox.top - 4 * unit, 8 * unit, 4 * unit);
    }
    ctx.restore();
  }

  destroy() {
    this.#resizes.disconnect();
    this.#plot.destroy();
  }
}
