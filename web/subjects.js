// The list of subjects: the active ones first, and a search for the rest.
import { get } from './api.js';
import { changeContext, editContext, showContextEditor } from './context.js';
import { field, find, make, reconcile, setText } from './dom.js';
import { count, tally, visible } from './format.js';
import { PROXIMITIES, createSteps, updateSteps } from './proximity.js';

/** @typedef {import('./api.js').Subject & {by_conditions?: Record<string, number>, unlisted?: boolean}} Subject */
/** @typedef {{subjects: Subject[], counts: {subjects: number}}} Listing */
/** @typedef {{choose: (name: string) => void, refresh: () => void}} Actions */

const FEW = 4; // subjects with no jobs fill the list up to so many rows

const list = find('#subjects');
const search = field('#subject-search');

/** @type {{listing: Listing, chosen: string | null, identity: import('./api.js').Identity, actions: Actions} | null} */
let page = null;
/** @type {Subject[]} */
let shown = [];
let showsIdle = false;
let shownFor = '';
let searches = 0;

const keyOf = (/** @type {Subject} */ { uid, subject }) => `${uid} ${subject}`;
const sum = (/** @type {Record<string, number>} */ counts) => Object.values(counts).reduce((a, b) => a + b, 0);
const isActive = (/** @type {Subject} */ subject) => sum(subject.jobs) > 0 || Boolean(subject.services);

/** @param {Subject} subject @param {Actions} actions */
function createSubject(subject, actions) {
  const name = subject.subject;
  const choose = make('button', 'name');
  setText(choose, name);
  choose.title = 'Show only its jobs';
  choose.addEventListener('click', () => actions.choose(name));
  const steps = createSteps(`Proximity of ${visible(name)}`,
    (value) => changeContext(name, { key: 'proximity', value }), () => editContext(name));
  return make('li', '', choose, make('p', 'quiet'), steps, make('p', 'conditions quiet'));
}

/** @param {Subject} subject */
function holdingWords({ jobs, services = 0 }) {
  if (services === 0) return tally(jobs);
  const words = services === 1 ? '1 service' : `${count(services)} services`;
  return sum(jobs) > 0 ? `${tally(jobs)}, ${words}` : words;
}

/** @param {Subject} subject */
function conditionsWords({ jobs, by_conditions: counts = {} }) {
  const own = sum(counts);
  const others = sum(jobs) - own;
  if (own === 0) return '';
  const where = PROXIMITIES.filter((name) => counts[name]).map((name) => `${count(counts[name])} ${name}`).join(', ');
  const follow = own === 1 ? '1 job follows its conditions' : `${count(own)} jobs follow their conditions`;
  const buttons = others === 1 ? 'the other job' : `the other ${count(others)}`;
  return `${follow}: ${where}.${others > 0 ? ` The buttons move ${buttons}, and “closed” closes all.` : ''}`;
}

/** @param {HTMLElement} element @param {Subject} subject @param {NonNullable<typeof page>} present */
function updateSubject(element, subject, { chosen, identity }) {
  const { jobs, by_conditions: own = {}, unlisted } = subject;
  find('.name', element).setAttribute('aria-pressed', String(subject.subject === chosen));
  setText(find('p', element), unlisted ? 'search to see it' : holdingWords(subject));
  setText(find('.conditions', element), conditionsWords(subject));
  updateSteps(find('.steps', element), {
    proximity: unlisted ? null : subject.proximity,
    enabled: identity.scopes.includes('context'),
    onlyConditions: sum(jobs) > 0 && sum(own) === sum(jobs),
  });
}

/** @param {Subject[]} subjects @param {string | null} chosen */
function activeFirst(subjects, chosen) {
  const rank = (/** @type {Subject} */ subject) => (isActive(subject) ? 0 : subject.proximity === 'distant' ? 2 : 1);
  return [...subjects]
    .sort((a, b) => rank(a) - rank(b) || a.subject.localeCompare(b.subject, 'en', { numeric: true }))
    .filter((subject, place) => showsIdle || place < FEW || isActive(subject) || subject.subject === chosen);
}

/**
 * No row moves or goes while the pointer or the focus is in the list. New ones come last.
 * @param {Subject[]} wanted @param {Listing} listing
 */
function keepPlaces(wanted, { subjects, counts }) {
  const fresh = new Map(subjects.map((subject) => [keyOf(subject), subject]));
  const held = new Set(shown.map(keyOf));
  // A subject that the agent no longer holds has the default context.
  const gone = {
    proximity: 'distant', jobs: { queued: 0, running: 0, frozen: 0 }, services: 0, by_conditions: {},
    unlisted: counts.subjects > subjects.length,
  };
  return [...shown.map((old) => fresh.get(keyOf(old)) ?? { ...old, ...gone }),
    ...wanted.filter((subject) => !held.has(keyOf(subject)))];
}

/** @param {Listing} listing @param {string} text That was searched for. */
function noteWords({ subjects, counts }, text) {
  const more = counts.subjects - subjects.length;
  if (shown.length === 0) return text ? 'No subject has such a name.' : 'None yet. A job names its subject with --for.';
  if (more === 0) return '';
  return text ? `${count(more)} more match. Type more of the name.` : `Search by name to reach the other ${count(more)}.`;
}

async function draw() {
  const text = search.value.trim();
  const turn = ++searches;
  /** @type {Listing | undefined} */
  const listing = text ? await get('overview', { limit: 0, subject_search: text }).catch(() => {}) : page?.listing;
  const present = page;
  if (!present || !listing || turn !== searches) return;
  const wanted = text ? listing.subjects : activeFirst(listing.subjects, present.chosen);
  const asked = `${present.identity.uid} ${present.identity.name} ${showsIdle} ${text}`;
  shown = asked === shownFor && list.matches(':hover, :focus-within') ? keepPlaces(wanted, listing) : wanted;
  shownFor = asked;
  reconcile(list, shown, keyOf, (subject) => createSubject(subject, present.actions),
    (element, subject) => updateSubject(element, subject, present));

  const keys = new Set(shown.map(keyOf));
  const left = listing.subjects.filter((subject) => !keys.has(keyOf(subject))).length;
  find('#idle-subjects').hidden = Boolean(text) || (left === 0 && !showsIdle);
  setText(find('#idle-subjects'), showsIdle ? 'Show fewer' : `Show ${count(left)} with no jobs`);
  setText(find('#subjects-note'), noteWords(listing, text));
  search.hidden = !text && present.listing.counts.subjects <= FEW && search !== document.activeElement;
}

/**
 * @param {import('./api.js').Overview} overview Of all subjects.
 * @param {string | null} chosen
 * @param {import('./api.js').Identity} identity
 * @param {Actions} actions
 */
export function showSubjects(overview, chosen, identity, actions) {
  page = { listing: overview, chosen, identity, actions };
  draw();
  showContextEditor({ identity, chosen, refresh: actions.refresh }, overview.now_ms);
}

search.addEventListener('input', draw);
find('#idle-subjects').addEventListener('click', () => {
  showsIdle = !showsIdle;
  draw();
});
// A link would replace the view in the address.
find('#skip').addEventListener('click', () => {
  find('#jobs-title').focus();
  find('#jobs-card').scrollIntoView();
});
