// The mailed file's answers, which Python has worked out for each stop of the slider.

/** @import {Card, Frame, LayerPicture, Score, SentCard, Source, Stored} from "page/types.js" */
import { byId } from "page/dom.js";
import { nearestStop, report } from "page/report.js";
import { cardOf, curvesOf, surroundingsOf } from "page/unpacking.js";

const BATCH = 20;

/**
 * @param {Stored} stored
 * @returns {Source}
 */
export function fileSource({ models, lists, outlines }) {
  /** @type {{frames: Record<number, Frame>, layers: (LayerPicture | null)[]}} */
  const { frames, layers } = JSON.parse(byId("pictures").textContent);
  /** @type {Map<SentCard, Card>} */
  const unpacked = new Map();

  /** An example stays the same object, so that its picture is not drawn anew. */
  const card = (/** @type {SentCard} */ sent) => {
    const made = unpacked.get(sent) ?? cardOf(sent, { frames, outlines });
    unpacked.set(sent, made);
    return made;
  };
  const stopOf = (/** @type {number} */ model, /** @type {Score} */ score) =>
    nearestStop(report.models[model], score);

  return {
    step: async (model, score) => models[model].steps[stopOf(model, score)],

    curves: async (model, score, position) =>
      curvesOf(models[model].curves[position ?? "all"], stopOf(model, score)),

    async cell(model, score, cell) {
      const { cards, cells, perCell } = models[model];
      const stop = stopOf(model, score);
      const spans = cells[cell.join()] ?? [];
      const there = spans.filter(([, first, last]) => first <= stop && stop <= last);
      return { cards: there.slice(0, perCell).map(([row]) => card(cards[row])), hasMore: false };
    },

    async list(list, start) {
      const { cards, total } = lists[list];
      const end = start + BATCH;
      return { cards: cards.slice(start, end).map(card), total, hasMore: end < cards.length };
    },

    async objects(model, score, image) {
      const { objects } = models[model];
      const stop = stopOf(model, score);
      const isKept = (/** @type {number} */ row) =>
        stop === report.models[model].start
          ? Boolean(objects?.isKept[row])
          : stop <= Number(objects?.lastStop[row]);
      return surroundingsOf(objects, outlines, { model, image, isKept });
    },

    layer: async (layer) => layers[layer] ?? null,
  };
}
