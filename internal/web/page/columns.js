// The measured columns. Each has one or two lines, which the table, its totals and the graphs share.
const measures = [
  { key: "cpu", title: "CPU cores", format: cores, lines: { used: (c) => c.cpu_cores }, limit: (c) => c.cpu_limit_cores, least: 0.05 },
  { key: "memory", title: "Memory", format: bytes, lines: { "working set": (c) => c.memory_working_set_bytes }, limit: (c) => c.memory_limit_bytes, least: 1 << 20 },
  { key: "network", title: "Network", format: perSecond, lines: { in: (c) => c.network?.in_bytes_per_second, out: (c) => c.network?.out_bytes_per_second }, least: 1024 },
  { key: "io", title: "Disk I/O", format: perSecond, lines: { read: (c) => c.io?.in_bytes_per_second, write: (c) => c.io?.out_bytes_per_second }, least: 1024 },
  { key: "disk", title: "Disk use", format: bytes, lines: { used: (c) => c.disk?.total_bytes }, total: totalDisk, shared: (c) => c.disk?.shared_bytes },
  { key: "pids", title: "PIDs", format: count, lines: { threads: (c) => c.pids } },
];
// least is the lowest top of an axis, so that noise does not fill a graph. Only those that have it are drawn.
const graphed = measures.filter((m) => m.least);

const valuesOf = (measure, container) => Object.values(measure.lines).map((line) => line(container) ?? null);
const totalsOf = (measure, containers) => Object.values(measure.lines).map((line) => (measure.total ? measure.total(containers) : sum(containers.map(line))));
const isUnwell = (container) => container.conditions.some((condition) => condition.unwell);
const stateText = (container) => container.conditions.map((c) => c.condition + " " + c.reason).join() || container.state || null;

// totalDisk counts a shared volume once, and is unknown while a container's total is.
function totalDisk(containers) {
  const disks = containers.map((c) => c.disk).filter(Boolean);
  if (disks.some((d) => d.total_bytes == null)) return null;
  const shared = disks.flatMap((d) => d.volumes ?? []).filter((v) => v.shared_id);
  const sizeById = new Map(shared.map((v) => [v.shared_id, v.bytes]));
  return sum([...disks.map((d) => d.total_bytes - (d.shared_bytes ?? 0)), ...sizeById.values()]);
}

// A column's value is a container's, and its total that of a group.
const columns = [
  { key: "name", title: "Name", value: (c) => c.name, total: (group) => group.name || null },
  { key: "state", title: "State", value: stateText, total: () => null },
  { key: "restarts", title: "Restarts", isNumeric: true, value: (c) => c.restarts, total: (group) => sum(group.containers.map((c) => c.restarts)) },
  ...measures.map((m) => ({ key: m.key, title: m.title, isNumeric: true, value: (c) => sum(valuesOf(m, c)), total: (group) => sum(totalsOf(m, group.containers)) })),
];
