// What Python worked out, and what the reader has chosen. The page matches no boxes and
// computes no metric: every stop of the slider carries its own counts and rates.

const report = JSON.parse(document.getElementById("data").textContent);

const state = {
  model: null,
  stop: 0,
  rows: report.rows,
  normalize: report.normalize,
  limit: 20,
  cell: null,
  chosenClass: null,
  sortBy: null,
  descending: false,
  filter: "",
  classRows: 100,
};

const currentStop = () => state.model.stops[state.stop];
const byId = (id) => document.getElementById(id);

/** Children that are strings become text, so no name is ever read as markup. */
function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value !== null) node.setAttribute(name, value);
  }
  node.append(...children.flat());
  return node;
}

/** Changing a text node costs the browser less than replacing it. */
function setText(node, text) {
  if (!node.firstChild) node.textContent = text;
  else if (node.firstChild.data !== text) node.firstChild.data = text;
}

/** From an object of columns to a list of objects. */
function rowsOf(columns) {
  const names = Object.keys(columns);
  const row = (_, at) => Object.fromEntries(names.map((name) => [name, columns[name][at]]));
  return (columns[names[0]] ?? []).map(row);
}

const wholeNumber = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const fraction = new Intl.NumberFormat("en", { maximumSignificantDigits: 5, useGrouping: false });

function countText(value) {
  if (value === null) return "-";
  return (Number.isInteger(value) || value >= 1e4 ? wholeNumber : fraction).format(value);
}

const rateText = (value) => (value === null ? "-" : value.toFixed(3));
