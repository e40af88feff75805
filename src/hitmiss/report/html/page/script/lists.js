// Examples that are no cell's, such as what a model fixed, and the list of all images.

/** @import {Card, View} from "page/types.js" */
import { thumbnail } from "page/cards.js";
import { all, element, find, setText, watcher } from "page/dom.js";
import { Gallery } from "page/gallery.js";
import { report, say, shownOf } from "page/report.js";
import { source } from "page/source.js";
import { choose, modelNumber, state } from "page/state.js";

/** A list is fetched when it is first opened. */
const lists = all("details[data-list]").map((details) => {
  const gallery = new Gallery(`list${details.dataset.list}`, details);
  const kinds = details.querySelector("select");
  const headings = [details.parentElement ?? details, details].map((part) =>
    find("h2, summary", HTMLElement, part),
  );
  const show = () => {
    const kind = [...(kinds ?? [])].find((option) => option.getAttribute("value") === state.kind);
    if (kinds) kinds.value = kind ? state.kind : "";
    const number = Number((kind ?? details).getAttribute("data-list"));
    return gallery.show({
      key: String(number),
      ...report.lists[number],
      title: headings.map(({ textContent }) => textContent).join(" · "),
      fetch: (start) => source.list(number, start),
      describe: describeIn(find(".count", HTMLElement, details)),
    });
  };
  details.addEventListener("toggle", show);
  kinds?.addEventListener("input", () => choose({ kind: kinds.value }));
  return { details, gallery, show };
});

/** An address may name an image of a list that was never opened. Closing it leads to that list. */
export async function drawLists() {
  for (const { details, gallery, show } of lists) {
    const isNamed = !gallery.contents && state.open.startsWith(`${gallery.name}:`);
    if (gallery.contents || isNamed) await show();
    if (!isNamed) continue;
    for (const holder of all("details"))
      if (holder.contains(details)) holder.toggleAttribute("open", true);
    details.scrollIntoView();
  }
}

/** @param {HTMLElement} node */
function describeIn(node) {
  return (/** @type {number} */ shown, /** @type {number} */ total) =>
    setText(node, say("someOf", shownOf(shown, total)));
}

const [imageCard] = all("#all-images");
const imageGallery = imageCard && new Gallery("images", imageCard, imageTable);
const modelChanged = watcher();
for (const link of all("#to-images")) link.onclick = () => imageCard.scrollIntoView();

/** @param {View} view */
export async function drawImages({ model, step }) {
  const { images } = source;
  if (!images || !imageGallery) return;
  const labels = find("#label", HTMLSelectElement);
  if (modelChanged(model)) {
    const options = model.labels.map((name, value) => element("option", { value }, name));
    labels.replaceChildren(labels.options[0], ...options);
  }
  const shown = (/** @type {"label" | "outcome" | "order"} */ name) => {
    const select = find(`#${name}`, HTMLSelectElement);
    select.value = state[name];
    if (select.selectedIndex < 0) select.selectedIndex = 0;
    return select.value;
  };
  const query = {
    search: state.search,
    label: shown("label"),
    outcome: shown("outcome"),
    sort: shown("order"),
  };
  const number = modelNumber();
  await imageGallery.show({
    key: JSON.stringify([number, step.score, query]),
    model: number,
    title: find("h2", HTMLElement, imageCard).textContent,
    fetch: (start) => images(number, step.score, query, start),
    describe: describeIn(find(".count", HTMLElement, imageCard)),
  });
}

/**
 * @param {Card[]} cards
 * @param {(card: Card) => void} open
 */
function imageTable(cards, open) {
  const table = find("table", HTMLTableElement, find("#image-table", HTMLTemplateElement).content);
  const rows = cards.map((card) => {
    const small = thumbnail({ ...card, window: null, layers: [] });
    const name = element("span", {}, card.frame?.name ?? "");
    const button = element("button", { onclick: () => open(card) }, small, name);
    const counts = card.counts.map((count) => element("td", {}, count));
    return element("tr", {}, element("th", { scope: "row" }, button), counts);
  });
  const copy = document.importNode(table, true);
  copy.append(element("tbody", {}, rows));
  return copy;
}
