// One container's row, and what opens below it.

// Only the rows that are in view draw their sparklines.
const inView = new IntersectionObserver((entries) => entries.forEach((entry) => entry.target.row.setInView(entry.isIntersecting)), { rootMargin: "200px" });

function newCell(column) {
  const cell = element("td", column.isNumeric ? "number" : "");
  cell.dataset.key = column.key;
  cell.dataset.title = column.title;
  return cell;
}

// measureText has a line for each value.
function measureText(measure, values) {
  if (values.length === 1 || values.every((value) => value == null)) return [measure.format(values[0])];
  return Object.keys(measure.lines).map((label, i) => `${label} ${measure.format(values[i])}`);
}

function setLines(cell, lines) {
  cell.lines ??= [0, 1].map(() => element("div"));
  if (!cell.lines[0].parentNode) cell.prepend(...cell.lines);
  cell.lines.forEach((line, i) => setText(line, lines[i] ?? ""));
}

class Row {
  timeline = new Timeline();
  element = element("tr", "container");
  // details is null while the row is closed.
  details = null;
  #button = element("button");
  #cells = Object.fromEntries(columns.slice(1).map((column) => [column.key, newCell(column)]));
  #sparklines = new Map(graphed.map((m) => [m, this.#cells[m.key].appendChild(newSparkline(m))]));
  #graphs = [];
  #isInView = false;

  constructor(onToggle) {
    const header = element("th", "", this.#button);
    header.scope = "row";
    this.#button.ariaExpanded = "false";
    this.#button.addEventListener("click", onToggle);
    this.element.append(header, ...Object.values(this.#cells));
    this.element.row = this;
    inView.observe(this.element);
  }

  update(time, c, isGrouped) {
    this.container = c;
    this.timeline.add(time, c);
    const name = isGrouped && c.namespace ? c.name.slice(c.namespace.length + 1) : c.name;
    this.element.classList.toggle("unwell", isUnwell(c));
    setChildren(this.#button, [name, c.image], () => [element("span", "name", name), element("span", "quiet image", c.image)]);
    setChildren(this.#cells.state, [c.state, c.conditions], () => stateOf(c));
    setText(this.#cells.restarts, count(c.restarts));
    for (const measure of measures) {
      const values = valuesOf(measure, c);
      const lines = measureText(measure, values);
      const limit = measure.limit?.(c);
      const part = limit && values[0] != null ? values[0] / limit : null;
      if (part != null) lines.push(`${percent(part)} of ${measure.format(limit)}`);
      const shared = measure.shared?.(c);
      if (shared) lines.push(`${measure.format(shared)} shared`);
      setLines(this.#cells[measure.key], lines);
      this.#cells[measure.key].lines[1].className = part >= 0.9 ? "bad" : part != null || shared ? "quiet" : "";
    }
    this.#draw();
  }

  matches(words) {
    const c = this.container;
    const text = [c.name, c.image, c.state, c.project, c.service, c.pod, ...c.conditions.flatMap((k) => [k.condition, k.reason, k.cause, k.message]), ...Object.entries(c.labels).flat()];
    const haystack = text.join(" ").toLowerCase();
    return words.every((word) => haystack.includes(word));
  }

  setInView(isInView) {
    this.#isInView = isInView;
    if (isInView) this.#draw();
  }

  setOpen(isOpen) {
    if (isOpen === Boolean(this.details)) return;
    this.#button.ariaExpanded = String(isOpen);
    this.#graphs.splice(0).forEach((graph) => graph.destroy());
    this.details?.remove();
    this.details = null;
    if (!isOpen) return;
    const graphs = element("div", "graphs");
    const cell = element("td", "", graphs, element("dl", "facts"), element("dl", "labels"));
    cell.colSpan = columns.length;
    this.details = element("tr", "details", cell);
    this.#graphs = graphed.map((measure) => new Graph(measure, graphs));
    this.#draw();
  }

  destroy() {
    this.setOpen(false);
    inView.unobserve(this.element);
    this.element.remove();
  }

  #draw() {
    if (this.#isInView) this.#sparklines.forEach((sparkline, measure) => drawSparkline(sparkline, measure, this.timeline));
    if (!this.details) return;
    this.#graphs.forEach((graph) => graph.draw(this.timeline, this.container));
    for (const [list, pairs] of [[".facts", factsOf(this.container)], [".labels", Object.entries(this.container.labels)]]) {
      setChildren(this.details.querySelector(list), pairs, () => pairs.map(([term, text]) => element("div", "", element("dt", "", term), element("dd", "", text))));
    }
  }
}

function stateOf(c) {
  if (c.conditions.length === 0) return c.state ? [badge(c.state === "running" ? "good" : "note", c.state)] : [];
  return c.conditions.map((k) => element("p", "", badge(k.unwell ? "bad" : "note", [k.condition, k.reason, k.cause].filter(Boolean).join(" · ")), " ", element("span", "quiet message", k.message)));
}

function factsOf(c) {
  const known = (format, value, before = "", after = "") => (value == null ? null : before + format(value) + after);
  const list = (...parts) => parts.filter(Boolean).join(", ");
  const run = c.last_run;
  const waits = c.pressure;
  return [
    ["runtime", c.runtime],
    ["service", c.service],
    ["pod", c.pod],
    ["throttled", known(percent, c.cpu_throttled_ratio, "in ", " of its periods")],
    ["waiting for", waits && list(known(percent, waits.cpu, "CPU "), known(percent, waits.memory, "memory "), known(percent, waits.io, "I/O "))],
    [c.network_is_pods ? "network of its pod, in all" : "network, in all", c.network && `in ${bytes(c.network.in_bytes)}, out ${bytes(c.network.out_bytes)}`],
    ["disk I/O, in all", c.io && `read ${bytes(c.io.in_bytes)}, written ${bytes(c.io.out_bytes)}`],
    ["writable layer", known(bytes, c.disk?.layer_bytes)],
    ["logs", known(bytes, c.disk?.log_bytes)],
    ...(c.disk?.volumes ?? []).map((v) => [`${v.shared_id ? "shared " : ""}volume ${v.name}, at ${v.mountpoint}`, bytes(v.bytes)]),
    ["last run", run && list(`ended ${new Date(run.ended_at).toLocaleString()}`, c.exit_reason, c.exit_cause, known(count, c.exit_code, "exit code "), known(seconds, run.duration_seconds, "ran for "),
      known(seconds, run.cpu_seconds, "used ", " of CPU"), known(bytes, run.memory_peak_bytes, "peaked at "))],
  ].filter(([, text]) => text);
}
