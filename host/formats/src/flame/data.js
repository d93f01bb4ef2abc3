// The page's data, what is chosen of it, and numbers for people to read. The scripts are joined into one.
"use strict";

const NODE = 5;
const ALLOCATION_INTERVAL = 512 * 1024;
const HUES = {
  java: 208, ruby: 4, python: 46, javascript: 84, clojure: 142, kotlin: 268, scala: 22, groovy: 176,
};

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
// A comparison has two sides, the earlier first.
const sides = data.base ? [data.base, data] : [data];
const symbols = new Map();
for (const side of sides) side.symbols = side.symbols.map(intern);
const profiles = [...new Map([...data.profiles, ...(data.base?.profiles ?? []), ...data.profiles].map((it) => [it.trigger, it])).values()];
const ALL = { name: "all", lang: "", file: "", kind: "note", colour: colourOf("", "", "note") };
const HIDDEN = { ...ALL, name: "[hidden]" };

const state = {
  profile: profiles[0], side: data, reversed: false, hidden: new Set(), ownOnly: false, searching: false, table: false,
};
// Of the chosen profile and side, whatever is hidden.
const whole = { size: 0, count: 0 };

// Two versions of a program are often in two folders, so in a comparison a file goes by its last name.
function intern(fields) {
  const [stem, lang, file, kind, app] = fields ?? ["", "", "", "note"];
  const name = kind === "unresolved" ? `${stem} [unresolved]` : stem;
  const key = JSON.stringify([name, lang, data.base ? file.split("/").at(-1) : file, kind]);
  if (!symbols.has(key)) symbols.set(key, { name, lang, kind, colour: colourOf(name, lang, kind), matches: false });
  return Object.assign(symbols.get(key), { file, app: app || symbols.get(key).app });
}

function hash(text) {
  let sum = 0;
  for (let index = 0; index < text.length; index++) sum = (sum * 31 + text.charCodeAt(index)) % 9973;
  return sum;
}

// The hue is the language's. The shade varies with the name, so that neighbours stand apart.
function colourOf(name, lang, kind) {
  if (kind === "note") return "hsl(215 10% 84%)";
  if (kind === "subject") return "hsl(36 42% 80%)";
  const hue = Object.hasOwn(HUES, lang) ? HUES[lang] : (hash(lang) * 47) % 280;
  const shade = name ? (hash(name) % 11) - 5 : 0;
  if (kind === "unresolved") return `hsl(${hue} 12% 72%)`;
  return lang === "java" ? `hsl(${hue + shade} 52% ${80 + shade}%)` : `hsl(${hue + shade} 88% ${76 + shade * 0.8}%)`;
}

function isHidden(symbol) {
  return state.hidden.has(symbol.lang) || (state.ownOnly && !symbol.app && symbol.kind !== "subject");
}

// Calls `visit` with each of a side's nodes in the chosen profile. A parent comes before its children.
function eachNode(side, visit) {
  const { nodes } = side;
  const root = side.profiles.find(({ trigger }) => trigger === state.profile.trigger)?.root ?? nodes.length;
  const inside = new Uint8Array(nodes.length / NODE);
  inside[root] = 1;
  for (let place = root + 1; place < inside.length; place++) {
    const [back, symbol, line, count, value] = nodes.slice(NODE * place, NODE * (place + 1));
    if (!inside[place - back]) continue;
    inside[place] = 1;
    const parent = place - back === root ? null : place - back;
    visit({ place, parent, symbol: side.symbols[symbol], line, count, size: state.profile.unit ? value : count });
  }
}

// In a comparison: what a size was, at the later side's scale, and what it is.
function beforeAndAfter(shown, other) {
  const [before, after] = state.side === data ? [other, shown] : [shown, other];
  return [before * data.base.scales[state.profile.trigger], after];
}

// How large a change sampling alone can give: two standard deviations.
function noiseOf([before, after]) {
  const sample = state.profile.unit === "bytes" ? ALLOCATION_INTERVAL : whole.size / (whole.count || 1);
  return 2 * Math.sqrt(sample * (after + before * data.base.scales[state.profile.trigger]));
}

function scaled(number, step, units) {
  let unit = 0;
  for (; number >= step && unit + 1 < units.length; unit++) number /= step;
  const maximumFractionDigits = number < 10 ? 2 : number < 100 ? 1 : 0;
  return `${number.toLocaleString("en", { maximumFractionDigits })} ${units[unit]}`;
}

function time(nanoseconds) {
  return scaled(nanoseconds, 1000, ["ns", "µs", "ms", "s"]);
}

function measure(size) {
  const { unit } = state.profile;
  if (!unit) return Math.round(size).toLocaleString("en");
  return unit === "bytes" ? scaled(size, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]) : time(size);
}

function signed(change) {
  return `${change < 0 ? "−" : "+"}${measure(Math.abs(change))}`;
}

function amount(size, count) {
  const { unit, noun } = state.profile;
  const events = `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
  return unit ? `${measure(size)} in ${events}` : events;
}

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}
