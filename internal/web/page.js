// Sorts and filters the table of containers, which is whole without this script.
// The choice is kept after the "#" of the address, so that it outlives a reload.
"use strict";
(() => {
  const table = document.getElementById("containers");
  if (!table) return;
  const headers = [...table.tHead.rows[0].cells];
  const rows = [...table.tBodies[0].rows];
  const filter = document.getElementById("filter");
  const choice = new URLSearchParams(location.hash.slice(1));
  const collator = new Intl.Collator(undefined, { numeric: true });

  const keyOf = (cell) => cell.dataset.number ?? cell.dataset.text ?? cell.textContent.trim();
  const isNumeric = (header) => "number" in rows[0].cells[header.cellIndex].dataset;

  function sort() {
    const header = headers.find((h) => h.dataset.key === choice.get("sort"));
    if (!header) return;
    const sign = choice.get("order") === "descending" ? -1 : 1;
    const compare = isNumeric(header) ? (a, b) => a - b : collator.compare;
    const keyed = rows.map((row) => ({ row, key: keyOf(row.cells[header.cellIndex]) }));
    // What is unknown comes last, either way.
    keyed.sort((a, b) => (a.key === "") - (b.key === "") || sign * compare(a.key, b.key));
    table.tBodies[0].append(...keyed.map((k) => k.row));
    for (const h of headers) h.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign < 0 ? "descending" : "ascending");
  }

  function narrow() {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    for (const row of rows) {
      const text = row.textContent.toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
    const shown = rows.filter((row) => !row.hidden).length;
    document.getElementById("shown").value = words.length ? `${shown} of ${rows.length}` : "";
  }

  function choose(changes) {
    for (const [name, value] of Object.entries(changes)) choice.set(name, value);
    history.replaceState(null, "", "#" + choice);
  }

  for (const header of headers) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    button.addEventListener("click", () => {
      const present = header.getAttribute("aria-sort");
      const descending = present ? present === "ascending" : isNumeric(header);
      choose({ sort: header.dataset.key, order: descending ? "descending" : "ascending" });
      sort();
    });
  }
  filter.addEventListener("input", () => {
    choose({ filter: filter.value });
    narrow();
  });

  filter.value = choice.get("filter") ?? "";
  filter.parentElement.hidden = false;
  sort();
  narrow();
})();
