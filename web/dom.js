// Elements are kept and changed in place, so that focus and selections outlast an update.
// Text reaches the page only through setText().
import { visible } from './format.js';

/** @param {string} selector @param {ParentNode} [within] */
export function find(selector, within = document) {
  const element = within.querySelector(selector);
  if (!(element instanceof HTMLElement)) throw new Error(`the page has no ${selector}`);
  return element;
}

/** @param {string} selector @param {ParentNode} [within] */
export function field(selector, within) {
  return /** @type {HTMLInputElement} */ (find(selector, within));
}

/** @param {string} tag @param {string} [className] @param {Node[]} children */
export function make(tag, className = '', ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** @param {HTMLElement} element @param {string} text */
export function setText(element, text) {
  const shown = visible(text);
  if (element.textContent !== shown) element.textContent = shown;
}

/**
 * A state or proximity, in its colour.
 * @param {HTMLElement} element
 * @param {string} name
 */
export function setTag(element, name) {
  element.dataset.is = name;
  setText(element, name);
}

/**
 * Gives the parent one child for each item, in order.
 * @template T
 * @param {HTMLElement} parent
 * @param {T[]} items
 * @param {(item: T, index: number) => string | number} keyOf
 * @param {(item: T) => HTMLElement} create
 * @param {(element: HTMLElement, item: T) => void} update
 */
export function reconcile(parent, items, keyOf, create, update) {
  const focused = document.activeElement;
  const children = /** @type {HTMLElement[]} */ ([...parent.children]);
  const old = new Map(children.map((child) => [child.dataset.key, child]));
  const wanted = items.map((item, index) => {
    const key = String(keyOf(item, index));
    const element = old.get(key) ?? create(item);
    old.delete(key);
    element.dataset.key = key;
    update(element, item);
    return element;
  });
  old.forEach((element) => element.remove());
  wanted.forEach((element, index) => {
    if (parent.children[index] !== element) parent.insertBefore(element, parent.children[index] ?? null);
  });
  if (focused instanceof HTMLElement && focused !== document.activeElement)
    (focused.isConnected ? focused : find('#jobs-title')).focus({ preventScroll: true });
}

/**
 * Fills a <dl>.
 * @param {HTMLElement} list
 * @param {string[][]} entries Each a term, a value and maybe a note.
 */
export function setTerms(list, entries) {
  reconcile(list, entries, ([term]) => term, () => make('div', '', make('dt'), make('dd'), make('dd', 'quiet')),
    (element, [term, value, note = '']) => {
      setText(find('dt', element), term);
      setText(find('dd', element), value);
      setText(find('.quiet', element), note);
    });
}
