// The user's choices. They are kept only after the "#" of the address, so that the view always agrees with it.
const firstOrderOf = (column) => (column.key === "name" ? "ascending" : "descending");
const oppositeOf = (order) => (order === "ascending" ? "descending" : "ascending");

class Address {
  #choices;
  #onChange;

  constructor(onChange) {
    this.#onChange = onChange;
    this.#read();
    addEventListener("hashchange", () => {
      this.#read();
      onChange();
    });
  }

  #read() {
    this.#choices = new URLSearchParams(location.hash.slice(1));
  }

  get view() {
    const column = columnOf(this.#choices.get("sort")) ?? columnOf("status");
    return {
      column,
      isReversed: this.#choices.get("order") === oppositeOf(firstOrderOf(column)),
      filter: this.#choices.get("filter") ?? "",
      onlyUnwell: this.#choices.has("unwell"),
      isFlat: this.#choices.has("flat"),
    };
  }

  // choose removes the choices whose value is empty. Back undoes it, unless it amends the last one.
  choose(changes, { amends = false } = {}) {
    for (const [name, value] of Object.entries(changes)) {
      if (value) this.#choices.set(name, value);
      else this.#choices.delete(name);
    }
    this.#write(amends);
    this.#onChange();
  }

  isOpen(name) {
    return this.#choices.has("open", name);
  }

  toggleOpen(name) {
    if (this.isOpen(name)) this.#choices.delete("open", name);
    else this.#choices.append("open", name);
    this.choose({}, { amends: true });
  }

  // renameOpen takes a Map from old names to new ones.
  renameOpen(renamed) {
    const names = this.#choices.getAll("open");
    if (!names.some((name) => renamed.has(name))) return;
    this.#choices.delete("open");
    for (const name of names) this.#choices.append("open", renamed.get(name) ?? name);
    this.#write(true);
  }

  #write(amends) {
    const hash = "#" + this.#choices;
    if (amends || hash === (location.hash || "#")) history.replaceState(null, "", hash);
    else history.pushState(null, "", hash);
  }
}
