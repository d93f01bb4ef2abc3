// The flame graph, on a canvas.

const ROW = 19;
const NARROWEST = 0.3;
const MATCH = "hsl(305 90% 72%)";

const [view, canvas, tip] = ["view", "graph", "tip"].map(byId);
// The tree that is shown, the frame that fills the width, and the boxes in each row.
let root, focus, rows;

function layOut() {
  if (state.table) return;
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

// Red has grown and blue has shrunk, the deeper the more. A change within the noise stays pale.
function changeColour(frame) {
  const [before, after] = beforeAndAfter(frame.size, frame.other);
  const deepest = Math.abs(after - before) > noiseOf([before, after]) ? 1 : 0.06;
  const depth = Math.min(deepest, (3 * Math.abs(after - before)) / (Math.max(before, after) + whole.size / 20));
  return `hsl(${after > before ? 4 : 214} ${90 * depth ** 0.5}% ${88 - 24 * depth}%)`;
}

// Only the rows in view are drawn, since a canvas cannot be as tall as the deepest stack.
function draw() {
  if (state.table) return;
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
    pen.fillStyle = symbol.matches ? MATCH : data.base ? changeColour(box.frame) : symbol.colour;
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
  if (data.base) {
    const [before, after] = beforeAndAfter(frame.size, frame.other);
    byId("tip-change").textContent = `${signed(after - before)} ±${measure(noiseOf([before, after]))}: from ${measure(before)} to ${measure(after)}`;
  }
  const below = event.clientY + 18;
  const top = below + tip.offsetHeight > window.innerHeight ? event.clientY - tip.offsetHeight - 8 : below;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, window.innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${Math.max(0, top)}px`;
}

function zoom(frame) {
  focus = frame ?? focus;
  layOut();
}
