// What Python has put into the page, and its words.

/** @import {Model, Report} from "page/types.js" */
import { byId } from "page/dom.js";

/** @returns {Promise<Report>} */
async function unpack() {
  const packed = await fetch(`data:application/gzip;base64,${byId("data").textContent}`);
  return new Response(packed.body?.pipeThrough(new DecompressionStream("gzip"))).json();
}

export const report = await unpack();

/**
 * One of the sentences in page.py, or in `words`.
 * @param {string} key
 * @param {Record<string, string>} values
 */
export const say = (key, values = {}, words = report.words) =>
  words[key].replace(/\{(\w+)\}/g, (_, name) => values[name]);

const wholeNumber = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const fraction = new Intl.NumberFormat("en", { maximumSignificantDigits: 5, useGrouping: false });

/** @param {number | null} value */
export function countText(value) {
  if (value === null) return "-";
  if (Number.isInteger(value) && value < 1000) return String(value);
  return (Number.isInteger(value) || value >= 1e4 ? wholeNumber : fraction).format(value);
}

/**
 * The fields of a sentence that says how many of all are shown.
 * @param {number} shown
 * @param {number} total
 */
export const shownOf = (shown, total) => ({ shown: countText(shown), total: countText(total) });

/** @param {number | null} value */
export const rateText = (value) => (value === null ? "-" : value.toFixed(3));

/**
 * The position of the slider's stop that lies nearest to a score.
 * @param {Model} model
 * @param {number | null} score
 */
export function nearestStop({ stops, start }, score) {
  if (score === null) return start;
  const distances = stops.map((stop) => Math.abs((stop ?? Infinity) - score));
  return distances.indexOf(Math.min(...distances));
}
