// The server's answers. The page's own address holds the token, so every request carries it.

/** @import {Batch, SentCard, Shared, Source} from "page/types.js" */
import { cardOf, curvesOf, surroundingsOf } from "page/unpacking.js";

/**
 * @param {string} question
 * @param {Record<string, string | number | null>} values
 */
async function ask(question, values) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(values)) {
    if (value !== null && value !== "") query.set(name, String(value));
  }
  const response = await fetch(`${question}?${query}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/**
 * @param {Shared & {cards: SentCard[], counts?: string[][], hasMore: boolean, total?: number}} sent
 * @returns {Batch}
 */
function batchOf(sent) {
  const cards = sent.cards.map((card, row) => {
    return { ...cardOf(card, sent), counts: sent.counts?.[row] ?? [] };
  });
  return { cards, hasMore: sent.hasMore, total: sent.total };
}

/** @type {Source} */
export const liveSource = {
  step: (model, score) => ask("step", { model, score }),

  curves: async (model, score, position) =>
    curvesOf(await ask("curves", { model, score, position }), 0),

  cell: async (model, score, [row, column], start) =>
    batchOf(await ask("cell", { model, score, row, column, start })),

  list: async (list, start) => batchOf(await ask("list", { list, start })),

  async objects(model, score, image) {
    const { objects, outlines } = await ask("objects", { model, score, image });
    return surroundingsOf(objects, outlines, {
      model,
      image,
      isKept: (row) => objects.isKept[row],
    });
  },

  layer: (layer) => ask("layer", { layer }),

  images: async (model, score, query, start) =>
    batchOf(await ask("images", { model, score, ...query, start })),
};
