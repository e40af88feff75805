// A reader's marks on suspect labels. The browser keeps them, and gives them back as a CSV file.

/** @import {Card} from "page/types.js" */
import { all, element, setText } from "page/dom.js";
import { countText, report, say } from "page/report.js";

/** @typedef {Record<string, string>} Row Each value is a cell of a CSV file, written by Python. */

/** By key. Whether the label is right. */
const MARKS = new Map([
  ["r", "right"],
  ["w", "wrong"],
]);

/** @type {Row[]} In the order of marking. */
let rows = [];
let isKept = true;

const lineOf = (/** @type {Row} */ { mark, ...record }) => Object.values(record).join();
const markOf = (/** @type {string} */ line) => rows.find((row) => lineOf(row) === line)?.mark ?? "";

/**
 * Storage may be forbidden or full. The marks then last as long as the page, which says so.
 * @param {() => void} use
 */
function withStorage(use) {
  try {
    if (isKept) use();
  } catch {
    isKept = false;
  }
}

function load() {
  withStorage(() => {
    rows = JSON.parse(localStorage.getItem(report.marksKey) ?? "[]");
  });
}

/**
 * @param {Row} record
 * @param {string} mark Empty for none.
 */
function setMark(record, mark) {
  // Another tab may have marked some.
  load();
  const line = lineOf(record);
  rows = rows.filter((row) => lineOf(row) !== line);
  if (mark) rows.push({ mark, ...record });
  withStorage(() => localStorage.setItem(report.marksKey, JSON.stringify(rows)));
  drawMarks(all("[data-line]").filter((node) => node.dataset.line === line));
}

/**
 * Says whether the key was one that marks.
 * @param {Card | undefined} card
 * @param {KeyboardEvent} event
 */
export function markByKey(card, { key, altKey, ctrlKey, metaKey, repeat }) {
  const mark = MARKS.get(key.toLowerCase());
  if (!card?.record || !mark || altKey || ctrlKey || metaKey || repeat) return false;
  setMark(card.record, mark);
  return true;
}

/**
 * A button for each mark. A second click takes the mark back.
 * @param {Card} card
 */
export function markButtons({ record }) {
  if (!record) return null;
  const line = lineOf(record);
  const buttons = [...MARKS].map(([key, mark]) => {
    const onclick = () => setMark(record, markOf(line) === mark ? "" : mark);
    const attributes = { "data-line": line, "data-mark": mark, onclick };
    return element("button", attributes, `${say(mark)} `, element("kbd", {}, key.toUpperCase()));
  });
  buttons.forEach(drawMark);
  return element("span", { class: "marking" }, buttons);
}

/**
 * The mark in words, for a card, which is a button itself.
 * @param {Card} card
 */
export const markText = ({ record }) =>
  record && drawMark(element("b", { "data-line": lineOf(record) }));

/** @param {HTMLElement} node */
function drawMark(node) {
  const mark = markOf(node.dataset.line ?? "");
  if (node instanceof HTMLButtonElement) node.ariaPressed = String(node.dataset.mark === mark);
  else [node.dataset.mark, node.textContent] = [mark, mark && say(mark)];
  return node;
}

/** @param {HTMLElement[]} nodes */
function drawMarks(nodes) {
  nodes.forEach(drawMark);
  const text = say(isKept ? "marked" : "markedOnly", { count: countText(rows.length) });
  for (const node of all(".marked")) setText(node, text);
  for (const node of all(".download")) node.hidden = !rows.length;
}

function download() {
  const lines = [Object.keys(rows[0]), ...rows.map(Object.values)];
  // Excel reads a file as UTF-8 only after this mark.
  const file = new Blob(["\ufeff", ...lines.map((cells) => `${cells.join()}\r\n`)]);
  element("a", { href: URL.createObjectURL(file), download: "label_marks.csv" }).click();
}

function refresh() {
  load();
  drawMarks(all("[data-line]"));
}

for (const button of all(".download")) button.onclick = download;
addEventListener("storage", refresh);
refresh();
