// The table's columns. A measure has one or two lines, which its cells and its graph share.
const networkOf = (c) => c.pod_network ?? c.network;

const measures = [
  { key: "cpu", title: "CPU cores", format: cores, lines: { used: (c) => c.cpu_cores }, limit: (c) => c.cpu_limit_cores, least: 0.05 },
  { key: "memory", title: "Memory", format: bytes, lines: { "working set": (c) => c.memory_working_set_bytes }, limit: (c) => c.memory_limit_bytes, least: 1 << 20 },
  { key: "limit", title: "Limit", format: percent, lines: { used: (c) => c.nearest_limit?.used_ratio } },
  { key: "network", title: "Network", format: rate, lines: { in: (c) => networkOf(c)?.in_bytes_per_second, out: (c) => networkOf(c)?.out_bytes_per_second }, least: 1024 },
  { key: "io", title: "Disk I/O", format: rate, lines: { read: (c) => c.io?.in_bytes_per_second, write: (c) => c.io?.out_bytes_per_second }, least: 1024 },
  { key: "disk", title: "Disk use", format: bytes, lines: { used: (c) => c.disk?.total_bytes } },
  { key: "pids", title: "PIDs", format: count, lines: { threads: (c) => c.pids } },
];
// least is the lowest top of an axis, so that noise does not fill a graph. Only those that have it are drawn.
const graphed = measures.filter((m) => m.least);

const valuesOf = (measure, container) => Object.values(measure.lines).map((line) => line(container) ?? null);

// A column's key is that of "status --sort". Its value is what it sorts by, the highest first.
const columns = [
  { key: "name", title: "Name", value: () => null },
  { key: "status", title: "State", value: (c) => (c.trouble_rank ? -c.trouble_rank : null) },
  { key: "restarts", title: "Restarts", isNumeric: true, value: (c) => c.restarts },
  ...measures.map((m) => ({ key: m.key, title: m.title, isNumeric: true, value: (c) => sum(valuesOf(m, c)) })),
];
const columnOf = (key) => columns.find((column) => column.key === key);
