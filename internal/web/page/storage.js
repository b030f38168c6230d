// What fills each file system. The exporter has put the fullest and the largest first.
function showStorage(storage) {
  const filesystems = storage?.filesystems ?? [];
  const pending = storage?.pending_runtimes ?? [];
  byId("storage").hidden = filesystems.length + pending.length === 0;
  byId("storage-pending").hidden = pending.length === 0;
  setText(byId("storage-pending"), `Not yet measured: ${pending.join(", ")}.`);
  byId("storage-age").hidden = !storage?.measured_at;
  if (storage?.measured_at) setText(byId("storage-age"), `The oldest size was measured at ${clock(secondsOf(storage.measured_at))}.`);
  // Exact sizes change at every refresh, and new elements would end the selection of a volume's name.
  const lists = filesystems.map((f) => f.uses.flatMap((use) => linesOfUse(use, f.usage)));
  setChildren(byId("filesystems"), filesystems.map((f) => f.device), () => filesystems.map(newFilesystem));
  filesystems.forEach((f, i) => {
    const table = byId("filesystems").children[i];
    setText(table.caption.lastChild, fullnessText(f.usage));
    setChildren(table.tBodies[0], lists[i], () => lists[i].map(useRow));
  });
  showFullest(filesystems[0]);
}

function showFullest(filesystem) {
  const figure = byId("fullest");
  figure.parentNode.hidden = !filesystem?.usage;
  if (!filesystem?.usage) return;
  const isMeasured = filesystem.uses.every((use) => use.bytes != null);
  const largest = isMeasured ? filesystem.uses[0] : null;
  setText(figure, percentFull(filesystem.usage.used_ratio));
  setText(byId("largest-use"), largest ? `${bytes(largest.bytes)}: ${largest.runtime ? useName(largest) : "other files"}` : "");
}

const fullnessText = (usage) =>
  usage ? `is ${percentFull(usage.used_ratio)} full: ${bytes(usage.used_bytes)} used, ${bytes(usage.available_bytes)} available.` : "does not say how full it is.";

const useName = (use) => (use.runtime ? `${use.runtime} ${use.kind.replaceAll("_", " ")}, ${use.in_use ? "in use" : "unused"}` : "all else");

function linesOfUse(use, usage) {
  const line = (className, name, size) => ({
    className, name,
    size: size == null ? "not yet measured" : bytes(size),
    share: size != null && usage?.used_bytes ? (size / usage.used_bytes).toFixed(2) : null,
  });
  return [line("", useName(use), use.bytes), ...(use.largest ?? []).map((v) => line("volume", v.name, v.bytes))];
}

const newFilesystem = (f) => element("table", "", element("caption", "", element("span", "name", f.device), " ", element("span")), element("tbody"));

function useRow({ className, name, size, share }) {
  const header = element("th", "", name);
  header.scope = "row";
  return element("tr", className, header, element("td", "number", size), element("td", "fill", share && bar(share, "note")));
}
