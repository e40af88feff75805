// The server's answers. The page's own address holds the token, so every request carries it.

/** @import {Batch, SentCard, Shared, Source} from "page/types.js" */
import { showFailure } from "page/dom.js";
import { cardOf, curvesOf, surroundingsOf } from "page/unpacking.js";

const [CHECK_EVERY_MILLISECONDS, MOST_WAIT_MILLISECONDS] = [1500, 5000];

/** Whether a question went unanswered, so that the page may be out of step with its controls. */
let isBehind = false;

/** Says so while the server is away. Once it is back, the address restores every choice. */
export async function watchServer() {
  const signal = AbortSignal.timeout(MOST_WAIT_MILLISECONDS);
  const response = await fetch("alive", { cache: "no-store", signal }).catch(() => null);
  showFailure("no-server", !response?.ok);
  if (response?.ok && isBehind) location.reload();
  else setTimeout(watchServer, CHECK_EVERY_MILLISECONDS);
}

/**
 * @param {string} question
 * @param {Record<string, string | number | null>} values
 */
async function ask(question, values) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(values)) {
    if (value !== null && value !== "") query.set(name, String(value));
  }
  const response = await fetch(`${question}?${query}`).catch(() => null);
  // A server that was started anew has another token.
  if (!response || response.status === 403) {
    isBehind = true;
    showFailure("no-server", true);
    throw new DOMException(question, "NetworkError");
  }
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
