// Signs in, and keeps the page current. Events only say when to look: what is shown is always a fresh
// overview, so nothing is lost with a missed event or a restart of the agent.
import { Refusal, explain, get, token } from './api.js';
import { closeDetail, openDetail, refreshDetail } from './detail.js';
import { field, find, setText } from './dom.js';
import { showFigures } from './figures.js';
import { chooseSubject, isFiltered, overviewQuery, showFilters, showPager } from './filters.js';
import { showFleet } from './hosts.js';
import { showJobs, showRefusal } from './jobs.js';
import { linkConnecting, linkLive, linkLost, linkNone } from './link.js';
import { showSubjects } from './subjects.js';
import { changeView, currentView, onViewChange, takeTokenFromAddress } from './view.js';

const REFRESH_GAP_MS = 500; // however many events come
const GAP_PER_LOAD = 3; // after a slow search, so that the page takes only a part of the agent's time
const TICK_MS = 2000; // usage and the timeline change without events

/** @type {import('./api.js').Identity | null} */
let identity = null;
/** @type {number | null} */
let openJob = null;
let refreshing = false;
let stale = false;
let endGap = () => {};

const sleep = (/** @type {number} */ ms) => new Promise((resolve) => setTimeout(resolve, ms));
const may = (/** @type {string} */ scope) => identity?.scopes.includes(scope) ?? false;
const complain = (/** @type {string} */ problem) => setText(find('#problem'), problem);

/** @param {boolean} signedIn */
function showSignedIn(signedIn) {
  find('main').hidden = find('#sign-out').hidden = !signedIn;
  find('#sign-in').hidden = signedIn;
}

/** @param {string} problem */
function askForToken(problem) {
  token.forget();
  identity = null;
  showOpenJob();
  showSignedIn(false);
  showFleet(null);
  linkNone();
  complain(problem);
  find('#token').focus();
}

/** Opens or closes the job's panel, as the view says. */
function showOpenJob() {
  const wanted = identity && currentView().job;
  if (wanted === openJob) return;
  openJob = wanted;
  if (wanted === null) closeDetail();
  else openDetail(wanted, may('control'));
}

/**
 * An address can ask for what the agent refuses, such as a subject that is not the token's.
 * @param {import('./view.js').View} view
 * @returns {Promise<import('./api.js').Overview | Refusal>}
 */
function findJobs(view) {
  return get('overview', overviewQuery(view)).catch((error) => {
    if (isFiltered(view) && error instanceof Refusal && [400, 403].includes(error.status)) return error;
    throw error;
  });
}

async function load() {
  const used = token.get();
  const view = currentView();
  const who = identity ?? (await get('whoami'));
  const [status, overview] = await Promise.all([get('status'), findJobs(view)]);
  const everybody = view.subject !== null || overview instanceof Refusal ? await get('overview', { limit: 0 }) : overview;
  if (used !== token.get()) return;
  identity = who;
  showSignedIn(true);
  showFigures(status);
  showFleet(status);
  showSubjects(everybody, view.subject, who, { choose: chooseSubject, refresh });
  const isStillWanted = JSON.stringify(overviewQuery(view)) === JSON.stringify(overviewQuery(currentView()));
  if (isStillWanted && overview instanceof Refusal) showRefusal(overview.message, view);
  if (isStillWanted && !(overview instanceof Refusal)) {
    showJobs(overview, view);
    showPager(view, overview);
  }
  showOpenJob();
  linkLive();
  await refreshDetail();
}

async function refresh() {
  stale = true;
  if (refreshing) return;
  refreshing = true;
  while (stale && token.get() !== null && !document.hidden) {
    stale = false;
    const used = token.get();
    const began = performance.now();
    const viewChanged = new Promise((resolve) => { endGap = () => resolve(null); });
    await load().catch((error) => {
      if (used !== token.get()) return;
      if (error instanceof Refusal && [401, 403].includes(error.status)) askForToken(`Refused: ${error.message}`);
      else linkLost(explain(error));
    });
    const gap = Math.min(GAP_PER_LOAD * (performance.now() - began), TICK_MS);
    await Promise.race([sleep(Math.max(gap, REFRESH_GAP_MS)), viewChanged]);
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

/** @param {string} given */
function signIn(given) {
  token.set(given);
  identity = null;
  complain('');
  linkConnecting();
  refresh();
}

function followAddress() {
  const given = takeTokenFromAddress();
  if (given !== null) signIn(given);
  showFilters(currentView());
  showOpenJob();
  endGap();
  refresh();
}

find('#sign-in').addEventListener('submit', (event) => {
  event.preventDefault();
  signIn(field('#token').value.trim());
  field('#token').value = '';
});
find('#sign-out').addEventListener('click', () => askForToken(''));
document.addEventListener('visibilitychange', refresh);
find('#detail').addEventListener('close', () => {
  if (openJob !== null && !find('#detail').hasAttribute('open')) changeView({ job: null });
});
onViewChange(followAddress);

followAddress();
if (token.get() === null) askForToken('');
else linkConnecting();
setInterval(refresh, TICK_MS);
followEvents();
