// The class table: it sorts, filters, and chooses whose curves are shown.

const valuesOf = (key) => currentStop().classes[key] ?? state.model.classFigures[key];
const textOf = (column, value) => (column.isCount ? countText : rateText)(value);

function buildClassTable() {
  const headings = [{ key: "name", title: "Class" }, ...state.model.classColumns].map((column) => {
    const button = element("button", { onclick: () => sortClasses(column.key) }, column.title);
    return element("th", { scope: "col", "data-key": column.key, title: column.hint ?? null }, button);
  });
  const head = element("thead", {}, element("tr", {}, headings));
  byId("classes").replaceChildren(head, element("tbody"), element("tfoot"));
  updateClassTable();
}

function sortClasses(key) {
  state.descending = state.sortBy === key ? !state.descending : key !== "name";
  state.sortBy = key;
  updateClassTable();
}

/** Undefined values come last in either direction. */
function classOrder() {
  const { labels } = state.model;
  const wanted = state.filter.trim().toLowerCase();
  const positions = [...labels.keys()].filter((at) => labels[at].toLowerCase().includes(wanted));
  const sign = state.descending ? -1 : 1;
  if (state.sortBy === "name") {
    const { compare } = new Intl.Collator(undefined, { numeric: true });
    return positions.sort((a, b) => sign * compare(labels[a], labels[b]));
  }
  const values = valuesOf(state.sortBy);
  if (!values) return positions;
  return positions.sort(
    (a, b) => (values[a] === null) - (values[b] === null) || sign * (values[a] - values[b]),
  );
}

function updateClassTable() {
  const table = byId("classes");
  const order = classOrder();
  const listed = order.slice(0, state.classRows);
  const body = table.tBodies[0];
  if (String(listed) !== body.dataset.listed) {
    body.dataset.listed = listed;
    body.replaceChildren(...listed.map(classRow));
  }
  listed.forEach((position, at) => fillClassRow(body.rows[at], position));
  table.tFoot.replaceChildren(...currentStop().averages.map(averageRow));
  for (const heading of table.tHead.rows[0].cells) {
    const direction = state.descending ? "descending" : "ascending";
    heading.setAttribute("aria-sort", heading.dataset.key === state.sortBy ? direction : "none");
  }
  const total = countText(state.model.labels.length);
  byId("class-count").textContent = `${countText(listed.length)} of ${total} classes.`;
  byId("all-classes").hidden = listed.length === order.length;
}

function classRow(position) {
  const choose = () => chooseClass(position === state.chosenClass ? null : position);
  const name = element("button", { onclick: choose }, state.model.labels[position]);
  const cells = state.model.classColumns.map(() => element("td"));
  return element("tr", {}, element("th", { scope: "row" }, name), cells);
}

function fillClassRow(row, position) {
  row.classList.toggle("chosen", position === state.chosenClass);
  row.cells[0].firstChild.setAttribute("aria-pressed", position === state.chosenClass);
  state.model.classColumns.forEach((column, at) => {
    const text = textOf(column, valuesOf(column.key)[position]);
    setText(row.cells[at + 1], text);
  });
}

function averageRow(atStop, position) {
  const average = { ...atStop, ...state.model.averageFigures[position] };
  const cells = state.model.classColumns.map((column) =>
    element("td", {}, column.key in average ? textOf(column, average[column.key]) : ""),
  );
  return element("tr", {}, element("th", { scope: "row" }, average.name), cells);
}
