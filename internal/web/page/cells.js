// The cells that a container's row and a group's total both have.
const nearRatio = 0.9;

function newCell(column) {
  const cell = element("td", column.isNumeric ? "number" : "");
  cell.dataset.key = column.key;
  cell.dataset.title = column.title;
  if (column.isNumeric) cell.append(element("div"), element("div"));
  return cell;
}

const newCells = () => Object.fromEntries(columns.slice(1).map((column) => [column.key, newCell(column)]));

function showFigures(cells, c, view) {
  for (const [key, cell] of Object.entries(cells)) cell.classList.toggle("sorted", key === view.column.key);
  setText(cells.restarts.firstChild, count(c.restarts));
  for (const measure of measures) {
    const [first, second] = cells[measure.key].children;
    const values = valuesOf(measure, c);
    if (values.length > 1 && values[0] != null) {
      Object.keys(measure.lines).forEach((label, i) => setText([first, second][i], `${label} ${measure.format(values[i])}`));
      second.className = "";
      continue;
    }
    const { text = "", ratio } = noteOn(measure, c, values[0]);
    setText(first, measure.format(values[0]));
    setText(second, text);
    second.className = ratio >= nearRatio ? "bad" : "quiet";
  }
  cells.limit.firstChild.className = c.nearest_limit?.used_ratio >= nearRatio ? "bad" : "";
}

// noteOn returns the line below a figure, and the part of a limit that it tells of.
function noteOn(measure, c, value) {
  const limit = measure.limit?.(c);
  if (limit && value != null) return { text: `${percent(value / limit)} of ${measure.format(limit)}`, ratio: value / limit };
  if (measure.key === "limit") return { text: c.nearest_limit?.kind, ratio: value };
  if (measure.key === "disk" && c.disk?.shared_bytes) return { text: `${bytes(c.disk.shared_bytes)} shared` };
  return {};
}
