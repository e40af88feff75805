// The confusion matrix. A cell's `row` is its truth and its `column` its prediction, whichever
// way it is shown. With several labels per sample, they are the label and the outcome.
// Python has folded and shaded it: this script only looks cells up.

const LARGEST_MISTAKES = 8;

let shown = { rows: [], columns: [], cells: [] };

const unpacked = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

/** A stop's cells, and then those of each fold's others. `index` finds a cell's paint. */
function paintedCells(stop) {
  if (stop.painted) return stop.painted;
  const right = unpacked(stop.paint.right);
  const cells = [...rowsOf(stop.cells), ...rowsOf(stop.folded)];
  cells.forEach((cell, index) => Object.assign(cell, { index, right: right[index] === 1 }));
  return (stop.painted = new Map(cells.map((cell) => [`${cell.row} ${cell.column}`, cell])));
}

const cellsAt = (stop) => [...paintedCells(stop).values()].slice(0, stop.cells.count.length);
const cellAt = (stop, { row, column }) => paintedCells(stop).get(`${row} ${column}`);

/** Whether a row or a column counts a class: its own, or one that its fold leaves out. */
function lineHolds(line) {
  const { folds, labels } = state.model;
  const fold = folds.find(({ others }) => others?.line === line);
  const named = new Set(fold?.classes);
  return (position) => (fold ? position < labels.length && !named.has(position) : position === line);
}

/** The most confused classes, or else the chosen one and those it is mixed up with. */
function foldToShow() {
  const { model, chosenClass, limit } = state;
  const fold = model.folds.find((each) => each.limit === limit);
  const classes = model.closeUps[chosenClass] ?? [];
  if (classes.every((position) => fold.classes.includes(position))) return fold;
  const note = `Showing ${classes.length} of ${countText(model.labels.length)} classes: ` +
    "the chosen one and those it is most mixed up with. The other classes' cells are left out.";
  return { classes, note };
}

function axisOf(names, { classes, others }) {
  const total = state.model.labels.length;
  const axis = classes.map((line) => ({ name: names[line], line }));
  if (others) axis.push({ ...others, extra: true });
  if (names.length > total) axis.push({ name: names[total], line: total, extra: true });
  return axis;
}

function buildMatrix() {
  const { model } = state;
  const fold = foldToShow();
  const rows = axisOf(model.rowNames, fold);
  const columns = model.multilabel
    ? model.columnNames.map((name, line) => ({ name, line }))
    : axisOf(model.columnNames, fold);
  const cells = rows.map((row, y) =>
    columns.map((column, x) => (row.extra && y === x ? null : makeCell(row, column))),
  );
  shown = { rows, columns, cells };
  layOutMatrix();
  markChosenCell();
  byId("left-out").textContent = fold.note;
  updateMatrix();
  widenForMatrix();
}

/** The examples give up room before the last column, which holds the misses, is cut off. */
function widenForMatrix() {
  const { scrollWidth, clientWidth, parentElement: card } = byId("matrix").parentElement;
  if (scrollWidth <= clientWidth) return;
  byId("explorer").style.setProperty("--needed", `${card.offsetWidth + scrollWidth - clientWidth + 2}px`);
}

function makeCell(row, column) {
  const cell = { row: row.line, column: column.line, names: [row.name, column.name] };
  const node = element("td", { tabindex: -1, onclick: () => chooseCell(cell) });
  Object.assign(node.dataset, { row: cell.row, column: cell.column });
  return { ...cell, node };
}

function layOutMatrix() {
  const flipped = state.rows === "predicted" && !state.model.multilabel;
  const inView = (pair) => (flipped ? [...pair].reverse() : pair);
  const [down, across] = inView([shown.rows, shown.columns]);
  const [downTitle, acrossTitle] = inView(state.model.axes);
  const heading = (scope) => (line) =>
    element(
      "th",
      { scope, class: line.extra ? "extra" : null, title: line.name },
      element("span", {}, shortened(line.name)),
    );
  const body = down.map((line, y) => {
    const cells = across.map((_, x) => (flipped ? shown.cells[x][y] : shown.cells[y][x]));
    const boxes = cells.map((cell) => cell?.node ?? element("td", { class: "blank" }));
    return element("tr", {}, heading("row")(line), boxes);
  });
  const title = element("th", { class: "axis", colspan: across.length || 1 }, `${acrossTitle} →`);
  const corner = element("td", { class: "axis" }, `${downTitle} ↓`);
  const head = [[element("td"), title], [corner, ...across.map(heading("col"))]];
  byId("matrix").replaceChildren(
    element("thead", {}, head.map((cells) => element("tr", {}, cells))),
    element("tbody", {}, body),
  );
  sizeMatrix(down.length, across.length);
}

/** Long names often differ only at the end, so the middle goes. */
function shortened(name) {
  const letters = [...name];
  return letters.length > 22 ? [...letters.slice(0, 12), "…", ...letters.slice(-9)].join("") : name;
}

function sizeMatrix(rows, columns) {
  const large = columns > 25;
  byId("explorer").classList.toggle("wide", large);
  byId("explorer").style.removeProperty("--needed");
  const table = byId("matrix");
  const room = table.parentElement.clientWidth;
  const side = Math.max(19, Math.min(96, (room - 110) / columns - 2));
  table.style.setProperty("--cell", `${side}px`);
  table.style.setProperty("--row", `${Math.round(Math.max(19, Math.min(side * 0.85, 420 / rows)))}px`);
  table.style.setProperty("--digits", `${Math.max(11, Math.min(15, side * 0.36))}px`);
  table.style.setProperty("--print-zoom", Math.min(1, 620 / (columns * (side + 2) + 110)));
  table.classList.toggle("large", large);
  // Column names stand upright only where they do not fit side by side.
  table.classList.remove("upright");
  table.classList.toggle("upright", table.offsetWidth > room);
}

function updateMatrix() {
  const stop = currentStop();
  const { shade, share } = stop.paint[state.normalize || "counts"];
  const [shades, shares] = [unpacked(shade), share === null ? null : unpacked(share)];
  for (const cell of shown.cells.flat().filter(Boolean)) {
    const filled = cellAt(stop, cell);
    if (!filled) paintCell(cell, "", "");
    else {
      const text = shares ? report.shareTexts[shares[filled.index]] : countText(filled.count);
      // The ceiling keeps the text readable.
      paintCell(cell, text, `rgb(var(--${filled.right ? "right" : "wrong"}) / ${(4 + shades[filled.index]) / 50})`);
    }
  }
  listMistakes();
}

function paintCell(cell, text, colour) {
  if (text !== cell.text) {
    setText(cell.node, text);
    cell.node.title = `${cellTitle(cell.names)}: ${text || 0}`;
  }
  if (colour !== cell.colour) cell.node.style.backgroundColor = colour;
  Object.assign(cell, { text, colour });
}

function cellTitle([row, column]) {
  return state.model.multilabel ? `${row}: ${column}` : `${row} → ${column}`;
}

/** One cell takes the Tab key, and the arrow keys reach the others. */
function markChosenCell() {
  const cells = shown.cells.flat().filter(Boolean);
  const chosen = cells.find((cell) => cell.names.every((name, at) => name === state.cell?.names[at]));
  for (const node of byId("matrix").querySelectorAll("[tabindex='0'], [aria-selected]")) {
    node.tabIndex = -1;
    node.removeAttribute("aria-selected");
  }
  chosen?.node.setAttribute("aria-selected", "true");
  (chosen ?? cells[0])?.node.setAttribute("tabindex", 0);
}

function singleCell(row, column) {
  const names = [state.model.rowNames[row], state.model.columnNames[column]];
  return { row, column, names };
}

function largestMistakes() {
  const stop = currentStop();
  return (stop.mistakes ??= cellsAt(stop)
    .filter(({ right }) => !right)
    .sort((a, b) => b.count - a.count));
}

/** Where the matrix leaves classes out, this reaches their cells. */
function listMistakes() {
  const { labels, multilabel } = state.model;
  const mistakes = labels.length > state.limit ? largestMistakes() : [];
  const mixUps = mistakes.filter((cell) => multilabel || Math.max(cell.row, cell.column) < labels.length);
  const buttons = mixUps.slice(0, LARGEST_MISTAKES).map(({ row, column, count }) => {
    const cell = singleCell(row, column);
    const label = [`${cellTitle(cell.names)}: `, element("b", {}, countText(count))];
    return element("button", { onclick: () => chooseCell(cell) }, label);
  });
  const lead = buttons.length ? [element("span", { class: "muted" }, "Largest mix-ups:")] : [];
  byId("mistakes").replaceChildren(...lead, ...buttons);
}

function moveInMatrix(event) {
  const steps = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
  const [down, across] = steps[event.key] ?? [];
  const chooses = event.key === "Enter" || event.key === " ";
  if (chooses || down !== undefined) event.preventDefault();
  if (chooses) event.target.click();
  if (down === undefined) return;
  const from = event.target;
  const at = (distance) =>
    byId("matrix").rows[from.parentElement.rowIndex + down * distance]
      ?.cells[from.cellIndex + across * distance]?.closest("[tabindex]");
  const next = at(1) ?? at(2);
  if (!next) return;
  [from.tabIndex, next.tabIndex] = [-1, 0];
  next.focus();
}
