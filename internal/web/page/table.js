// The table of containers, and its controls.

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

// inOrderOf sorts items as their keys were in an earlier list, and puts new ones last.
function inOrderOf(earlier, items, keyOf) {
  const places = new Map(earlier.map((key, i) => [key, i]));
  const placeOf = (item) => places.get(keyOf(item)) ?? earlier.length;
  return items.toSorted((a, b) => placeOf(a) - placeOf(b));
}

class Group {
  rows = [];
  body = element("tbody");
  #header = element("th");
  #cells = newCells();
  #totals = element("tr", "group", this.#header, ...Object.values(this.#cells));

  constructor() {
    this.#header.scope = "rowgroup";
  }

  show({ name, members, size, total }, view, withTotals) {
    const unwell = members.filter(isUnwell).length;
    const number = members.length < size ? `${members.length} of ${size}, filtered` : size;
    setChildren(this.#header, number, () => [element("span", "name", name || "No project"), " ", element("span", "quiet", number)]);
    setChildren(this.#cells.status, unwell, () => (unwell ? [badge("bad", `${unwell} unwell`)] : []));
    showFigures(this.#cells, total, view);
    arrange(this.body, [withTotals && this.#totals, ...this.rows.flatMap((row) => [row.element, row.details])].filter(Boolean));
  }
}

class Table {
  #table = byId("containers");
  #address;
  #rows;
  #groups = new Map();
  // shownView is the view by which the rows were last arranged, as text.
  #shownView;

  constructor(address) {
    this.#address = address;
    this.#rows = new Rows(address);
    for (const column of columns) {
      const button = element("button", "", column.title);
      const header = element("th", column.isNumeric ? "number" : "", button);
      header.scope = "col";
      header.dataset.key = column.key;
      button.addEventListener("click", () => this.#sortBy(column));
      this.#table.tHead.rows[0].append(header);
    }
    byId("grouped").addEventListener("change", ({ target }) => address.choose({ flat: target.checked ? "" : "1" }));
    byId("filter").addEventListener("input", ({ target }) => address.choose({ filter: target.value }, { amends: address.view.filter !== "" }));
  }

  // A second click reverses the order, and a third puts trouble first again.
  #sortBy(column) {
    const { view } = this.#address;
    const isAgain = view.column === column;
    if (column.key === "status" || (isAgain && view.isReversed)) this.#address.choose({ sort: "", order: "" });
    else this.#address.choose({ sort: column.key, order: isAgain ? oppositeOf(firstOrderOf(column)) : firstOrderOf(column) });
  }

  // rowBeingRead is the first open row that is on the screen, if there is one.
  get rowBeingRead() {
    return [...this.#groups.values()].flatMap((group) => group.rows).find((row) => row.isBeingRead);
  }

  update(node) {
    this.#rows.update(node);
  }

  show() {
    const { view } = this.#address;
    const rowOf = new Map(this.#rows.list().map((row) => [row.container, row]));
    // Figures change at every refresh, and would take an open row off the screen.
    const isHeld = Boolean(view.column.isNumeric && this.rowBeingRead);
    const keepsOrder = isHeld && this.#shownView === JSON.stringify(view);
    this.#shownView = JSON.stringify(view);
    const focused = document.activeElement;

    let groups = groupsOf([...rowOf.keys()], view);
    if (keepsOrder) groups = inOrderOf([...this.#groups.keys()], groups, ({ name }) => name);
    this.#groups = new Map(groups.map(({ name }) => [name, this.#groups.get(name) ?? new Group()]));
    const withTotals = groups.some(({ name }) => name);
    for (const content of groups) {
      const group = this.#groups.get(content.name);
      const rows = content.members.map((container) => rowOf.get(container));
      group.rows = keepsOrder ? inOrderOf(group.rows, rows, (row) => row) : rows;
      for (const row of rows) row.show(view);
      group.show(content, view, withTotals);
    }
    arrange(this.#table, [this.#table.tHead, ...[...this.#groups.values()].map((group) => group.body)]);
    if (document.activeElement !== focused) focused.focus({ preventScroll: true });

    byId("held").hidden = !isHeld;
    this.#showControls(view, sum(groups.map(({ members }) => members.length)) ?? 0, rowOf.size);
  }

  #showControls(view, shown, all) {
    const first = firstOrderOf(view.column);
    const order = view.isReversed ? oppositeOf(first) : first;
    for (const header of this.#table.tHead.rows[0].cells) header.ariaSort = header.dataset.key === view.column.key ? order : null;
    if (byId("filter").value !== view.filter) byId("filter").value = view.filter;
    byId("grouped").checked = isGrouped(view);
    byId("grouped").disabled = isRanking(view);
    const hasWords = view.filter.trim() !== "";
    setText(byId("containers-title"), view.onlyUnwell ? "Unwell containers" : "Containers");
    setText(byId("shown"), hasWords || view.onlyUnwell ? `${shown} of ${all}` : "");
    byId("no-match").hidden = shown > 0 || all === 0;
    setText(byId("no-match"), hasWords ? "No container matches the filter." : "No container is unwell.");
  }
}
