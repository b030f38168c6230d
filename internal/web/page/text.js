// Turns values into text and elements. Users' text only ever becomes a text node.
const unknown = "–";
const byId = (id) => document.getElementById(id);

const controls = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;
const spellOut = (c) => (c < "\x80" ? "\\x" + hex(c, 2) : "\\u" + hex(c, 4));
const hex = (c, digits) => c.charCodeAt(0).toString(16).padStart(digits, "0");
const safe = (text) => String(text).replace(controls, spellOut);

function element(tag, className, ...children) {
  const e = document.createElement(tag);
  if (className) e.className = className;
  e.append(...children.filter((child) => child != null).map((child) => (child instanceof Node ? child : safe(child))));
  return e;
}

// These two leave an element alone if nothing changed, which keeps a selection in it and costs no layout.
function setText(e, text) {
  if (e.shown !== text) e.textContent = safe(text);
  e.shown = text;
}
function setChildren(e, state, build) {
  const shown = JSON.stringify(state);
  if (e.shown !== shown) e.replaceChildren(...build());
  e.shown = shown;
}

// The subcommand status writes its figures as these do. internal/status/testdata/views.json holds both to the same cases.
const orUnknown = (format) => (value) => (value == null ? unknown : format(value));
const count = orUnknown(String);
const cores = orUnknown((n) => (Math.round(100 * n) / 100).toFixed(2));
const percent = orUnknown((ratio) => Math.round(100 * ratio) + "%");
// percentFull rounds up, as df does. 100 times 0.07 is a little more than 7.
const percentFull = (ratio) => percent(Math.ceil(100 * ratio - 1e-9) / 100);
const bytes = orUnknown((n) => {
  const power = Math.max(0, Math.floor(Math.log2(n) / 10));
  const scaled = n / 1024 ** power;
  const tenths = Math.round(10 * scaled);
  const figure = power > 0 && tenths < 100 ? (tenths / 10).toFixed(1) : Math.round(scaled);
  return figure + " " + ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power];
});
const rate = orUnknown((n) => bytes(Math.floor(n)) + "/s");
const secondsOf = (timestamp) => Date.parse(timestamp) / 1000;
const clock = orUnknown((seconds) => new Date(seconds * 1000).toLocaleTimeString());

const badge = (level, text) => element("span", "badge " + level, text);

function bar(part, level = part >= 0.9 ? "bad" : part >= 0.75 ? "warn" : "good") {
  const progress = element("progress", level);
  progress.value = part;
  progress.ariaHidden = "true";
  return progress;
}

// sum is unknown only if every value is.
const sum = (values) => values.reduce((total, n) => (n == null ? total : (total ?? 0) + n), null);
