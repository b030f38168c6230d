// The figures of the whole node, which no filter changes. Some are buttons that choose a view.
const wholeList = { filter: "", unwell: "", sort: "", order: "" };
const tileViews = {
  "show-unwell": { choices: { unwell: "1" }, isShown: (view) => view.onlyUnwell },
  "show-limits": { choices: { sort: "limit" }, isShown: (view) => view.column.key === "limit" },
};

function connectTiles(address) {
  for (const [id, { choices, isShown }] of Object.entries(tileViews)) {
    byId(id).addEventListener("click", () => address.choose({ ...wholeList, ...(isShown(address.view) ? {} : choices) }));
  }
  byId("show-all").addEventListener("click", () => address.choose(wholeList));
  byId("show-disks").addEventListener("click", () => byId("storage").scrollIntoView());
}

function showTiles({ containers, health_off: isHealthOff }, view) {
  const total = totalOf(containers);
  const unwell = containers.filter(isUnwell).length;
  const worst = containers.find((c) => c.trouble_rank === 1);
  const nearest = sorted(containers.filter((c) => c.nearest_limit), { column: columnOf("limit") })[0];
  document.title = (unwell ? `${unwell} unwell · ` : "") + "container_exporter";
  setText(byId("total-count"), count(containers.length));
  setText(byId("total-running"), `${containers.filter((c) => c.state === "running").length} running`);
  setText(byId("total-unwell"), count(isHealthOff ? null : unwell));
  byId("total-unwell").classList.toggle("bad", unwell > 0);
  setText(byId("worst"), worst ? `worst: ${worst.name}` : "");
  setText(byId("nearest-ratio"), percent(nearest?.nearest_limit.used_ratio));
  byId("nearest-ratio").classList.toggle("bad", nearest?.nearest_limit.used_ratio >= nearRatio);
  setText(byId("nearest"), nearest ? `${nearest.nearest_limit.kind}: ${nearest.name}` : "");
  setText(byId("total-cpu"), cores(total.cpu_cores));
  setText(byId("total-memory"), bytes(total.memory_working_set_bytes));
  for (const [id, { isShown }] of Object.entries(tileViews)) byId(id).ariaPressed = String(isShown(view));
}
