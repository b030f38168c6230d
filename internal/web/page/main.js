// Asks the exporter while the page is visible, and shows what is not in the table of containers.
const refreshSeconds = 2;
const timeoutSeconds = 5; // Past this, the figures are old enough to be marked as stale.
const byId = (id) => document.getElementById(id);
const table = new Table();

function showNode(node) {
  const { containers } = node;
  const unwell = containers.filter(isUnwell).length;
  document.title = (unwell ? `${unwell} unwell · ` : "") + "container_exporter";
  document.querySelector("main").hidden = false;
  setText(byId("total-count"), count(containers.length));
  setText(byId("total-unwell"), count(node.health_off ? null : unwell));
  byId("total-unwell").classList.toggle("bad", unwell > 0);
  setText(byId("total-cpu"), cores(sum(containers.map((c) => c.cpu_cores))));
  setText(byId("total-memory"), bytes(sum(containers.map((c) => c.memory_working_set_bytes))));
  setChildren(byId("runtimes"), node.runtimes, () => (node.runtimes.length ? node.runtimes.map(runtimeItem) : [noRuntime()]));
  byId("resources").hidden = node.resources.length === 0;
  setChildren(document.querySelector("#resources tbody"), node.resources, () => node.resources.map(resourceRow));
  setText(byId("read-at"), `Read at ${clock(new Date(node.time))}, and every ${refreshSeconds} s while this page is visible.`);
  showEmptyNote(node);
  showStorage(node.storage);
  table.update(node);
}

// A node without containers is known to be empty only once its runtimes have answered.
function showEmptyNote({ containers, runtimes }) {
  const isEmpty = containers.length === 0;
  const isConnecting = runtimes.some((r) => r.connecting);
  byId("connecting").hidden = !isEmpty || !isConnecting;
  byId("empty").hidden = !isEmpty || isConnecting;
}

function runtimeBadge(r) {
  if (r.connecting) return badge("note", `${r.name} is connecting`);
  return r.up ? badge("good", `${r.name} is up`) : badge("bad", `${r.name} is down`);
}

const runtimeItem = (r) => element("li", "", runtimeBadge(r), " ", element("code", "quiet", r.address), " ", r.error);

const noRuntime = () =>
  element("li", "", badge("warn", "no runtime"), " Cgroups are served without names. ", element("code", "", "container_exporter doctor"), " says why.");

function resourceRow(r) {
  const free = r.allocatable - r.requested;
  const part = r.requested / r.allocatable;
  const header = element("th", "name", r.name);
  header.scope = "row";
  return element("tr", "", header,
    ...[r.capacity, r.allocatable, r.requested].map((n) => element("td", "number", n)),
    element("td", "number", free < 0 ? badge("bad", "over-committed") : null, " ", free),
    element("td", "fill", ...(r.allocatable > 0 ? [bar(part), " ", percent(part)] : [])),
    element("td", "", ...r.holders.map((h) => element("p", "", h.name, " ", element("span", "quiet", `× ${h.quantity}`)))));
}

async function ask() {
  const response = await fetch(new URL(byId("json").getAttribute("href") + "?live", location.href), { signal: AbortSignal.timeout(timeoutSeconds * 1000) });
  if (!response.ok) throw new Error(`${response.status} ${(await response.text()).trim().slice(0, 200)}`);
  return response.json();
}

let isAsking = false;

async function refresh() {
  if (document.hidden || isAsking) return;
  isAsking = true;
  const node = await ask().catch((error) => {
    const since = table.node ? ` The figures below are from ${clock(new Date(table.node.time))}.` : "";
    setText(byId("outage"), `The exporter does not answer (${error.message}).${since} Trying again.`);
  });
  isAsking = false;
  byId("outage").hidden = Boolean(node);
  document.body.classList.toggle("stale", !node);
  if (node) showNode(node);
}

setInterval(refresh, refreshSeconds * 1000);
document.addEventListener("visibilitychange", refresh);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => table.node && table.update(table.node));
refresh();
