// Sends what a button asks for, and says what became of it, on the page and in the job's panel alike.
import { explain, isOutage } from './api.js';
import { find, setText } from './dom.js';
import { link, linkLost } from './link.js';

const SLOW_MS = 1500;
const NEWS_MS = 30000;

/**
 * @typedef {object} Press
 * @property {string} what Such as "Pause job 3".
 * @property {() => Promise<unknown>} send
 * @property {() => Promise<boolean>} [tookEffect] Asked after an outage that left the press without an answer.
 * @property {(message: string) => void} [refused] Shows the agent's refusal, in place of the banner.
 */

/** @typedef {{text: string, tone: 'refused' | 'waiting' | 'unanswered' | 'news'}} Notice */

/** @type {Map<string, Notice>} By `what`. */
const notices = new Map();

function show() {
  const all = [...notices.values()];
  for (const banner of [find('#problem'), find('#detail-problem')]) {
    setText(banner, all.map(({ text }) => text).join('\n'));
    banner.classList.toggle('calm', all.length > 0 && all.every(({ tone }) => tone === 'waiting' || tone === 'news'));
  }
}

/** @param {string} what @param {Notice['tone']} tone @param {string} text @returns {() => void} Takes it down. */
function post(what, tone, text) {
  const notice = { text, tone };
  notices.set(what, notice);
  show();
  return () => {
    if (notices.get(what) === notice && notices.delete(what)) show();
  };
}

/** Takes down what is only there to be read. What still waits for an answer stays. */
export function dismissNotices() {
  for (const [what, { tone }] of notices) if (tone === 'refused' || tone === 'news') notices.delete(what);
  show();
}

/** @param {Press} unanswered @param {() => void} takeDown */
function settleOnRecovery(unanswered, takeDown) {
  const { what, tookEffect = async () => false } = unanswered;
  link.addEventListener('live', () => tookEffect().then((did) => {
    takeDown();
    if (did) setTimeout(post(what, 'news', `${what}: this has taken effect after all.`), NEWS_MS);
  }, (error) => (isOutage(error) ? settleOnRecovery(unanswered, takeDown) : takeDown())), { once: true });
}

/** @param {Press} pressed @returns {Promise<boolean>} Whether the agent said that it was done. */
export async function press(pressed) {
  const { what, send, refused } = pressed;
  notices.delete(what);
  dismissNotices();
  let takeDown = () => {};
  const slow = setTimeout(() => { takeDown = post(what, 'waiting', `${what}: waiting for an answer.`); }, SLOW_MS);
  try {
    await send();
    return true;
  } catch (error) {
    if (isOutage(error)) {
      linkLost(explain(error));
      settleOnRecovery(pressed, post(what, 'unanswered', `${what}: no answer came, so this may not have happened.`));
    } else if (refused) {
      refused(explain(error));
    } else {
      setTimeout(post(what, 'refused', `${what}: ${explain(error)}`), NEWS_MS);
    }
    return false;
  } finally {
    clearTimeout(slow);
    takeDown();
  }
}
