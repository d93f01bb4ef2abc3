// The controls.

const search = byId("search");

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
  for (const symbol of symbols.values()) symbol.matches = state.searching && (matches(symbol.name) || matches(symbol.file));
  let size = 0;
  for (const frame of calls) {
    frame.inMatch = frame.symbol.matches || frame.parent?.inMatch;
    if (frame.inMatch) size += frame.own;
  }
  byId("matched").textContent = !state.searching ? "" : size ? `${percent(size)} matched` : "No match";
}

function toggle(content, isPressed, onclick) {
  const button = Object.assign(element("button", ""), { onclick });
  button.append(...content);
  button.setAttribute("aria-pressed", isPressed);
  return button;
}

// Each language, with the share of the stacks whose innermost function is in it.
function showLegend() {
  const [sizes, langs] = [new Map(), []];
  eachNode(state.side, ({ place, parent, symbol, size }) => {
    const lang = (langs[place] = symbol.lang || langs[parent]);
    if (lang) sizes.set(lang, (sizes.get(lang) ?? 0) + size);
  });
  const entries = [...sizes].sort((a, b) => b[1] - a[1]).slice(0, 24).map(([lang, size]) => {
    const swatch = element("i", "");
    swatch.style.background = colourOf("", lang, "function");
    const content = [...(data.base ? [] : [swatch]), lang, element("small", `${percent(size)} self`)];
    const button = toggle(content, !state.hidden.has(lang), () => {
      if (!state.hidden.delete(lang)) state.hidden.add(lang);
      show();
    });
    return Object.assign(button, { title: "Hide or show this language's frames" });
  });
  byId("legend").replaceChildren(...entries);
}

// Each has a button of its name, and a key.
const SWITCHES = { reversed: "r", ownOnly: "y", table: "t" };

function flip(name) {
  if (byId(name).disabled) return;
  state[name] = !state[name];
  show();
}

function choose(change) {
  return () => {
    Object.assign(state, change);
    show();
  };
}

function showControls() {
  const tabs = profiles.map((profile) => toggle([profile.title], profile === state.profile, choose({ profile })));
  byId("profiles").replaceChildren(...tabs);
  for (const name of Object.keys(SWITCHES)) byId(name).setAttribute("aria-pressed", state[name]);
  byId("reversed").disabled = byId("reset").disabled = state.table;
  byId("total").textContent = amount(root.size, root.count);
  document.title = [state.profile.title, data.main, "flame graph"].filter(Boolean).join(" · ");
  if (!data.base) return;
  byId("sides").replaceChildren(...sides.map((side, index) => toggle([["Before", "After"][index]], side === state.side, choose({ side }))));
  const scale = data.base.scales[state.profile.trigger];
  const note = scale === 1 ? "" : `, beyond the ${scale.toFixed(2)} times as long that most functions took`;
  byId("key").textContent = `Red has grown and blue has shrunk${note}`;
}

function show() {
  buildCalls();
  focus = root = state.reversed ? reversedRoot() : calls[0];
  if (state.table) buildFunctions();
  [tip.hidden, byId("extent").hidden, byId("list").hidden] = [true, state.table, !state.table];
  view.scrollTop = 0;
  showControls();
  showLegend();
  applySearch();
  layOut();
  showTable();
}

function onKey(event) {
  const isPlain = !event.ctrlKey && !event.metaKey && !event.altKey && event.target !== search;
  if (isPlain && event.key === "Escape") zoom(root);
  for (const [name, key] of Object.entries(SWITCHES)) if (isPlain && event.key.toLowerCase() === key) flip(name);
  if ((isPlain && event.key === "/") || ((event.ctrlKey || event.metaKey) && event.key === "f")) {
    event.preventDefault();
    search.focus();
    search.select();
  }
}

function start() {
  byId("main").textContent = [...new Set(sides.map(({ main }) => main).filter(Boolean))].join(", then ");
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
    showTable();
  };
  for (const name of Object.keys(SWITCHES)) byId(name).onclick = () => flip(name);
  byId("ownOnly").disabled = ![...symbols.values()].some(({ app }) => app);
  byId("reset").onclick = () => zoom(root);
  view.onscroll = draw;
  new window.ResizeObserver(layOut).observe(view);
  document.onkeydown = onKey;
  show();
}

if (state.profile) start();
else byId("total").textContent = "There are no records.";
