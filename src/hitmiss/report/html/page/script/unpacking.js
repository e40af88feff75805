// From what is sent to what is drawn, for both sources.

/** @import * as types from "page/types.js" */
import { rateText, report, say } from "page/report.js";

const NO_OUTLINE = -1;

/**
 * @param {types.SentCard} card
 * @param {types.Shared} shared
 * @returns {types.Card}
 */
export function cardOf(card, { frames, outlines }) {
  const [frame, window, shapes, layers, fields, reason, record = null] = card;
  return {
    frame: frame === null ? null : frames[frame],
    window,
    shapes: shapes.map(([role, label, score, box, outline]) => {
      return { role, label, score, box, outline: outlines[outline] ?? null };
    }),
    layers,
    fields,
    reason,
    record,
    isRough: shapes.some((shape) => isLeftOut(shape[4], outlines)),
    counts: [],
  };
}

/**
 * @param {types.SentObjects | null} sent
 * @param {types.Shared["outlines"]} outlines
 * @param {{model: number, image: number, isKept: (row: number) => boolean}} wanted
 * @returns {types.Surroundings}
 */
export function surroundingsOf(sent, outlines, { model, image, isKept }) {
  if (!sent?.images[image]) return { objects: [], total: 0, isRough: false };
  const [start, end, total] = sent.images[image];
  const rows = Array.from({ length: end - start }, (_, offset) => start + offset);
  const objects = rows.map((row) => {
    const isTruth = sent.isTruth[row];
    return {
      ...outcomeOf(sent, row, isKept(row)),
      role: isTruth ? "truth" : "predicted",
      label: report.models[model].rows[sent.label[row]].short,
      score: isTruth ? "" : rateText(sent.score[row]),
      box: /** @type {types.Box} */ (sent.box.slice(4 * row, 4 * row + 4)),
      outline: outlines[sent.outline[row]] ?? null,
    };
  });
  return { objects, total, isRough: rows.some((row) => isLeftOut(sent.outline[row], outlines)) };
}

/**
 * @param {types.SentObjects} sent
 * @param {number} row
 * @param {boolean} isKept For a truth, whether the prediction that finds it is.
 * @returns {Pick<types.Neighbour, "state" | "reason">}
 */
function outcomeOf({ isTruth, isIgnored, isWrong, reason: reasons }, row, isKept) {
  const reason = reasons[row];
  if (isTruth[row]) {
    if (isIgnored[row]) return { state: "ignored", reason: say("ignored") };
    if (isKept) return { state: "right", reason: say("found") };
    return { state: "wrong", reason: say("notFound", { reason }) };
  }
  if (!isKept) return { state: "dropped", reason: say("dropped") };
  if (isIgnored[row]) return { state: "ignored", reason };
  return { state: isWrong[row] ? "wrong" : "right", reason };
}

/**
 * @param {Record<types.CurveKind, types.SentCurve> | null | undefined} sent
 * @param {number} stop
 * @returns {types.Curves | null}
 */
export function curvesOf(sent, stop) {
  const withDot = (/** @type {types.SentCurve} */ { points, dots, auc }) => {
    const dot = Object.entries(dots).map(([key, values]) => [key, values[stop]]);
    return { points, auc, dot: Object.fromEntries(dot) };
  };
  return sent ? { pr: withDot(sent.pr), roc: withDot(sent.roc) } : null;
}

/**
 * @param {number} outline
 * @param {types.Shared["outlines"]} outlines
 */
const isLeftOut = (outline, outlines) => outline !== NO_OUTLINE && !outlines[outline];
