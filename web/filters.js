// The controls that choose which jobs are listed. They change the view, and show it.
import { shorten } from './command.js';
import { field, find, make, reconcile, setText } from './dom.js';
import { count } from './format.js';
import { changeView, currentView } from './view.js';

/** @typedef {import('./view.js').View} View */

const PAGE_ROWS = 25; // of each group
const PINNED_ROWS = 12; // running jobs, on every page
const OFFSET_MAX = 2 ** 31 - 1;
const TYPING_MS = 250;

/** The agent's states for each choice in the page's list. */
const STATES = new Map([
  ['running', ['running']], ['frozen', ['frozen']], ['queued', ['queued']],
  ['ended', ['done', 'failed', 'cancelled', 'lost']],
  ['done', ['done']], ['failed', ['failed', 'lost']], ['cancelled', ['cancelled']],
]);

/** The changes to a view that make it list every job. */
export const NO_FILTER = { search: null, state: null, subject: null, array: null, page: null };

const box = field('#search');
let pages = 1;
let typing = 0; // the timer
let isSameSearch = false; // the latest entry of the history is an earlier form of what is being typed

/** @param {View} view */
const stateOf = ({ state }) => [...STATES.keys(), 'services'].find((name) => name === state?.toLowerCase()) ?? null;

/** @param {View} view */
export const isFiltered = (view) => Boolean(view.search || view.subject || view.array || stateOf(view));

/** @param {View} view */
export function overviewQuery(view) {
  const state = stateOf(view);
  const states = STATES.get(state ?? '');
  return {
    search: view.search, subject: view.subject, array: view.array,
    states: states ? JSON.stringify(states) : null,
    services: state === 'services' ? 'true' : null,
    running: state === 'running' || state === 'services' ? null : PINNED_ROWS,
    fold: 'true',
    offset: Math.min(((view.page ?? 1) - 1) * PAGE_ROWS, OFFSET_MAX),
    limit: PAGE_ROWS,
  };
}

/** @param {number} wanted @param {{replace?: boolean}} [how] */
function turnTo(wanted, how) {
  const page = Math.min(wanted, pages);
  changeView({ page: page > 1 ? page : null }, how);
}

/**
 * Choosing it again shows all.
 * @param {string} name
 */
export function chooseSubject(name) {
  changeView({ subject: name === currentView().subject ? null : name, page: null });
}

/** @param {'subject' | 'array'} key */
function createChip(key) {
  const chip = make('button', 'chip');
  chip.setAttribute('type', 'button');
  chip.title = 'Remove this filter';
  chip.addEventListener('click', () => changeView({ [key]: null, page: null }));
  return chip;
}

/** @param {View} view */
export function showFilters(view) {
  if (!typing && box.value.trim() !== (view.search ?? '')) {
    box.value = view.search ?? '';
    isSameSearch = false;
  }
  field('#state').value = stateOf(view) ?? '';
  field('#range').value = String(view.range ?? 0);
  const chips = /** @type {const} */ (['subject', 'array']).filter((key) => view[key] !== null);
  reconcile(find('#chips'), chips, (key) => key, createChip,
    (chip, key) => setText(chip, key === 'array' ? `Tasks of array ${view.array}` : `For ${shorten(view.subject ?? '', 40)}`));
  find('#clear').hidden = !isFiltered(view);
}

/** @param {View} view @param {import('./api.js').Overview} overview */
export function showPager(view, { rows }) {
  const page = view.page ?? 1;
  pages = Math.ceil(Math.max(rows.started, rows.queued, rows.ended, 1) / PAGE_ROWS);
  if (page > pages) turnTo(pages, { replace: true });
  find('#pager').hidden = pages === 1;
  // Not `disabled`, which would drop the focus.
  find('#previous').setAttribute('aria-disabled', String(page === 1));
  find('#next').setAttribute('aria-disabled', String(page === pages));
  setText(find('#page'), `Page ${count(page)} of ${count(pages)}`);
}

function search() {
  clearTimeout(typing);
  typing = 0;
  const text = box.value.trim() || null;
  if (text === currentView().search) return;
  changeView({ search: text, page: null }, { replace: isSameSearch });
  isSameSearch = document.activeElement === box;
}

box.addEventListener('input', (event) => {
  clearTimeout(typing);
  // An input method has yet to say which characters were meant.
  typing = event instanceof InputEvent && event.isComposing ? -1 : setTimeout(search, TYPING_MS);
});
box.addEventListener('compositionend', search);
box.addEventListener('blur', () => {
  if (typing) search();
  isSameSearch = false;
});
find('#filters').addEventListener('submit', (event) => {
  event.preventDefault();
  search();
  isSameSearch = false;
});
document.addEventListener('keydown', (event) => {
  const isBusy = document.querySelector('dialog[open], input:focus, select:focus');
  if (event.key !== '/' || event.ctrlKey || event.metaKey || isBusy) return;
  event.preventDefault();
  box.focus();
  box.select();
});
find('#state').addEventListener('change', () => changeView({ state: field('#state').value || null, page: null }));
find('#range').addEventListener('change', () => changeView({ range: Number(field('#range').value) }));
find('#clear').addEventListener('click', () => {
  find('#jobs-title').focus();
  changeView(NO_FILTER);
});
find('#previous').addEventListener('click', () => turnTo((currentView().page ?? 1) - 1));
find('#next').addEventListener('click', () => turnTo((currentView().page ?? 1) + 1));
