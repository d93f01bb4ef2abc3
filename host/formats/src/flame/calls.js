// The call tree, and the same from the innermost frames. `other` is the side of a comparison that is not shown.

// Every frame of the call tree, parents first.
let calls;

function newFrame(symbol, parent) {
  const depth = parent ? parent.depth + 1 : 0;
  const sizes = { size: 0, count: 0, other: 0, own: 0, ownCount: 0, ownOther: 0 };
  return { symbol, parent, depth, ...sizes, children: null, sorted: null };
}

function childOf(parent, symbol) {
  parent.children ??= new Map();
  if (!parent.children.has(symbol)) parent.children.set(symbol, newFrame(symbol, parent));
  return parent.children.get(symbol);
}

// A hidden frame's time is its caller's. The user's code alone fills the width.
function buildCalls() {
  const top = newFrame(ALL, null);
  whole.size = whole.count = 0;
  for (const side of sides) {
    const frames = new Array(side.nodes.length / NODE);
    eachNode(side, ({ place, parent, symbol, count, size }) => {
      const caller = frames[parent] ?? top;
      const isBare = symbol.kind === "subject" && caller === top;
      frames[place] = isHidden(symbol) || isBare ? caller : childOf(caller, symbol);
      if (side === state.side) [whole.size, whole.count] = [whole.size + size, whole.count + count];
      if (frames[place] === top && state.ownOnly) return;
      const frame = frames[place] === top && size ? childOf(top, HIDDEN) : frames[place];
      if (side === state.side) [frame.own, frame.ownCount] = [frame.own + size, frame.ownCount + count];
      else frame.ownOther += size;
    });
  }
  calls = [top];
  for (const frame of calls) frame.children?.forEach((child) => calls.push(child));
  for (const frame of [...calls].reverse()) {
    addOwn(frame, frame);
    if (!frame.parent) break;
    frame.parent.size += frame.size;
    frame.parent.count += frame.count;
    frame.parent.other += frame.other;
  }
}

function addOwn(frame, end) {
  frame.size += end.own;
  frame.count += end.ownCount;
  frame.other += end.ownOther;
}

// The reversed tree can be far larger than the call tree, so it grows only where it is drawn. Each
// of its frames lists the stacks that pass through it, and how far up each has been followed.
function reversedRoot() {
  const stacks = calls.filter((frame) => frame.own + frame.ownOther > 0).map((end) => ({ end, next: end }));
  const { size, count, other } = calls[0];
  return { ...newFrame(ALL, null), size, count, other, stacks };
}

function growReversed(frame) {
  for (const stack of frame.stacks) {
    if (!stack.next.parent) continue;
    const caller = childOf(frame, stack.next.symbol);
    addOwn(caller, stack.end);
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

function percent(size) {
  return `${((100 * size) / (whole.size || 1)).toFixed(1)}%`;
}
