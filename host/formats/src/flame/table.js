// The table of functions, each of which opens to its lines.

const MAX_ROWS = 500;

const changeOf = (key) => (row) => beforeAndAfter(row[key], row.other[key]).reduce((before, after) => after - before);
const COLUMNS = [
  ...(data.base ? [
    { title: "Self change", key: changeOf("own"), text: signed, isChange: true },
    { title: "Noise", key: (row) => noiseOf(beforeAndAfter(row.own, row.other.own)), text: (size) => `±${measure(size)}`, isChange: true },
    { title: "Total change", key: changeOf("total"), text: signed, isChange: true },
  ] : []),
  { title: "Self", key: (row) => row.own, text: (size) => `${measure(size)}\u2003${percent(size).padStart(6, "\u2007")}` },
  { title: "Total", key: (row) => row.total, text: (size) => `${measure(size)}\u2003${percent(size).padStart(6, "\u2007")}` },
  { title: "Function", key: (row) => row.symbol.name },
  { title: "File", key: (row) => row.symbol.file },
  { title: "Language", key: (row) => row.symbol.lang },
];

const sorting = { column: COLUMNS[0], sign: -1 };
const opened = new Set();
let functions;

function newCost() {
  return { own: 0, total: 0, onStack: 0 };
}

// A hidden frame's time is its caller's, and a function that is on a stack twice counts once.
function buildFunctions() {
  functions = new Map();
  for (const side of sides) {
    const [top, nodes] = [{ children: [], costs: [], total: 0 }, []];
    eachNode(side, ({ place, parent, symbol, line, size }) => {
      let node = nodes[parent] ?? top;
      if (!isHidden(symbol) && symbol.kind !== "subject") {
        const callee = { children: [], costs: costsOf(side, symbol, line), total: 0, parent: node };
        node.children.push(callee);
        node = callee;
      }
      nodes[place] = node;
      node.total += size;
      for (const cost of node.costs) cost.own += size;
    });
    addTotals(top);
  }
}

// The lines of two sides do not match once the file has been edited, so only those of the shown one are listed.
function costsOf(side, symbol, line) {
  if (!functions.has(symbol)) functions.set(symbol, { ...newCost(), symbol, other: newCost(), lines: new Map() });
  const row = functions.get(symbol);
  if (side !== state.side) return [row.other];
  if (line && !row.lines.has(line)) row.lines.set(line, { ...newCost(), line });
  return line ? [row, row.lines.get(line)] : [row];
}

// It does not recurse, as a stack can be deeper than a script's own.
function addTotals(top) {
  for (let node = top; node; ) {
    const callee = node.children.pop();
    if (callee) {
      for (const cost of callee.costs) cost.onStack++;
      node = callee;
      continue;
    }
    for (const cost of node.costs) if (--cost.onStack === 0) cost.total += node.total;
    if (node.parent) node.parent.total += node.total;
    node = node.parent;
  }
}

function tableRow(cells) {
  const row = element("tr", "");
  row.append(...cells);
  return row;
}

function cellOf(column, row) {
  const value = column.key(row);
  const cell = element("td", column.text ? column.text(value) : value);
  cell.className = !column.text ? "" : column.text === signed && value ? `number ${value > 0 ? "more" : "less"}` : "number";
  return cell;
}

function functionRows(row) {
  const { symbol, lines } = row;
  const cells = COLUMNS.map((column) => cellOf(column, row));
  if (lines.size) {
    const button = Object.assign(element("button", symbol.name), { title: "Show or hide its lines" });
    button.setAttribute("aria-expanded", opened.has(symbol));
    button.onclick = () => {
      if (!opened.delete(symbol)) opened.add(symbol);
      showTable();
    };
    cells.at(-3).replaceChildren(button);
  }
  const shown = opened.has(symbol) ? [...lines.values()].filter(({ total }) => total > 0) : [];
  const lineRow = (cost) => {
    const named = { ...cost, symbol: { name: `line ${cost.line}`, file: "", lang: "" } };
    const cells = COLUMNS.map((column) => (column.isChange ? element("td", "") : cellOf(column, named)));
    return Object.assign(tableRow(cells), { className: "line" });
  };
  return [tableRow(cells), ...shown.sort((a, b) => a.line - b.line).map(lineRow)];
}

function heading(column) {
  const [cell, button] = [element("th", ""), element("button", column.title)];
  button.onclick = () => {
    sorting.sign = column === sorting.column ? -sorting.sign : column.text ? -1 : 1;
    sorting.column = column;
    showTable();
  };
  if (column === sorting.column) cell.setAttribute("aria-sort", sorting.sign < 0 ? "descending" : "ascending");
  cell.className = column.text ? "number" : "";
  cell.append(button);
  return cell;
}

function showTable() {
  if (!state.table) return;
  const { column: { key }, sign } = sorting;
  const isListed = (row) => row.total + row.other.total > 0 && (!state.searching || row.symbol.matches);
  const all = [...functions.values()].filter(isListed);
  all.sort((a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b))) || b.total - a.total);
  byId("columns").replaceChildren(...COLUMNS.map(heading));
  byId("functions").replaceChildren(...all.slice(0, MAX_ROWS).flatMap(functionRows));
  const rest = (all.length - MAX_ROWS).toLocaleString("en");
  byId("rest").textContent = all.length > MAX_ROWS ? `and ${rest} more; search to narrow them` : "";
}
