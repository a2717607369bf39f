// Small things that both pages need. Users' text is only ever set as text.
const COLOURS = [
  "#0072b2", "#d55e00", "#009e73", "#c2579a", "#c98a00", "#3a9fd6",
  "#7f6bb3", "#8c6d31", "#5f8f1f", "#b8323c", "#14808a", "#5a6475",
];
const colours = new Map();

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// A label keeps its colour for as long as the page is open.
function colourOf(label) {
  if (!colours.has(label)) colours.set(label, COLOURS[colours.size % COLOURS.length]);
  return colours.get(label);
}

function clock(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  const hours = Math.floor(rounded / 3600);
  const minutes = String(Math.floor(rounded / 60) % 60).padStart(2, "0");
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0");
  return hours ? `${hours}:${minutes}:${rest}` : `${minutes}:${rest}`;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function labelWithSwatch(label) {
  const swatch = element("i", { className: "swatch" });
  swatch.style.background = colourOf(label);
  return element("span", { title: label }, swatch, label);
}

function tableRow(cells, isCurrent, onclick) {
  const row = element("tr", { onclick }, ...cells.map((cell) => element("td", {}, cell)));
  if (isCurrent) row.setAttribute("aria-current", "true");
  return row;
}

// It is called for each frame, and setting the same text again would lay the page out again.
function showTransport(time, isPlaying) {
  const texts = { clock: clock(time, 1), play: isPlaying ? "Pause" : "Play" };
  for (const [id, text] of Object.entries(texts)) {
    if (byId(id).textContent !== text) byId(id).textContent = text;
  }
}

// Runs `actions[name]` for the button with that id, and for the keys that `keys` gives that name.
function bindActions(actions, keys) {
  for (const [name, action] of Object.entries(actions)) {
    if (byId(name)) byId(name).onclick = action;
  }
  let tabbedTo = null;
  addEventListener("keyup", (event) => {
    if (event.key === "Tab") tabbedTo = event.target;
  });
  addEventListener("keydown", (event) => {
    // A control that was reached with Tab keeps its own keys.
    const isTyping = event.target.matches("input[type=text], input[type=search]") || document.querySelector("dialog[open]");
    const isTaken = event.target === tabbedTo && (!event.target.matches("button") || [" ", "Enter"].includes(event.key));
    const name = keys[keyName(event)];
    if (!name || isTyping || isTaken || event.altKey) return;
    event.preventDefault();
    actions[name](event);
  });
}

// With a Korean or Russian keyboard, a letter is known by its place.
function keyName(event) {
  const isOtherScript = event.code.startsWith("Key") && !/^[ -~]$/.test(event.key);
  let name = isOtherScript ? event.code.slice(3) : event.key;
  if (name.length === 1) name = name.toLowerCase();
  if (!event.ctrlKey && !event.metaKey) return name;
  return event.shiftKey ? `Ctrl+Shift+${name}` : `Ctrl+${name}`;
}
