// A container's history, and the sparklines and graphs of it.
const historySeconds = 300;

class Timeline {
  times = [];
  lines = new Map(graphed.map((m) => [m, Object.keys(m.lines).map(() => [])]));

  // The time in which the page did not ask, or got no answer, stays a gap.
  add(time, container) {
    const last = this.times.at(-1);
    if (time === last) return;
    if (time < last) this.#drop(this.times.length);
    if (time - last > 3 * refreshSeconds) this.#push((last + time) / 2, {});
    this.#push(time, container);
    this.#drop(this.times.findIndex((t) => t >= time - historySeconds));
  }

  #push(time, container) {
    this.times.push(time);
    for (const [measure, lines] of this.lines) valuesOf(measure, container).forEach((value, i) => lines[i].push(value));
  }

  #drop(points) {
    for (const line of [this.times, ...[...this.lines.values()].flat()]) line.splice(0, points);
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

  constructor(measure, parent) {
    this.measure = measure;
    const line = (label, name, more) => ({ label, stroke: colour(name), width: 1.5, points: { show: false }, value: (_, v) => measure.format(v), ...more });
    const axis = { stroke: colour("quiet"), grid: { stroke: colour("line"), width: 1 }, ticks: { show: false }, font: "11px system-ui" };
    const series = Object.keys(measure.lines).map((label, i) => line(label, ["note", "second"][i]));
    if (measure.limit) series.push(line("limit", "bad", { dash: [5, 4] }));
    const figure = parent.appendChild(element("figure", "", element("figcaption", "", measure.title)));
    this.#plot = new uPlot({
      width: 300, height: 150, cursor: { drag: { x: false } },
      series: [{ label: "at", value: (_, t) => (t == null ? unknown : clock(new Date(t * 1000))) }, ...series],
      scales: {
        x: { range: (_, first, last) => [Math.min(first, last - 60), last] },
        y: { range: (_, __, top) => [0, Math.max(measure.least, top * 1.08)] },
      },
      axes: [
        { ...axis, size: 28, space: 85, values: (_, times) => times.map((t) => clock(new Date(t * 1000))) },
        { ...axis, size: 68, space: 28, values: (_, values) => values.map(measure.format), incrs: measure.format === cores ? undefined : powersOfTwo },
      ],
    }, [[]], figure);
    this.#resizes = new ResizeObserver(() => figure.clientWidth && this.#plot.setSize({ width: figure.clientWidth, height: 150 }));
    this.#resizes.observe(figure);
  }

  draw(timeline, container) {
    const data = [timeline.times, ...timeline.lines.get(this.measure)].map((line) => [...line]);
    if (this.measure.limit) data.push(timeline.times.map(() => this.measure.limit(container) ?? null));
    this.#plot.setData(data);
    if (this.#plot.cursor.idx == null) this.#plot.setLegend({ idx: timeline.times.length - 1 });
  }

  destroy() {
    this.#resizes.disconnect();
    this.#plot.destroy();
  }
}
