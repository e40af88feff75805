// The confusion matrix. A cell's `row` is its truth and its `column` its prediction, whichever
// way it is shown. With several labels per sample, they are the label and the outcome.

const LIMITS = [10, 20, 40, 100];
const LARGEST_MISTAKES = 8;

let shown = { rows: [], columns: [], cells: [] };

const cellsAt = (stop) => (stop.rowsOfCells ??= rowsOf(stop.cells));

function isRight(row, column) {
  return state.model.multilabel ? column === 0 || column === 3 : row === column;
}

/** The most confused classes, and before them the chosen one and those it is mixed up with. */
function classesToShow() {
  const { model, chosenClass } = state;
  const cells = model.multilabel ? [] : cellsAt(model.stops[model.start]);
  const partners = cells
    .filter(({ row, column }) => row === chosenClass || column === chosenClass)
    .sort((a, b) => b.count - a.count)
    .flatMap(({ row, column }) => [row, column]);
  const ranked = new Set([chosenClass ?? -1, ...partners, ...model.mostConfused]);
  const classes = [...ranked].filter((at) => at >= 0 && at < model.labels.length);
  return classes.slice(0, state.limit).sort((a, b) => a - b);
}

function axisOf(names, classes) {
  const total = state.model.labels.length;
  const axis = classes.map((at) => ({ name: names[at], members: [at] }));
  if (classes.length < total && !state.model.multilabel) {
    const included = new Set(classes);
    const members = [...Array(total).keys()].filter((at) => !included.has(at));
    const name = `(${countText(members.length)} ${members.length > 1 ? "others" : "other"})`;
    axis.push({ name, members, extra: true });
  }
  if (names.length > total) axis.push({ name: names[total], members: [total], extra: true });
  return axis;
}

function buildMatrix() {
  const { model } = state;
  const classes = classesToShow();
  const rows = axisOf(model.rowNames, classes);
  const columns = model.multilabel
    ? model.columnNames.map((name, at) => ({ name, members: [at] }))
    : axisOf(model.columnNames, classes);
  const cells = rows.map((row, at) =>
    columns.map((column, across) => (row.extra && at === across ? null : makeCell(row, column))),
  );
  shown = { rows, columns, cells };
  layOutMatrix();
  markChosenCell();
  const total = model.labels.length;
  byId("left-out").textContent =
    classes.length < total
      ? `Showing ${classes.length} of ${countText(total)} classes: ` +
        `${state.chosenClass === null ? "" : "the chosen one and "}the most confused.`
      : "";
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
  const cell = { rows: row.members, columns: column.members, names: [row.name, column.name] };
  const node = element("td", { tabindex: -1, onclick: () => chooseCell(cell) });
  const right = !row.extra && !column.extra && isRight(cell.rows[0], cell.columns[0]);
  const merged = cell.rows.length > 1 || cell.columns.length > 1;
  if (!merged) Object.assign(node.dataset, { row: cell.rows[0], column: cell.columns[0] });
  return { ...cell, right, merged, node };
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
  const counts = shownCounts();
  const totalOf = state.normalize ? totalsFor(counts) : () => 1;
  const values = counts.map((line, y) => line.map((count, x) => count / totalOf(y, x)));
  const cells = shown.cells.flatMap((line, y) => line.map((cell, x) => [cell, values[y][x]]));
  const largest = (right) =>
    cells.reduce((most, [cell, value]) => (cell?.right === right && !cell.merged && value > most ? value : most), 0);
  // Mistakes have a scale of their own, or a good model's would all look alike.
  const [darkestRight, darkestWrong] = [largest(true), Math.max(largest(false), largest(true) / 5)];
  for (const [cell, value] of cells) {
    if (cell) paintCell(cell, value, cell.right ? darkestRight : darkestWrong);
  }
  listMistakes();
}

function shownCounts() {
  const [rowOf, columnOf] = [shown.rows, shown.columns].map(
    (axis) => new Map(axis.flatMap((line, at) => line.members.map((member) => [member, at]))),
  );
  const counts = shown.rows.map(() => shown.columns.map(() => 0));
  for (const { row, column, count } of cellsAt(currentStop())) {
    if (rowOf.has(row)) counts[rowOf.get(row)][columnOf.get(column)] += count;
  }
  return counts;
}

/** What a cell is a share of. A label's own 2×2 matrix lies in its row as TP, FN, FP, TN. */
function totalsFor(counts) {
  const sum = (values) => values.reduce((a, b) => a + b, 0);
  const rowTotals = counts.map(sum);
  if (state.model.multilabel) {
    const partner = { truth: [1, 0, 3, 2], predicted: [2, 3, 0, 1] }[state.normalize];
    return (y, x) => (partner ? counts[y][x] + counts[y][partner[x]] : rowTotals[y]);
  }
  const columnTotals = shown.columns.map((_, x) => sum(counts.map((line) => line[x])));
  const total = sum(rowTotals);
  const totals = { truth: (y) => rowTotals[y], predicted: (_, x) => columnTotals[x], all: () => total };
  return totals[state.normalize];
}

function paintCell(cell, value, darkest) {
  // The root keeps small counts visible, and the ceiling keeps the text readable.
  const shade = value ? Math.round(4 + 31 * Math.sqrt(Math.min(1, value / darkest))) / 50 : 0;
  if (!Object.is(value, cell.value)) {
    const text = state.normalize ? shareText(value) : countText(value);
    setText(cell.node, value === 0 ? "" : text);
    cell.node.title = `${cellTitle(cell.names)}: ${text}`;
  }
  if (shade !== cell.shade) {
    cell.node.style.backgroundColor = shade ? `rgb(var(--${cell.right ? "right" : "wrong"}) / ${shade})` : "";
  }
  cell.value = value;
  cell.shade = shade;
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
  return { rows: [row], columns: [column], names };
}

function largestMistakes() {
  const stop = currentStop();
  return (stop.mistakes ??= cellsAt(stop)
    .filter(({ row, column }) => !isRight(row, column))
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
