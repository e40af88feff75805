// The curves, drawn by Plotly. It reads text as markup, so a user's name goes through `asText`.

/** @import {Curve, CurveKind, Curves, Model, Numbers, View} from "page/types.js" */
import { all, byId, element, setText, svg, watcher } from "page/dom.js";
import { rateText, report, say } from "page/report.js";
import { source } from "page/source.js";
import { chosenClass, modelNumber } from "page/state.js";

/** @typedef {(node: HTMLElement, ...settings: object[]) => unknown} PlotlyCall */
/** @type {{react: PlotlyCall, relayout: PlotlyCall}} */
const Plotly = Reflect.get(window, "Plotly");

// Six and five share no factor, so thirty lines all differ.
const COLOURS = ["#1e87cd", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const DASHES = ["solid", "7px,4px", "2px,3px", "9px,3px,2px,3px", "14px,4px"];
const GREY = "rgba(128, 136, 152, 0.6)";
const UNIT = [-0.03, 1.03];
const DIAGONAL = {
  x: [0, 1],
  y: [0, 1],
  mode: "lines",
  line: { color: GREY, width: 1, dash: "dot" },
  hoverinfo: "skip",
};

/** @typedef {{title: string, kind: CurveKind, x: string, y: string[]}} Chart */
/** @typedef {{curve: Curve, y: string, name: string, style: number, isCurrent: boolean}} Trace */

/** @type {Chart[]} */
const CHARTS = [
  { title: "overkillChart", kind: "pr", x: "overkill_rate", y: ["miss_rate"] },
  { title: "prChart", kind: "pr", x: "recall", y: ["precision"] },
  { title: "scoreChart", kind: "pr", x: "threshold", y: ["precision", "recall", "f_score"] },
  { title: "rocChart", kind: "roc", x: "false_positive_rate", y: ["recall"] },
  { title: "frocChart", kind: "pr", x: "false_positives_per_image", y: ["recall"] },
];
const nodes = new Map(CHARTS.map((chart) => [chart, element("div", { class: "chart" })]));
const [subjectChanged, stepChanged, modelChanged] = [watcher(), watcher(), watcher()];

/** @type {{chart: Chart, traces: Trace[], node: HTMLElement}[]} */
let drawn = [];

/** @param {View} view */
export async function drawCharts({ model, step }) {
  if (modelChanged(model)) drawReliability(model);
  byId("curves").hidden = !model.curves;
  if (!model.curves) return;
  const position = chosenClass(model) ?? model.curves.first;
  if (!stepChanged(step, position)) return;
  const curves = await source.curves(modelNumber(), step.score, position);
  if (subjectChanged(model, position)) await build(model, position, curves);
  // The dots are shapes, which Plotly moves without redrawing the curves.
  for (const { chart, traces, node } of drawn) {
    if (curves) Plotly.relayout(node, { shapes: dotsOf(chart, traces, curves[chart.kind].dot) });
  }
}

/**
 * @param {Model} model
 * @param {number | null} position
 * @param {Curves | null} own
 */
async function build(model, position, own) {
  const { title = "", note = "", rocTitle = "" } = model.curves ?? {};
  const name = model.labels[position ?? -1];
  setText(byId("curves-title"), position === null ? title : say("curvesOf", { name }));
  setText(byId("curves-note"), own ? note : say("noCurve"));
  const byModel = await Promise.all(
    report.models.map((other, number) => {
      if (other === model) return own;
      const same = position === null ? null : other.labels.indexOf(name);
      return same === -1 || !other.curves ? null : source.curves(number, null, same);
    }),
  );
  const charts = CHARTS.filter(({ kind, x }) => own && x in own[kind].points);
  drawn = charts.map((chart) => {
    return { chart, traces: tracesOf(chart, byModel), node: nodes.get(chart) ?? element("div") };
  });
  const auc = rateText(own?.roc.auc ?? null);
  const figures = drawn.map(({ chart, traces, node }) => {
    const caption = element("figcaption", {}, say(chart.title, { title: rocTitle, auc }));
    const key = traces.length > 1 && element("div", { class: "key" }, traces.map(keyOf));
    return element("figure", {}, caption, node, key);
  });
  byId("charts").replaceChildren(...figures);
  const scores = model.stops.filter((score) => score !== null);
  for (const { chart, traces, node } of drawn) drawChart(node, chart, traces, scores);
}

/**
 * A line for each rate of this model, or for the one rate of each model.
 * @param {Chart} chart
 * @param {(Curves | null)[]} byModel
 * @returns {Trace[]}
 */
function tracesOf({ kind, y: rates }, byModel) {
  return byModel.flatMap((curves, number) => {
    const isCurrent = number === modelNumber();
    if (!curves) return [];
    const shared = { curve: curves[kind], isCurrent };
    if (rates.length === 1) {
      return [{ ...shared, y: rates[0], name: report.models[number].name, style: number }];
    }
    return isCurrent
      ? rates.map((y, style) => ({ ...shared, y, name: report.titles[y], style }))
      : [];
  });
}

/** @param {number} style */
const lineOf = (style) => ({
  color: COLOURS[style % COLOURS.length],
  dash: DASHES[style % DASHES.length],
});

/** @param {Trace} trace */
function keyOf({ name, style }) {
  const { color, dash } = lineOf(style);
  const dashes = dash === "solid" ? null : dash;
  const line = svg("path", { d: "M0 4H30", stroke: color, "stroke-dasharray": dashes });
  return element("span", {}, svg("svg", { width: 30, height: 8 }, line), name);
}

/**
 * @param {HTMLElement} node
 * @param {Chart} chart
 * @param {Trace[]} traces
 * @param {number[]} scores The slider's.
 */
function drawChart(node, { kind, x, y: rates }, traces, scores) {
  const isByScore = x === "threshold";
  const lines = traces.map(({ curve: { points }, y, style, isCurrent }) => {
    // Below the lowest score, the rates stay as they are.
    const goesOn = isByScore && scores[0] < Number(points[x].at(-1));
    const longer = (/** @type {Numbers} */ values, last = values.at(-1)) =>
      goesOn ? [...values, last ?? null] : values;
    const hover = [`${report.titles.threshold} %{customdata}`, `${report.titles[y]} %{y:.3f}`];
    if (!isByScore) hover.push(`${report.titles[x]} %{x:.3f}`);
    return {
      x: longer(points[x], scores[0]),
      y: longer(points[y]),
      customdata: longer(points.threshold, scores[0]),
      mode: points[y].length < 3 ? "lines+markers" : "lines",
      line: { ...lineOf(style), width: isCurrent ? 2.2 : 1.3, shape: isByScore ? "hv" : "linear" },
      hovertemplate: `${hover.join("<br>")}<extra></extra>`,
    };
  });
  const isRate = ["recall", "false_positive_rate"].includes(x);
  const values = [...lines.flatMap((line) => line.x.map(Number)), ...(isByScore ? scores : [])];
  const yTitle = report.titles[rates.length > 1 ? "rate" : rates[0]];
  const layout = layoutOf(report.titles[x], yTitle, isRate ? UNIT : rangeOf(values));
  plot(node, kind === "roc" ? [DIAGONAL, ...lines] : lines, layout);
}

/** @param {number[]} values */
function rangeOf(values) {
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const margin = 0.03 * (high - low || 1);
  return [low - margin, high + margin];
}

/**
 * @param {string} x
 * @param {string} y
 * @param {number[]} range
 */
function layoutOf(x, y, range) {
  const axis = (/** @type {string} */ text, /** @type {number[]} */ ends) => ({
    title: { text, standoff: 6 },
    range: [...ends],
    fixedrange: true,
    zeroline: false,
    gridcolor: "rgba(128, 136, 152, 0.2)",
  });
  return {
    xaxis: axis(x, range),
    yaxis: axis(y, UNIT),
    font: { family: getComputedStyle(document.body).fontFamily, size: 11 },
    margin: { l: 42, r: 8, t: 6, b: 40 },
    paper_bgcolor: "rgba(0, 0, 0, 0)",
    plot_bgcolor: "rgba(0, 0, 0, 0)",
    showlegend: false,
    dragmode: false,
  };
}

/**
 * @param {HTMLElement} node
 * @param {object[]} lines
 * @param {object} layout
 */
const plot = (node, lines, layout) =>
  Plotly.react(node, lines, layout, { displayModeBar: false, responsive: true });

/**
 * @param {Chart} chart
 * @param {Trace[]} traces
 * @param {Curve["dot"]} dot
 */
function dotsOf({ x }, traces, dot) {
  const marked = traces.filter(
    ({ isCurrent, y }) => isCurrent && dot[x] !== null && dot[y] !== null,
  );
  return marked.map(({ y, style }) => ({
    type: "circle",
    ...{ xsizemode: "pixel", xanchor: dot[x], x0: -5.5, x1: 5.5 },
    ...{ ysizemode: "pixel", yanchor: dot[y], y0: -5.5, y1: 5.5 },
    fillcolor: lineOf(style).color,
    line: { color: "white", width: 1.5 },
  }));
}

/** @param {Model} model */
function drawReliability({ reliability }) {
  const [node] = all("[data-model]:not([hidden]) .reliability");
  if (!node || !reliability) return;
  const { mean_score: x, hit_rate: y, count, title } = reliability;
  const largest = Math.max(...count);
  const { mean_score, predictions } = report.titles;
  const yTitle = asText(title);
  const hover = [`${predictions} %{customdata:,}`, `${mean_score} %{x:.3f}`, `${yTitle} %{y:.3f}`];
  const bins = {
    x,
    y,
    customdata: count,
    mode: "lines+markers",
    line: { color: COLOURS[0] },
    marker: { size: count.map((each) => 5 + 9 * Math.sqrt(each / largest)), opacity: 1 },
    hovertemplate: `${hover.join("<br>")}<extra></extra>`,
  };
  plot(node, [DIAGONAL, bins], layoutOf(mean_score, yTitle, UNIT));
}

/** @param {string} text */
const asText = (text) => text.replace(/[&<>%$]/g, (sign) => `&#${sign.charCodeAt(0)};`);

// Printing lays the page out anew, and sends no resize event.
matchMedia("print").addEventListener("change", () => {
  for (const node of all(".js-plotly-plot")) {
    if (node.clientWidth) Plotly.relayout(node, { autosize: true });
  }
});
