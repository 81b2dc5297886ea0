// Signs in, and keeps the page current. Events only say when to look: what is shown is always a fresh
// overview, so nothing is lost with a missed event or a restart of the agent.
import { Refusal, explain, get, setContext, token } from './api.js';
import { closeDetail, openDetail, refreshDetail } from './detail.js';
import { field, find, setText } from './dom.js';
import { showFigures } from './figures.js';
import { count } from './format.js';
import { showJobs } from './jobs.js';
import { showSubjects } from './subjects.js';

const PAGE_ROWS = 25; // of each group
const REFRESH_GAP_MS = 500; // however many events come
const TICK_MS = 2000; // usage and the timeline change without events

/** @type {import('./api.js').Identity | null} */
let identity = null;
/** @type {string | null} */
let subject = null;
let page = 0;
let pages = 1;
let refreshing = false;
let stale = false;

const sleep = (/** @type {number} */ ms) => new Promise((resolve) => setTimeout(resolve, ms));
const may = (/** @type {string} */ scope) => identity?.scopes.includes(scope) ?? false;
const complain = (/** @type {string} */ problem) => setText(find('#problem'), problem);

/** @param {string} state @param {string} words */
function showLink(state, words) {
  document.body.dataset.link = state;
  setText(find('#link'), words);
}

/** @param {boolean} signedIn */
function showSignedIn(signedIn) {
  find('main').hidden = find('#sign-out').hidden = !signedIn;
  find('#sign-in').hidden = signedIn;
}

/** @param {string} problem */
function askForToken(problem) {
  token.forget();
  identity = null;
  closeDetail();
  showSignedIn(false);
  showLink('none', '');
  complain(problem);
  find('#token').focus();
}

/** @param {import('./api.js').Overview} overview */
function showPager({ counts }) {
  pages = Math.ceil(Math.max(counts.running + counts.frozen, counts.queued, counts.ended, 1) / PAGE_ROWS);
  if (page >= pages) turnTo(pages - 1);
  find('#pager').hidden = pages === 1;
  // Not `disabled`, which would drop the focus.
  find('#previous').setAttribute('aria-disabled', String(page === 0));
  find('#next').setAttribute('aria-disabled', String(page === pages - 1));
  setText(find('#page'), `Page ${count(page + 1)} of ${count(pages)}`);
}

async function load() {
  const used = token.get();
  const shown = subject;
  const who = identity ?? (await get('whoami'));
  const [status, overview, everybody] = await Promise.all([
    get('status'),
    get('overview', { subject, offset: page * PAGE_ROWS, limit: PAGE_ROWS }),
    subject === null ? null : get('overview', { limit: 0 }),
  ]);
  if (used !== token.get()) return;
  identity = who;
  showSignedIn(true);
  showFigures(status);
  showSubjects(everybody ?? overview, shown, may('context'), { choose, move });
  showJobs(overview, Number(field('#range').value), (id) => openDetail(id, may('control')));
  showPager(overview);
  setText(find('#jobs-title'), shown === null ? 'Jobs' : `Jobs for ${shown}`);
  find('#all-subjects').hidden = shown === null;
  find('#context-editor').hidden = !may('context');
  showLink('live', 'Live');
  await refreshDetail();
}

async function refresh() {
  stale = true;
  if (refreshing) return;
  refreshing = true;
  while (stale && token.get() !== null && !document.hidden) {
    stale = false;
    const used = token.get();
    await load().catch((error) => {
      if (used !== token.get()) return;
      if (error instanceof Refusal && [401, 403].includes(error.status)) askForToken(`Refused: ${error.message}`);
      else showLink('lost', `Reconnecting: ${explain(error)}`);
    });
    await sleep(REFRESH_GAP_MS);
  }
  refreshing = false;
}

async function followEvents() {
  let after = null;
  for (;;) {
    /** @type {{events: unknown[], next: number} | null} */
    const reply = identity && !document.hidden ? await get('events', { after }).catch(() => null) : null;
    // After a flood, going on from the present is quicker than reading it all.
    after = reply && reply.events.length < 100 ? reply.next : null;
    if (reply) refresh();
    await sleep(REFRESH_GAP_MS);
  }
}

/** @param {number} wanted */
function turnTo(wanted) {
  page = Math.max(0, Math.min(wanted, pages - 1));
  refresh();
}

/**
 * Choosing it again shows all.
 * @param {string | null} name
 */
function choose(name) {
  subject = name === subject ? null : name;
  turnTo(0);
}

/** @param {string} name @param {string} proximity */
async function move(name, proximity) {
  complain(await setContext(name, { proximity }).then(() => '', explain));
  refresh();
}

/** @param {string} given */
function signIn(given) {
  token.set(given);
  identity = null;
  complain('');
  choose(null);
}

function takeTokenFromAddress() {
  const given = new URLSearchParams(location.hash.slice(1)).get('token');
  if (given === null) return;
  history.replaceState(null, '', location.pathname);
  signIn(given);
}

find('#sign-in').addEventListener('submit', (event) => {
  event.preventDefault();
  signIn(field('#token').value.trim());
  field('#token').value = '';
});
find('#context').addEventListener('submit', async (event) => {
  event.preventDefault();
  const [name, key, value, expires] = ['subject', 'key', 'value', 'expires']
    .map((part) => field(`#context [name=${part}]`).value.trim());
  const outcome = await setContext(name, { [key]: value }, expires).then(() => `Set ${key} for ${name}.`, explain);
  setText(find('#context-result'), outcome);
});
find('#all-subjects').addEventListener('click', () => {
  find('#jobs-title').focus();
  choose(null);
});
find('#sign-out').addEventListener('click', () => askForToken(''));
find('#previous').addEventListener('click', () => turnTo(page - 1));
find('#next').addEventListener('click', () => turnTo(page + 1));
find('#range').addEventListener('change', refresh);
document.addEventListener('visibilitychange', refresh);
window.addEventListener('hashchange', takeTokenFromAddress);

takeTokenFromAddress();
if (token.get() === null) askForToken('');
setInterval(refresh, TICK_MS);
refresh();
followEvents();
