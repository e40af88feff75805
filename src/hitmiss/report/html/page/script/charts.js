// The curves, drawn by Plotly. It reads text as markup, so no user's name is ever given to it.

const COLOURS = ["#1e87cd", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const DASHES = [["solid", "solid"], ["dash", "dashed"], ["dot", "dotted"]];
const GREY = "rgba(128, 136, 152, 0.6)";
const UNIT = [-0.03, 1.03];
const DIAGONAL = { x: [0, 1], y: [0, 1], mode: "lines", line: { color: GREY, width: 1, dash: "dot" }, hoverinfo: "skip" };

const CHARTS = [
  { title: "Precision against recall", curve: "pr", x: "recall", y: ["precision"] },
  { title: "Against the score", curve: "pr", x: "threshold", y: ["precision", "recall", "f_score"] },
  { title: "ROC", curve: "roc", x: "false_positive_rate", y: ["recall"] },
  { title: "FROC", curve: "pr", x: "false_positives_per_image", y: ["recall"] },
].map((chart) => ({ ...chart, node: element("div", { class: "chart" }) }));

let drawn = [];

/** A model with no curve of its own shows its most confused class. */
function classOfCurves() {
  const { model, chosenClass } = state;
  if (chosenClass !== null || model.curves.default) return chosenClass;
  return model.mostConfused.find((at) => at in model.curves) ?? null;
}

function curvesOf(model, position) {
  if (position === null) return model.curves.default;
  return model.curves[model.labels.indexOf(state.model.labels[position])];
}

function buildCharts() {
  const { model } = state;
  const position = classOfCurves();
  const curves = curvesOf(model, position);
  byId("curves").hidden = !Object.keys(model.curves).length;
  byId("curves-title").textContent = `Curves of ${position === null ? model.defaultCurveName : `“${model.labels[position]}”`}`;
  byId("curves-note").textContent = curves ? model.curveNote : "This report holds no curve for this class.";
  byId("no-class").hidden = state.chosenClass === null || !model.curves.default;
  const charts = curves ? CHARTS.filter((chart) => chart.x in curves[chart.curve]) : [];
  drawn = charts.map((chart) => ({ chart, lines: linesOf(chart, position), node: chart.node }));
  byId("charts").replaceChildren(...drawn.map(figureOf));
  drawn.forEach(drawChart);
}

/** A line for each rate of this model, or for the one rate of each model. */
function linesOf(chart, position) {
  const line = (model, y, name, at) => {
    const curve = curvesOf(model, position)?.[chart.curve];
    const [colour, dashes] = [COLOURS[at % COLOURS.length], DASHES[at % DASHES.length]];
    return { curve, y, name, colour, dashes, current: model === state.model };
  };
  const lines = chart.y.length > 1
    ? chart.y.map((y, at) => line(state.model, y, report.titles[y], at))
    : report.models.map((model, at) => line(model, chart.y[0], model.name, at));
  return lines.filter(({ curve }) => curve);
}

function figureOf({ chart, lines, node }) {
  const key = lines.map(({ name, colour, dashes }) =>
    element("span", {}, element("i", { style: `color: ${colour}; border-top-style: ${dashes[1]}` }), name),
  );
  const { auc } = lines.find(({ current }) => current).curve;
  const title = auc === undefined ? chart.title : `${state.model.rocTitle}, AUC ${rateText(auc)}`;
  const legend = lines.length > 1 ? element("div", { class: "key" }, key) : [];
  return element("figure", {}, element("figcaption", {}, title), node, legend);
}

function drawChart(figure) {
  const { chart, lines, node } = figure;
  const traces = lines.map(({ curve, y, colour, dashes, current }) => ({
    x: curve[chart.x],
    y: curve[y],
    customdata: curve.threshold,
    mode: curve[y].length < 3 ? "lines+markers" : "lines",
    line: { color: colour, dash: dashes[0], width: current ? 2.2 : 1.3, shape: chart.x === "threshold" ? "hv" : "linear" },
    hovertemplate: `score ≥ %{customdata}<br>${report.titles[chart.x]} %{x:.3f}<br>${report.titles[y]} %{y:.3f}<extra></extra>`,
  }));
  if (chart.x === "threshold") traces.forEach(extendToLowestStop);
  const yTitle = chart.y.length > 1 ? "Rate" : report.titles[chart.y[0]];
  const layout = { ...layoutOf(report.titles[chart.x], yTitle, rangeOf(chart, traces)), shapes: dotsOf(figure) };
  plot(node, chart.curve === "roc" ? [DIAGONAL, ...traces] : traces, layout);
}

/** Below the lowest score, the rates stay as they are. */
function extendToLowestStop(trace) {
  const lowest = state.model.stops.find(({ score }) => score !== null)?.score;
  if (!(lowest < trace.x.at(-1))) return;
  trace.x = trace.customdata = [...trace.x, lowest];
  trace.y = [...trace.y, trace.y.at(-1)];
}

function rangeOf(chart, traces) {
  const scores = chart.x === "threshold" ? state.model.stops.flatMap(({ score }) => score ?? []) : [];
  const values = [...traces.flatMap(({ x }) => x), ...scores];
  if (!values.length || ["recall", "false_positive_rate"].includes(chart.x)) return [...UNIT];
  const [low, high] = [Math.min(0, ...values), Math.max(...values)];
  const margin = 0.03 * (high - low || 1);
  return [low - margin, high + margin];
}

function layoutOf(x, y, range) {
  const axis = (text, range) => ({
    title: { text, standoff: 6 },
    range,
    fixedrange: true,
    zeroline: false,
    gridcolor: "rgba(128, 136, 152, 0.2)",
  });
  return {
    xaxis: axis(x, range),
    yaxis: axis(y, [...UNIT]),
    font: { family: getComputedStyle(document.body).fontFamily, size: 11 },
    margin: { l: 42, r: 8, t: 6, b: 40 },
    paper_bgcolor: "rgba(0, 0, 0, 0)",
    plot_bgcolor: "rgba(0, 0, 0, 0)",
    showlegend: false,
    dragmode: false,
  };
}

function plot(node, traces, layout) {
  Plotly.react(node, traces, layout, { displayModeBar: false, responsive: true });
}

/** The dots are shapes, which Plotly moves without redrawing the curves. */
function dotsOf({ chart, lines }) {
  return lines.filter(({ current }) => current).flatMap(({ curve, y, colour }) => {
    const at = curve.atStop[state.stop];
    if (at < 0 || curve[chart.x][at] === null || curve[y][at] === null) return [];
    const x = (chart.x === "threshold" ? currentStop().score : null) ?? curve[chart.x][at];
    return {
      type: "circle",
      xsizemode: "pixel",
      ysizemode: "pixel",
      xanchor: x,
      yanchor: curve[y][at],
      x0: -5.5, x1: 5.5, y0: -5.5, y1: 5.5,
      fillcolor: colour,
      line: { color: "white", width: 1.5 },
    };
  });
}

function updateCharts() {
  for (const figure of drawn) Plotly.relayout(figure.node, { shapes: dotsOf(figure) });
}

function drawReliability() {
  const node = document.querySelector("[data-model]:not([hidden]) .reliability");
  if (!node) return;
  const { mean_score: x, hit_rate: y, count } = state.model.reliability;
  const largest = Math.max(...count);
  const bins = {
    x,
    y,
    customdata: count,
    mode: "lines+markers",
    line: { color: COLOURS[0] },
    marker: { size: count.map((each) => 5 + 9 * Math.sqrt(each / largest)), opacity: 1 },
    hovertemplate: "%{customdata:,} predictions<br>mean score %{x:.3f}<br>right %{y:.3f}<extra></extra>",
  };
  plot(node, [DIAGONAL, bins], layoutOf("Mean score", "Share that is right", [...UNIT]));
}

/** Printing lays the page out anew, and sends no resize event. */
function refitCharts() {
  for (const node of document.querySelectorAll(".js-plotly-plot")) {
    if (node.layout && node.clientWidth) Plotly.relayout(node, { autosize: true });
  }
}
