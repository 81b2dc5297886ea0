// The controls that choose which jobs are listed. They change the view, and show it.
import { field, find, setText } from './dom.js';
import { count } from './format.js';
import { changeView, currentView } from './view.js';

const PAGE_ROWS = 25; // of each group

let pages = 1;

/** @param {import('./view.js').View} view */
export function overviewQuery({ subject, page }) {
  return { subject, offset: ((page ?? 1) - 1) * PAGE_ROWS, limit: PAGE_ROWS };
}

/** @param {number} wanted @param {{replace?: boolean}} [how] */
function turnTo(wanted, how) {
  const page = Math.min(wanted, pages);
  changeView({ page: page > 1 ? page : null }, how);
}

/**
 * Choosing it again shows all.
 * @param {string | null} name
 */
export function chooseSubject(name) {
  changeView({ subject: name === currentView().subject ? null : name, page: null });
}

/** @param {import('./view.js').View} view @param {import('./api.js').Overview} overview */
export function showFilters(view, { counts }) {
  const page = view.page ?? 1;
  pages = Math.ceil(Math.max(counts.running + counts.frozen, counts.queued, counts.ended, 1) / PAGE_ROWS);
  if (page > pages) turnTo(pages, { replace: true });
  find('#pager').hidden = pages === 1;
  // Not `disabled`, which would drop the focus.
  find('#previous').setAttribute('aria-disabled', String(page === 1));
  find('#next').setAttribute('aria-disabled', String(page === pages));
  setText(find('#page'), `Page ${count(page)} of ${count(pages)}`);
  setText(find('#jobs-title'), view.subject === null ? 'Jobs' : `Jobs for ${view.subject}`);
  find('#all-subjects').hidden = view.subject === null;
  field('#range').value = String((view.range ?? 0) * 1000);
}

find('#all-subjects').addEventListener('click', () => {
  find('#jobs-title').focus();
  chooseSubject(null);
});
find('#previous').addEventListener('click', () => turnTo((currentView().page ?? 1) - 1));
find('#next').addEventListener('click', () => turnTo((currentView().page ?? 1) + 1));
find('#range').addEventListener('change', () => changeView({ range: Number(field('#range').value) / 1000 }));
