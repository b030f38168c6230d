// Filters, groups, adds up and sorts the containers, as the Go package status does for the subcommand.
// That package's testdata/views.json holds both to the same cases.
const isUnwell = (container) => container.conditions.some((condition) => condition.unwell);

function matches(c, words) {
  const conditions = c.conditions.flatMap((k) => [k.condition, k.reason, k.cause, k.message, k.alert]);
  const text = [c.name, c.group, c.image?.split("sha256:")[0], c.state, ...conditions].join(" ").toLowerCase();
  return words.every((word) => text.includes(word) || hasLabel(c, word));
}

const hasLabel = (c, word) =>
  word.includes("=") && Object.entries(c.labels).some((label) => [word, "container_label_" + word].includes(label.join("=").toLowerCase()));

// totalOf has the form of a container.
function totalOf(containers) {
  const add = (valueOf, items = containers) => sum(items.map(valueOf));
  const addRates = (traffic) => ({ in_bytes_per_second: add((t) => t?.in_bytes_per_second, traffic), out_bytes_per_second: add((t) => t?.out_bytes_per_second, traffic) });
  const networks = new Map(containers.map((c) => [c.pod_network ? c.namespace + "/" + c.pod : c, networkOf(c)]));
  const ranks = containers.map((c) => c.trouble_rank).filter(Boolean);
  return {
    trouble_rank: ranks.length ? Math.min(...ranks) : null,
    restarts: add((c) => c.restarts),
    cpu_cores: add((c) => c.cpu_cores),
    memory_working_set_bytes: add((c) => c.memory_working_set_bytes),
    pids: add((c) => c.pids),
    network: addRates([...networks.values()]),
    io: addRates(containers.map((c) => c.io)),
    disk: { total_bytes: totalDisk(containers) },
  };
}

// totalDisk counts a shared volume once, and is unknown while a container's total is.
function totalDisk(containers) {
  const disks = containers.map((c) => c.disk).filter(Boolean);
  if (disks.some((d) => d.total_bytes == null)) return null;
  const shared = disks.flatMap((d) => d.volumes ?? []).filter((v) => v.shared_id);
  const sizeById = new Map(shared.map((v) => [v.shared_id, v.bytes]));
  return sum([...disks.map((d) => d.total_bytes - (d.shared_bytes ?? 0)), ...sizeById.values()]);
}

// nameKey ignores case, and puts web-2 before web-10.
const nameKey = (name) => (name ? name.toLowerCase().replace(/\d+/g, (number) => number.padStart(20, "0")) : "\uffff");

// sorted puts those that lack the value last, and equal ones by name.
function sorted(items, { column, isReversed }, containerOf = (item) => item) {
  const sign = isReversed ? -1 : 1;
  const compare = (a, b) => (a > b) - (a < b);
  const byValue = (a, b) => (a.value == null) - (b.value == null) || sign * compare(b.value, a.value);
  const byName = (a, b) => (column.key === "name" ? sign : 1) * compare(a.name, b.name);
  const keyed = items.map((item) => ({ item, value: column.value(containerOf(item)), name: nameKey(containerOf(item).name) }));
  return keyed.sort((a, b) => byValue(a, b) || byName(a, b)).map(({ item }) => item);
}

// In a ranking of trouble or of limits, a group would come between the first and the second.
const isRanking = (view) => view.onlyUnwell || view.column.key === "limit";
const isGrouped = (view) => !view.isFlat && !isRanking(view);

// groupsOf returns the chosen containers in order. A group's size counts those that the view leaves out too.
function groupsOf(containers, view) {
  const words = view.filter.toLowerCase().split(/\s+/).filter(Boolean);
  const isChosen = (c) => (!view.onlyUnwell || isUnwell(c)) && (words.length === 0 || matches(c, words));
  const groups = [];
  for (const [name, all] of Map.groupBy(containers, (c) => (isGrouped(view) ? (c.group ?? "") : ""))) {
    const members = sorted(all.filter(isChosen), view);
    if (members.length) groups.push({ name, members, size: all.length, total: { ...totalOf(members), name } });
  }
  return sorted(groups, view, (group) => group.total);
}
