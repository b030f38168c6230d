// Asks the exporter while the page is visible, and shows what is not in the table of containers.
const refreshSeconds = 2;
const timeoutSeconds = 5; // Past this, the figures are old enough to be marked as stale.
const address = new Address(showView);
const table = new Table(address);
connectTiles(address);
// lastNode is the exporter's last answer.
let lastNode = null;

function showView() {
  if (!lastNode) return;
  showTiles(lastNode, address.view);
  table.show();
}

function showNode(node) {
  lastNode = node;
  document.querySelector("main").hidden = false;
  setChildren(byId("runtimes"), node.runtimes, () => (node.runtimes.length ? node.runtimes.map(runtimeItem) : [noRuntime()]));
  const down = node.runtimes.filter((r) => !r.up && !r.connecting);
  byId("down").hidden = down.length === 0;
  setChildren(byId("down"), down, () => down.map(downNotice));
  byId("resources").hidden = node.resources.length === 0;
  setChildren(document.querySelector("#resources tbody"), node.resources, () => node.resources.map(resourceRow));
  setText(byId("read-at"), `Read at ${clock(secondsOf(node.time))}, and every ${refreshSeconds} s while this page is visible.`);
  showEmptyNote(node);
  showStorage(node.storage);
  table.update(node);
  showView();
}

// keepInPlace scrolls by as much as a change has moved a row, which may be undefined. At the top of the page, where
// new trouble appears, it does so only to keep the row on the screen.
function keepInPlace(row, change) {
  const top = () => row.element.getBoundingClientRect().top;
  const before = row && top();
  change();
  if (!row?.element.isConnected || (scrollY === 0 && row.isBeingRead)) return;
  scrollBy(0, Math.round(top() - before));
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

const runtimeItem = (r) => element("li", "", runtimeBadge(r), " ", element("code", "quiet", r.address));

const downNotice = (r) =>
  element("p", "", `${r.name}${r.user ? ` of ${r.user}` : ""} is down, so its containers may be stale or missing. `, element("span", "quiet", r.error));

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
    const since = lastNode ? ` The figures below are from ${clock(secondsOf(lastNode.time))}.` : "";
    setText(byId("outage"), `The exporter does not answer (${error.message}).${since} Trying again.`);
  });
  isAsking = false;
  keepInPlace(table.rowBeingRead, () => {
    byId("outage").hidden = Boolean(node);
    document.body.classList.toggle("unanswered", !node);
    if (node) showNode(node);
  });
}

setInterval(refresh, refreshSeconds * 1000);
document.addEventListener("visibilitychange", refresh);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", showView);
refresh();
