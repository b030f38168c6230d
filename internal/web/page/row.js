// One container's row, and what opens below it.

// Only the rows that are in view draw their sparklines.
const inView = new IntersectionObserver((entries) => entries.forEach((entry) => entry.target.row.setInView(entry.isIntersecting)), { rootMargin: "200px" });

class Row {
  // Rows keeps these up to date.
  container;
  isPresent;
  seenAt;
  timeline = new Timeline();

  element = element("tr", "container");
  // details is null while the row is closed.
  details = null;
  #button = element("button");
  #cells = newCells();
  #podNote = this.#cells.network.appendChild(element("div", "quiet"));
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

  show(view) {
    const c = this.container;
    const name = isGrouped(view) && c.namespace ? c.name.slice(c.namespace.length + 1) : c.name;
    this.element.classList.toggle("unwell", isUnwell(c));
    this.element.classList.toggle("running", c.state === "running");
    this.element.classList.toggle("absent", isAbsent(c));
    this.element.classList.toggle("stale", Boolean(c.stale));
    setChildren(this.#button, [name, c.image], () => [element("span", "name", name), element("span", "quiet image", c.image)]);
    setChildren(this.#cells.status, [c.state, c.stale, c.conditions], () => stateOf(c));
    showFigures(this.#cells, c, view);
    setText(this.#podNote, c.pod_network ? "whole pod" : "");
    this.#drawSparklines();
    if (this.details) this.#showDetails();
  }

  setInView(isInView) {
    this.#isInView = isInView;
    this.#drawSparklines();
  }

  get isBeingRead() {
    if (!this.details?.isConnected) return false;
    return this.element.getBoundingClientRect().top < innerHeight && this.details.getBoundingClientRect().bottom > 0;
  }

  setOpen(isOpen) {
    if (isOpen === Boolean(this.details)) return;
    this.#button.ariaExpanded = String(isOpen);
    this.element.classList.toggle("open", isOpen);
    this.#graphs.splice(0).forEach((graph) => graph.destroy());
    this.details?.remove();
    this.details = null;
    if (!isOpen) return;
    const graphs = element("div", "graphs");
    const labels = element("details", "", element("summary", "quiet", "Labels"), element("dl", "labels"));
    const cell = element("td", "", graphs, element("p", "endings"), element("dl", "facts"), labels);
    cell.colSpan = columns.length;
    this.details = element("tr", "details", cell);
    this.#graphs = graphed.map((measure) => new Graph(measure, graphs));
  }

  destroy() {
    this.setOpen(false);
    inView.unobserve(this.element);
    this.element.remove();
  }

  #drawSparklines() {
    if (this.#isInView) this.#sparklines.forEach((sparkline, measure) => drawSparkline(sparkline, measure, this.timeline));
  }

  #showDetails() {
    const c = this.container;
    const { endings } = this.timeline;
    this.#graphs.forEach((graph) => graph.draw(this.timeline, c));
    setChildren(this.details.querySelector(".endings"), endings, () => endings.map((e) => badge(e.failed ? "bad" : "note", `${e.reason} at ${clock(e.time)}`)));
    setTerms(this.details.querySelector(".facts"), (c.details ?? []).map(({ name, text }) => [name, text]));
    setTerms(this.details.querySelector(".labels"), Object.entries(c.labels));
  }
}

function setTerms(list, pairs) {
  setChildren(list, pairs.map(([term]) => term), () => pairs.map(([term]) => element("div", "", element("dt", "", term), element("dd"))));
  pairs.forEach(([, text], i) => setText(list.children[i].lastChild, text));
}

const isAbsent = (c) => c.state === "removed" || c.state === "gone";

function alertOf({ alert, exempt }) {
  if (exempt) return element("span", "quiet message", ` no alert, exempt: ${exempt}`);
  return alert ? element("span", "message", ` alert: ${alert}`) : null;
}

function stateOf(c) {
  const marks = [];
  if (isAbsent(c)) marks.push(badge("plain", c.state));
  else if (c.state && c.conditions.length === 0) marks.push(badge(c.state === "running" && !c.stale ? "good" : "note", c.state));
  if (c.stale) marks.push(badge("warn", "may be stale"));
  const conditions = c.conditions.map((k) =>
    element("p", "", badge(k.unwell ? "bad" : "note", [k.condition, k.reason, k.cause].filter(Boolean).join(" · ")), " ", element("span", "quiet message", k.message), alertOf(k)));
  return marks.length ? [element("p", "marks", ...marks), ...conditions] : conditions;
}
