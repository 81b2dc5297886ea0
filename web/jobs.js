// The list of jobs, in groups, under one axis of time.
import { find, make, reconcile, setText } from './dom.js';
import { isFiltered } from './filters.js';
import { count, duration } from './format.js';
import { createRow, rowKey, updateRow } from './row.js';
import { addressOf } from './view.js';

/** @typedef {import('./api.js').Overview} Overview */
/** @typedef {{name: string, total: number, rows: import('./api.js').Row[], isCut?: boolean}} Group */

const FIT_MIN_MS = 10000;

/**
 * Far enough back for the unfinished jobs, or else for all. A service may have been there for months.
 * @param {Overview} overview
 */
function fittingLength({ now_ms: now, running, started, queued, ended }) {
  const unfinished = [...running, ...started, ...queued];
  const jobs = [unfinished.filter((job) => !job.service), ended, unfinished].find((some) => some.length > 0) ?? [];
  return 1.05 * Math.max(FIT_MIN_MS, ...jobs.map((job) => now - Date.parse(job.submitted_at)));
}

/** @param {Overview} overview @returns {Group[]} */
function groupsOf({ counts, rows: totals, running, started, queued, ended }) {
  const startedRunning = counts.running - totals.running;
  const startedName = startedRunning === 0 ? 'Frozen' : counts.frozen === 0 ? 'Running' : 'Started';
  const groups = [
    { name: 'Running', total: totals.running, rows: running, isCut: totals.running > running.length },
    { name: startedName, total: totals.started, rows: started },
    { name: 'Queued', total: counts.queued, rows: queued },
    { name: 'Ended', total: counts.ended, rows: ended },
  ].filter(({ rows }) => rows.length > 0);
  // The job whose id was typed comes before those that only have the number in their text.
  return groups.sort((a, b) => Number(b.rows[0].named) - Number(a.rows[0].named));
}

/** @param {HTMLElement} element @param {Group} group */
function updateHeading(element, { name, total, isCut }) {
  setText(find('h3', element), `${name} · ${count(total)}`);
  const link = find('a', element);
  link.hidden = !isCut;
  link.setAttribute('href', addressOf({ state: 'running', page: null, job: null }));
  setText(link, 'Show all');
}

/** @param {Group[]} groups @param {import('./view.js').View} view @param {import('./timeline.js').Range} range */
function showGroups(groups, view, range) {
  // One list for all, so that a job keeps its element when it moves to another group.
  const items = groups.flatMap((group) => [group, ...group.rows]);
  const keyOf = (/** @type {typeof items[0]} */ item) => ('total' in item ? item.name : rowKey(item));
  // A row is described a moment after it was found, so an array's two rows can both have ended by then.
  const unique = [...new Map(items.map((item) => [keyOf(item), item])).values()];
  reconcile(find('#groups'), unique, keyOf,
    (item) => ('total' in item ? make('li', 'group', make('h3'), make('a', 'quiet')) : createRow(item)),
    (element, item) => ('total' in item ? updateHeading(element, item) : updateRow(element, item, range, view.state)));
  find('#axis').hidden = find('.legend').hidden = groups.length === 0;
}

/** @param {Overview} overview @param {import('./view.js').View} view */
export function showJobs(overview, view) {
  const { counts, now_ms: now } = overview;
  const length = (view.range ?? 0) * 1000 || fittingLength(overview);
  showGroups(groupsOf(overview), view, { from: now - length, to: now });
  setText(find('#axis :nth-child(1)'), `${duration(length / 1000)} ago`);
  setText(find('#axis :nth-child(2)'), duration(length / 2000));

  const total = counts.running + counts.frozen + counts.queued + counts.ended;
  const found = total === 0 ? 'No job matches.' : total === 1 ? '1 job matches.' : `${count(total)} jobs match.`;
  setText(find('#found'), isFiltered(view) ? found : '');
  find('#no-jobs').hidden = total > 0 || isFiltered(view);
}

/**
 * In place of the list, when the agent refuses what the address asks for.
 * @param {string} refusal @param {import('./view.js').View} view
 */
export function showRefusal(refusal, view) {
  showGroups([], view, { from: 0, to: 0 });
  setText(find('#found'), `These jobs cannot be listed: ${refusal}.`);
  find('#no-jobs').hidden = find('#pager').hidden = true;
}
