// Making elements. Strings become text, so no name is ever read as markup.

/** @typedef {Node | string | null | false} Child */
/** @typedef {Record<string, string | number | boolean | null | ((event: Event) => unknown)>} Attributes */

/**
 * @template {Element} T
 * @param {string} selector
 * @param {{new (): T}} kind
 * @param {ParentNode} within
 */
export function find(selector, kind, within = document) {
  const node = within.querySelector(selector);
  if (!(node instanceof kind)) throw new TypeError(selector);
  return node;
}

/** @param {string} id */
export const byId = (id) => find(`#${id}`, HTMLElement);

/**
 * @param {string} selector
 * @param {ParentNode} within
 */
export const all = (selector, within = document) =>
  [...within.querySelectorAll(selector)].filter((node) => node instanceof HTMLElement);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function element(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} T
 * @param {T} node
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice("on".length), value);
    else if (value !== null) node.setAttribute(name, String(value));
  }
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

/**
 * Changing a text node costs the browser less than replacing it.
 * @param {Element} node
 * @param {string} text
 */
export function setText(node, text) {
  if (!(node.firstChild instanceof Text)) node.textContent = text;
  else if (node.firstChild.data !== text) node.firstChild.data = text;
}

/** Makes a function that says whether its arguments differ from those of its last call. */
export function watcher() {
  /** @type {unknown[] | null} */
  let last = null;
  return (/** @type {unknown[]} */ ...values) => {
    const before = last;
    last = values;
    return !before || values.some((value, index) => value !== before[index]);
  };
}

/**
 * Each notice stands on the page, and in the dialog that may cover it.
 * @param {"no-server" | "broken"} kind
 * @param {boolean} isShown
 */
export function showFailure(kind, isShown) {
  for (const notice of all(`.failure.${kind}`)) notice.hidden = !isShown;
}
