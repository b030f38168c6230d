// Turns values into text and elements. Users' text only ever becomes a text node.
const unknown = "–";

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

const orUnknown = (format) => (value) => (value == null ? unknown : format(value));
const count = orUnknown(String);
const cores = orUnknown((n) => n.toFixed(2));
const percent = orUnknown((part) => Math.round(100 * part) + "%");
const seconds = orUnknown((s) => (s < 1 ? Math.round(s * 1000) + " ms" : s.toFixed(s < 60 ? 1 : 0) + " s"));
const bytes = orUnknown((n) => {
  const power = Math.max(0, Math.floor(Math.log2(n) / 10));
  const scaled = n / 1024 ** power;
  return scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0) + " " + ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power];
});
const perSecond = orUnknown((n) => bytes(n) + "/s");
const clock = (date) => date.toLocaleTimeString();

const badge = (level, text) => element("span", "badge " + level, text);

function bar(part, level = part >= 0.9 ? "bad" : part >= 0.75 ? "warn" : "good") {
  const progress = element("progress", level);
  progress.value = part;
  progress.ariaHidden = "true";
  return progress;
}

// sum is unknown only if every value is.
const sum = (values) => values.reduce((total, n) => (n == null ? total : (total ?? 0) + n), null);
