"use strict";

const ROW = 19;
const NARROWEST = 0.3;
const HUES = {
  java: 208, ruby: 4, python: 46, javascript: 84, clojure: 142, kotlin: 268, scala: 22, groovy: 176,
};
const MATCH = "hsl(305 90% 72%)";

const byId = (id) => document.getElementById(id);
const [view, canvas, tip, search] = ["view", "graph", "tip", "search"].map(byId);
const data = JSON.parse(byId("data").textContent);
const symbols = data.symbols.map((fields) => {
  const [name, lang, file, kind] = fields ?? ["", "", "", "note"];
  return { name, lang, file, kind, colour: colourOf(name, lang, kind), matches: false };
});
const ALL = { name: "all", lang: "", file: "", kind: "note", colour: colourOf("", "", "note") };
const HIDDEN = { ...ALL, name: "[hidden]" };

const state = { profile: data.profiles[0], reversed: false, hidden: new Set(), searching: false };
// The call tree, the tree that is shown, the frame that fills the width, and the boxes in each row.
let calls, root, focus, rows;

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

function newFrame(symbol, parent) {
  const depth = parent ? parent.depth + 1 : 0;
  return { symbol, parent, depth, size: 0, count: 0, own: 0, ownCount: 0, children: null, sorted: null };
}

function childOf(parent, symbol) {
  parent.children ??= new Map();
  if (!parent.children.has(symbol)) parent.children.set(symbol, newFrame(symbol, parent));
  return parent.children.get(symbol);
}

// Calls `visit` with the place, the parent's place, the symbol, the count and the size of each node
// of the profile. A parent comes before its children.
function eachNode(visit) {
  const { nodes } = data;
  const inside = new Uint8Array(nodes.length / 4);
  inside[state.profile.root] = 1;
  for (let place = state.profile.root + 1; place < inside.length; place++) {
    const [parent, count] = [place - nodes[4 * place], nodes[4 * place + 2]];
    if (!inside[parent]) continue;
    inside[place] = 1;
    visit(place, parent, symbols[nodes[4 * place + 1]], count, state.profile.unit ? nodes[4 * place + 3] : count);
  }
}

// Every frame of the call tree, parents first. A hidden frame's time is its caller's.
function buildCalls() {
  const top = newFrame(ALL, null);
  const frames = new Array(data.nodes.length / 4);
  frames[state.profile.root] = top;
  eachNode((place, parent, symbol, count, size) => {
    const isHidden = symbol.lang && state.hidden.has(symbol.lang);
    frames[place] = isHidden ? frames[parent] : childOf(frames[parent], symbol);
    const frame = frames[place] === top && size ? childOf(top, HIDDEN) : frames[place];
    frame.own += size;
    frame.ownCount += count;
  });
  const all = [top];
  for (const frame of all) frame.children?.forEach((child) => all.push(child));
  for (let index = all.length - 1; index >= 0; index--) {
    const frame = all[index];
    frame.size += frame.own;
    frame.count += frame.ownCount;
    if (!frame.parent) break;
    frame.parent.size += frame.size;
    frame.parent.count += frame.count;
  }
  return all;
}

// The reversed tree can be far larger than the call tree, so it grows only where it is drawn. Each
// of its frames lists the stacks that pass through it, and how far up each has been followed.
function reversedRoot() {
  const stacks = calls.filter((frame) => frame.own > 0).map((end) => ({ end, next: end }));
  return { ...newFrame(ALL, null), size: calls[0].size, count: calls[0].count, stacks };
}

function growReversed(frame) {
  for (const stack of frame.stacks) {
    if (!stack.next.parent) continue;
    const caller = childOf(frame, stack.next.symbol);
    caller.size += stack.end.own;
    caller.count += stack.end.ownCount;
    stack.next = stack.next.parent;
    (caller.stacks ??= []).push(stack);
  }
  frame.stacks = null;
}

function childrenOf(frame) {
  if (frame.stacks) growReversed(frame);
  const byName = (a, b) => (a.symbol.name > b.symbol.name) - (a.symbol.name < b.symbol.name);
  const bySize = (a, b) => b.size - a.size || byName(a, b);
  return (frame.sorted ??= [...(frame.children?.values() ?? [])].sort(bySize));
}

function layOut() {
  const width = byId("extent").clientWidth;
  rows = [];
  for (let frame = focus; frame; frame = frame.parent) rows[frame.depth] = [{ frame, x: 0, width }];
  for (let depth = focus.depth; rows[depth]; depth++) {
    for (let { frame, x } of rows[depth]) {
      for (const child of childrenOf(frame)) {
        const box = { frame: child, x, width: (child.size / focus.size) * width };
        if (!(box.width >= NARROWEST)) break;
        (rows[depth + 1] ??= []).push(box);
        x += box.width;
      }
    }
  }
  byId("extent").style.height = `${Math.max(rows.length * ROW + 8, view.clientHeight)}px`;
  byId("reset").disabled = focus === root;
  draw();
}

// A Java name loses its package, and then its class, before it loses its end.
function fitted(pen, { name, lang, kind }, room) {
  const fits = (text) => pen.measureText(text).width <= room;
  const parts = name.split(".");
  const isQualified = lang === "java" || (kind === "subject" && !name.includes(" "));
  const forms = isQualified ? [name, parts.slice(-2).join("."), parts.at(-1)] : [name];
  if (fits(forms.at(-1))) return forms.find(fits);
  const letters = [...forms.at(-1)];
  let length = Math.min(letters.length, Math.floor(room / 4));
  while (length > 1 && !fits(`${letters.slice(0, length).join("")}…`)) length--;
  return length > 1 ? `${letters.slice(0, length).join("")}…` : "";
}

// Only the rows in view are drawn, since a canvas cannot be as tall as the deepest stack.
function draw() {
  const [width, height, scale] = [byId("extent").clientWidth, view.clientHeight, window.devicePixelRatio];
  Object.assign(canvas, { width: width * scale, height: height * scale });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  const first = Math.max(0, Math.floor(view.scrollTop / ROW));
  for (const box of rows.slice(first, first + height / ROW + 2).flat()) {
    const { symbol, depth } = box.frame;
    const y = depth * ROW - view.scrollTop;
    pen.globalAlpha = depth < focus.depth || (state.searching && !symbol.matches) ? 0.72 : 1;
    pen.fillStyle = symbol.matches ? MATCH : symbol.colour;
    pen.fillRect(box.x, y, box.width > 2 ? box.width - 1 : box.width, ROW - 1);
    if (box.width < 28) continue;
    pen.globalAlpha = 1;
    pen.fillStyle = "#14181f";
    const label = fitted(pen, symbol, box.width - 9);
    pen.fillText(label, box.x + 4, y + ROW / 2);
    // A guest's names, such as `<main>`, say little without their file.
    const file = symbol.lang === "java" ? "" : symbol.file.split("/").at(-1);
    const start = pen.measureText(label).width + 12;
    if (!file || start + pen.measureText(file).width + 5 > box.width) continue;
    pen.globalAlpha = 0.55;
    pen.fillText(file, box.x + start, y + ROW / 2);
  }
}

function percent(size) {
  return `${((100 * size) / (calls[0].size || 1)).toFixed(1)}%`;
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

function amount(size, count) {
  const { unit, noun } = state.profile;
  const events = `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
  if (!unit) return events;
  return `${unit === "bytes" ? scaled(size, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]) : time(size)} in ${events}`;
}

function frameAt(event) {
  const { left, top } = canvas.getBoundingClientRect();
  const x = event.clientX - left;
  const row = rows[Math.floor((event.clientY - top + view.scrollTop) / ROW)];
  return row?.find((box) => box.x <= x && x < box.x + box.width)?.frame;
}

function showTip(event) {
  const frame = frameAt(event);
  tip.hidden = !frame;
  canvas.style.cursor = frame ? "pointer" : "";
  if (!frame) return;
  const { name, lang, file } = frame.symbol;
  byId("tip-name").textContent = name;
  byId("tip-place").textContent = [lang, file].filter(Boolean).join(" · ");
  byId("tip-total").textContent = `${percent(frame.size)}: ${amount(frame.size, frame.count)}`;
  byId("tip-self").textContent = frame.own ? `${percent(frame.own)} self: ${amount(frame.own, frame.ownCount)}` : "";
  const below = event.clientY + 18;
  const top = below + tip.offsetHeight > window.innerHeight ? event.clientY - tip.offsetHeight - 8 : below;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, window.innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${Math.max(0, top)}px`;
}

// Names are full of `$`, `?` and `[`, so a query is plain text unless it is between slashes.
function matcher(query) {
  try {
    const pattern = /^\/.+\/$/.test(query) && new RegExp(query.slice(1, -1));
    if (pattern) return (text) => pattern.test(text);
  } catch {
    // It is still being typed.
  }
  const lowered = query.toLowerCase();
  return (text) => text.toLowerCase().includes(lowered);
}

function applySearch() {
  const matches = matcher(search.value);
  state.searching = search.value !== "";
  for (const symbol of symbols) symbol.matches = state.searching && (matches(symbol.name) || matches(symbol.file));
  let size = 0;
  for (const frame of calls) {
    frame.inMatch = frame.symbol.matches || frame.parent?.inMatch;
    if (frame.inMatch) size += frame.own;
  }
  byId("matched").textContent = !state.searching ? "" : size ? `${percent(size)} matched` : "No match";
}

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function toggle(content, isPressed, onclick) {
  const button = Object.assign(element("button", ""), { onclick });
  button.append(...content);
  button.setAttribute("aria-pressed", isPressed);
  return button;
}

// Each language, with the share of the stacks whose innermost function is in it.
function showLegend() {
  const [sizes, langs] = [new Map(), new Array(data.nodes.length / 4)];
  eachNode((place, parent, symbol, count, size) => {
    const lang = (langs[place] = symbol.lang || langs[parent]);
    if (lang) sizes.set(lang, (sizes.get(lang) ?? 0) + size);
  });
  const entries = [...sizes].sort((a, b) => b[1] - a[1]).slice(0, 24).map(([lang, size]) => {
    const swatch = element("i", "");
    swatch.style.background = colourOf("", lang, "function");
    const content = [swatch, lang, element("small", `${percent(size)} self`)];
    const button = toggle(content, !state.hidden.has(lang), () => {
      if (!state.hidden.delete(lang)) state.hidden.add(lang);
      show();
    });
    return Object.assign(button, { title: "Hide or show this language's frames" });
  });
  byId("legend").replaceChildren(...entries);
}

function show() {
  calls = buildCalls();
  focus = root = state.reversed ? reversedRoot() : calls[0];
  const tabs = data.profiles.map((profile) => toggle([profile.title], profile === state.profile, () => {
    state.profile = profile;
    show();
  }));
  byId("profiles").replaceChildren(...tabs);
  byId("total").textContent = amount(root.size, root.count);
  byId("reverse").setAttribute("aria-pressed", state.reversed);
  document.title = `${state.profile.title} · flame graph`;
  tip.hidden = true;
  view.scrollTop = 0;
  showLegend();
  applySearch();
  layOut();
}

function zoom(frame) {
  focus = frame ?? focus;
  layOut();
}

function reverse() {
  state.reversed = !state.reversed;
  show();
}

function onKey(event) {
  const isPlain = !event.ctrlKey && !event.metaKey && !event.altKey && event.target !== search;
  if (isPlain && event.key === "Escape") zoom(root);
  if (isPlain && event.key.toLowerCase() === "r") reverse();
  if ((isPlain && event.key === "/") || ((event.ctrlKey || event.metaKey) && event.key === "f")) {
    event.preventDefault();
    search.focus();
    search.select();
  }
}

function start() {
  if (data.span) {
    const [first, last] = data.span;
    const since = new Date(first * 1000).toISOString().replace("T", " ").slice(0, 19);
    byId("span").textContent = `${since} UTC${last > first ? `, for ${time((last - first) * 1e9)}` : ""}`;
  }
  canvas.onmousemove = showTip;
  canvas.onmouseleave = () => (tip.hidden = true);
  canvas.onclick = (event) => zoom(frameAt(event));
  search.oninput = () => {
    applySearch();
    draw();
  };
  byId("reverse").onclick = reverse;
  byId("reset").onclick = () => zoom(root);
  view.onscroll = draw;
  new window.ResizeObserver(layOut).observe(view);
  document.onkeydown = onKey;
  show();
}

if (state.profile) start();
else byId("total").textContent = "There are no records.";
