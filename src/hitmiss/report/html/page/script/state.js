// What the reader has chosen. It lives in the address, so Back, Forward and a copied link keep it.

/** @import {Cell, Model} from "page/types.js" */
import { report } from "page/report.js";

const DEFAULTS = {
  model: "0",
  score: "",
  show: report.normalize,
  rows: report.rows,
  limit: "20",
  class: "",
  cell: "",
  sort: "",
  filter: "",
  search: "",
  label: "",
  outcome: "",
  order: "",
  /** The open image: its gallery, a colon, and its position there. */
  open: "",
};

/** @typedef {typeof DEFAULTS} State */

/** Browsers refuse to change the address many times a second, as a slider would. */
const SAVE_AFTER_MILLISECONDS = 120;

export const state = { ...DEFAULTS };

let redraw = async () => {};
let pendingSave = 0;

/** @param {() => Promise<void>} draw */
export function follow(draw) {
  redraw = draw;
  addEventListener("popstate", load);
  addEventListener("pageshow", ({ persisted }) => persisted && load());
  return load();
}

function load() {
  clearTimeout(pendingSave);
  const given = [...new URLSearchParams(location.hash.slice(1))];
  Object.assign(state, DEFAULTS, Object.fromEntries(given.filter(([name]) => name in DEFAULTS)));
  return redraw();
}

function address() {
  const defaults = new Map(Object.entries(DEFAULTS));
  const changed = Object.entries(state).filter(([name, value]) => value !== defaults.get(name));
  return `#${new URLSearchParams(changed)}`;
}

function save() {
  clearTimeout(pendingSave);
  history.replaceState(history.state, "", address());
}

/**
 * Resolves once the page shows the change.
 * @param {Partial<State>} changes
 * @param {{isPassing?: boolean}} options A passing change is likely to be followed by more.
 */
export function choose(changes, { isPassing = false } = {}) {
  Object.assign(state, changes);
  clearTimeout(pendingSave);
  if (isPassing) pendingSave = setTimeout(save, SAVE_AFTER_MILLISECONDS);
  else save();
  return redraw();
}

/**
 * Only this adds to the history, so that Back closes the image.
 * @param {string} open
 */
export function openImage(open) {
  save();
  state.open = open;
  history.pushState({ isImage: true }, "", address());
  return redraw();
}

export function closeImage() {
  if (history.state?.isImage) history.back();
  else choose({ open: "" });
}

// An address can be typed, so each choice is checked as it is read.

export const modelNumber = () => positionIn(state.model, report.models.length) ?? 0;

/** @param {Model} model */
export const chosenClass = (model) => positionIn(state.class, model.labels.length);

/** @param {Model} model */
export function chosenScore({ stops, start }) {
  const isTyped = stops.length > 1 && state.score.trim() !== "" && Number.isFinite(+state.score);
  return isTyped ? Number(state.score) : stops[start];
}

/** @returns {Cell | null} */
export function chosenCell() {
  const [, row, column] = /^(\d+),(\d+)$/.exec(state.cell) ?? [];
  return row ? [Number(row), Number(column)] : null;
}

/**
 * @param {string} text
 * @param {number} length
 */
export const positionIn = (text, length) =>
  /^\d+$/.test(text) && Number(text) < length ? Number(text) : null;
