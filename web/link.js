// Whether what the page shows is current. It is live only while fresh figures keep coming, since an agent that
// is stopped, a network that drops packets and a tab that has slept all fail without an error.
import { find, setText } from './dom.js';

const FRESH_MS = 5000; // two ticks of the page, and time for an answer
const LOOK_MS = 500;

/** @typedef {'none' | 'connecting' | 'live' | 'lost'} State */

/** @type {State} */
let state = 'none';
let since = 0; // when it was last live, or began to connect
let hasFigures = false;

/** Sends `live` each time that fresh figures have been shown. */
export const link = new EventTarget();

/** @param {State} next @param {string} words */
function show(next, words) {
  document.body.dataset.link = state = next;
  const age = hasFigures ? ` This is how things stood at ${new Date(since).toLocaleTimeString()}.` : '';
  setText(find('#link'), next === 'lost' ? 'Reconnecting' : words);
  for (const notice of ['#outage', '#detail-outage']) setText(find(notice), next === 'lost' ? words + age : '');
}

export const isLive = () => state === 'live';

/** Nobody is signed in. */
export function linkNone() {
  hasFigures = false;
  show('none', '');
}

/** A token has been given, and nothing has been answered yet. */
export function linkConnecting() {
  since = Date.now();
  show('connecting', 'Connecting');
}

/** The page has just shown fresh figures. */
export function linkLive() {
  since = Date.now();
  hasFigures = true;
  show('live', 'Live');
  link.dispatchEvent(new Event('live'));
}

/** @param {string} cause */
export function linkLost(cause) {
  show('lost', `Reconnecting: ${cause}.`);
}

/** @param {string} cause */
function checkAge(cause) {
  if ((state === 'live' || state === 'connecting') && !document.hidden && Date.now() - since > FRESH_MS) linkLost(cause);
}

setInterval(() => checkAge('the agent does not answer'), LOOK_MS);
document.addEventListener('visibilitychange', () => checkAge('this tab was out of sight'));
