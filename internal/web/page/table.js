// The table of containers: its groups, order and filter. The user's choices are kept after
// the "#" of the address, so that they outlast a reload.
const collator = new Intl.Collator(undefined, { numeric: true });

// arrange moves only the children that are out of place.
function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

class Group {
  rows = [];
  body = element("tbody");
  #header = element("th");
  #cells = Object.fromEntries(columns.slice(1).map((column) => [column.key, newCell(column)]));
  #totals = element("tr", "group", this.#header, ...Object.values(this.#cells));

  constructor(name) {
    this.name = name;
    this.#header.scope = "rowgroup";
  }

  get containers() {
    return this.rows.map((row) => row.container);
  }

  get unwell() {
    return this.containers.filter(isUnwell).length;
  }

  show(withTotals) {
    const { containers, unwell } = this;
    setChildren(this.#header, containers.length, () => [element("span", "name", this.name || "No project"), " ", element("span", "quiet", containers.length)]);
    setChildren(this.#cells.state, unwell, () => (unwell ? [badge("bad", `${unwell} unwell`)] : []));
    setText(this.#cells.restarts, count(sum(containers.map((c) => c.restarts))));
    for (const measure of measures) {
      setLines(this.#cells[measure.key], measureText(measure, totalsOf(measure, containers)));
    }
    arrange(this.body, [withTotals && this.#totals, ...this.rows.flatMap((row) => [row.element, row.details])].filter(Boolean));
  }
}

class Table {
  #table = document.getElementById("containers");
  #filter = document.getElementById("filter");
  #choice = new URLSearchParams(location.hash.slice(1));
  #rows = new Map();
  #groups = new Map();

  constructor() {
    for (const column of columns) {
      const button = element("button", "", column.title);
      const header = element("th", column.isNumeric ? "number" : "", button);
      header.scope = "col";
      header.dataset.key = column.key;
      button.addEventListener("click", () => this.#sortBy(column));
      this.#table.tHead.rows[0].append(header);
    }
    const grouped = document.getElementById("grouped");
    grouped.checked = !this.#choice.has("flat");
    grouped.addEventListener("change", () => this.#choose({ flat: grouped.checked ? "" : "1" }));
    this.#filter.value = this.#choice.get("filter") ?? "";
    this.#filter.addEventListener("input", () => this.#choose({ filter: this.#filter.value }));
  }

  update(node) {
    this.node = node;
    const present = new Map();
    for (const container of node.containers) {
      let key = container.name;
      while (present.has(key)) key += "+"; // Two runtimes, or two pods of one name, can share it.
      const row = this.#rows.get(key) ?? new Row(() => this.#toggle(key));
      row.update(Date.parse(node.time) / 1000, container, !this.#choice.has("flat"));
      row.setOpen(this.#choice.has("open", key));
      present.set(key, row);
    }
    for (const [key, row] of this.#rows) if (!present.has(key)) row.destroy();
    this.#rows = present;
    this.#show();
  }

  // A third click goes back to trouble first.
  #sortBy({ key, isNumeric }) {
    const [first, second] = isNumeric ? ["descending", "ascending"] : ["ascending", "descending"];
    const order = this.#choice.get("sort") !== key ? first : this.#choice.get("order") === first ? second : "";
    this.#choose({ sort: order && key, order });
  }

  #toggle(key) {
    if (this.#choice.has("open", key)) this.#choice.delete("open", key);
    else this.#choice.append("open", key);
    this.#choose({});
  }

  #choose(changes) {
    for (const [name, value] of Object.entries(changes)) {
      if (value) this.#choice.set(name, value);
      else this.#choice.delete(name);
    }
    history.replaceState(null, "", "#" + this.#choice);
    this.update(this.node);
  }

  #show() {
    const words = this.#filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const rows = [...this.#rows.values()].filter((row) => words.length === 0 || row.matches(words));
    const byName = Map.groupBy(rows, (row) => (this.#choice.has("flat") ? "" : (row.container.group ?? "")));
    this.#groups = new Map([...byName].map(([name, members]) => [name, Object.assign(this.#groups.get(name) ?? new Group(name), { rows: members })]));
    const groups = [...this.#groups.values()];
    const focused = document.activeElement;

    const column = columns.find(({ key }) => key === this.#choice.get("sort"));
    const order = this.#choice.get("order");
    const compare = (a, b) => (a == null) - (b == null) || (order === "descending" ? -1 : 1) * (column.isNumeric ? a - b : collator.compare(a, b));
    groups.sort((a, b) => (column ? compare(column.total(a), column.total(b)) : Boolean(b.unwell) - Boolean(a.unwell)) || !a.name - !b.name || collator.compare(a.name, b.name));
    for (const group of groups) {
      group.rows.sort(({ container: a }, { container: b }) => (column ? compare(column.value(a), column.value(b)) : isUnwell(b) - isUnwell(a)));
      group.show(groups.some(({ name }) => name));
    }
    arrange(this.#table, [this.#table.tHead, ...groups.map((group) => group.body)]);
    if (document.activeElement !== focused) focused.focus({ preventScroll: true });

    for (const header of this.#table.tHead.rows[0].cells) header.ariaSort = header.dataset.key === column?.key ? order : null;
    setText(document.getElementById("shown"), words.length ? `${rows.length} of ${this.#rows.size}` : "");
  }
}
