// Signs in, and keeps the page current. Events only say when to look: what is shown is always a fresh
// overview, so nothing is lost with a missed event or a restart of the agent.
import { Refusal, explain, get, token } from './api.js';
import { closeDetail, openDetail, refreshDetail } from './detail.js';
import { field, find, setText } from './dom.js';
import { showFigures } from './figures.js';
import { chooseSubject, overviewQuery, showFilters } from './filters.js';
import { showJobs } from './jobs.js';
import { linkConnecting, linkLive, linkLost, linkNone } from './link.js';
import { showSubjects } from './subjects.js';
import { changeView, currentView, onViewChange, takeTokenFromAddress } from './view.js';

const REFRESH_GAP_MS = 500; // however many events come
const TICK_MS = 2000; // usage and the timeline change without events

/** @type {import('./api.js').Identity | null} */
let identity = null;
/** @type {number | null} */
let openJob = null;
let refreshing = false;
let stale = false;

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

async function load() {
  const used = token.get();
  const view = currentView();
  const who = identity ?? (await get('whoami'));
  const [status, overview, everybody] = await Promise.all([
    get('status'),
    get('overview', overviewQuery(view)),
    view.subject === null ? null : get('overview', { limit: 0 }),
  ]);
  if (used !== token.get()) return;
  identity = who;
  showSignedIn(true);
  showFigures(status);
  showSubjects(everybody ?? overview, view.subject, who, { choose: chooseSubject, refresh });
  showJobs(overview, (view.range ?? 0) * 1000, (job) => changeView({ job }));
  showFilters(view, overview);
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
    await load().catch((error) => {
      if (used !== token.get()) return;
      if (error instanceof Refusal && [401, 403].includes(error.status)) askForToken(`Refused: ${error.message}`);
      else linkLost(explain(error));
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
  showOpenJob();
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
