// What the person is looking at. It is kept in the address's fragment, so that reload, Back and a shared link work.

/**
 * @typedef {object} View Null is "any" or "none".
 * @property {string | null} search
 * @property {string | null} state
 * @property {string | null} subject
 * @property {number | null} array Whose tasks are listed.
 * @property {number | null} page From 1. Null is the first.
 * @property {number | null} range The timeline's length in seconds. Null fits it to the jobs.
 * @property {number | null} job Whose panel is open.
 */

/** @type {(() => void)[]} */
const listeners = [];

const parameters = () => new URLSearchParams(location.hash.slice(1));

/**
 * What an address has that makes no sense is passed over.
 * @returns {View}
 */
export function currentView() {
  const given = parameters();
  const text = (/** @type {string} */ key) => given.get(key) || null;
  const number = (/** @type {string} */ key) => (/^[1-9]\d{0,14}$/.test(text(key) ?? '') ? Number(text(key)) : null);
  return {
    search: text('search'), state: text('state'), subject: text('subject'),
    array: number('array'), page: number('page'), range: number('range'), job: number('job'),
  };
}

/**
 * The address of the present view with these changes.
 * @param {Partial<View>} changes
 */
export function addressOf(changes) {
  const pairs = Object.entries({ ...currentView(), ...changes }).filter(([, value]) => value);
  const fragment = new URLSearchParams(pairs.map(([key, value]) => [key, String(value)])).toString();
  return location.pathname + (fragment && `#${fragment}`);
}

const announce = () => listeners.forEach((listener) => listener());

/**
 * @param {Partial<View>} changes
 * @param {{replace?: boolean}} [how] With `replace`, Back does not return to the view that is left.
 */
export function changeView(changes, how = {}) {
  const address = addressOf(changes);
  if (address === addressOf({})) return;
  history[how.replace ? 'replaceState' : 'pushState'](null, '', address);
  announce();
}

/**
 * Also after Back, Forward and an edit of the address.
 * @param {() => void} listener
 */
export function onViewChange(listener) {
  listeners.push(listener);
}

/** Removes a token from the address and from the history, and keeps the view. */
export function takeTokenFromAddress() {
  const given = parameters().get('token');
  if (given !== null) history.replaceState(null, '', addressOf({}));
  return given;
}

window.addEventListener('hashchange', announce);
