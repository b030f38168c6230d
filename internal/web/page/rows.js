// Tells which row each container of an answer has, so that its history outlasts a new name, a new container
// of the same name, and answers that lack it.
const absentSeconds = 60;

const identityOf = (c) => c.id && [c.runtime, c.user, c.id].join("/");

// goneFrom keeps what a container is called, and none of its figures.
const goneFrom = ({ name, id, runtime, user, namespace, group, image, labels }) =>
  ({ name, id, runtime, user, namespace, group, image, labels, state: "gone", conditions: [] });

class Rows {
  #address;
  #rows = [];

  constructor(address) {
    this.#address = address;
  }

  update(node) {
    const time = secondsOf(node.time);
    const rowOf = this.#match(node.containers);
    const renamed = new Map();
    for (const container of node.containers) {
      let row = rowOf.get(container);
      if (!row) {
        row = new Row(() => this.#address.toggleOpen(row.container.name));
        this.#rows.push(row);
      } else if (row.container.name !== container.name) {
        renamed.set(row.container.name, container.name);
      }
      row.container = container;
      row.seenAt = time;
      row.timeline.add(time, container);
    }
    this.#address.renameOpen(renamed);

    const present = new Set(node.containers);
    for (const row of this.#rows) {
      row.isPresent = present.has(row.container);
      if (!row.isPresent) row.container = goneFrom(row.container);
    }
    const isKept = (row) => row.isPresent || row.details || time - row.seenAt < absentSeconds;
    for (const row of this.#rows) if (!isKept(row)) row.destroy();
    this.#rows = this.#rows.filter(isKept);
  }

  #match(containers) {
    const rowOf = new Map();
    const free = new Set(this.#rows);
    for (const keyOf of [identityOf, (c) => c.name]) {
      const byKey = Map.groupBy(free, (row) => keyOf(row.container));
      for (const container of containers) {
        const key = keyOf(container);
        const row = key && !rowOf.has(container) && byKey.get(key)?.shift();
        if (!row) continue;
        rowOf.set(container, row);
        free.delete(row);
      }
    }
    return rowOf;
  }

  // list opens the rows that the address names. It returns those of the last answer, and those that it lacks but that somebody is reading.
  list() {
    const names = new Set(this.#rows.filter((row) => row.isPresent).map((row) => row.container.name));
    for (const row of this.#rows) {
      const { name } = row.container;
      row.setOpen(this.#address.isOpen(name) && (row.isPresent || !names.has(name)));
    }
    return this.#rows.filter((row) => row.isPresent || row.details);
  }
}
