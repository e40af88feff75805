// What the reader has chosen. It lives in the address, so Back, Forward and a copied link keep it.

/** @import {Cell, Model, Step} from "page/types.js" */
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
  kind: "",
  /** The open image: its gallery, a colon, and its position there. */
  open: "",
};

/** @typedef {typeof DEFAULTS} State */

/** Browsers refuse to change the address many times a second, as a slider would. */
const SAVE_AFTER_MILLISECONDS = 120;

export const state = { ...DEFAULTS };

let redraw = async () => {};
let pendingSave = 0;
/** The names of the choices that are still changing, within the latest entry. */
let passing = "";

/** @param {() => Promise<void>} draw */
export function follow(draw) {
  redraw = draw;
  addEventListener("popstate", load);
  addEventListener("pageshow", ({ persisted }) => persisted && load());
  for (const event of ["pointerdown", "focusout"]) {
    addEventListener(event, () => {
      passing = "";
    });
  }
  return load();
}

function load() {
  passing = "";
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

function saveSoon() {
  clearTimeout(pendingSave);
  pendingSave = setTimeout(save, SAVE_AFTER_MILLISECONDS);
}

/**
 * Each choice is an entry of the history. Resolves once the page shows it.
 * @param {Partial<State>} changes
 * @param {{isPassing?: boolean}} options Passing changes, as of one drag, share an entry.
 */
export function choose(changes, { isPassing = false } = {}) {
  const names = Object.keys(changes).join();
  if (isPassing && names === passing) {
    Object.assign(state, changes);
    saveSoon();
  } else {
    const isNew = push(changes);
    passing = isPassing && isNew ? names : "";
  }
  return redraw();
}

/** @param {Partial<State>} changes */
function push(changes) {
  save();
  const before = address();
  Object.assign(state, changes);
  const isNew = address() !== before;
  if (isNew) history.pushState({ isImage: "open" in changes }, "", address());
  return isNew;
}

/**
 * Another image takes the open one's entry, so that Back closes it.
 * @param {string} open
 */
export function replaceImage(open) {
  state.open = open;
  saveSoon();
  return redraw();
}

export function closeImage() {
  if (!history.state?.isImage) return replaceImage("");
  save();
  return history.back();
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

/** @param {Step} step */
export const chosenMeasure = (step) =>
  Object.hasOwn(step.paint, state.show) ? state.show : "counts";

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
