// The agent as a whole. A tile that counts jobs is a link to just those jobs.
import { find, make, reconcile, setText } from './dom.js';
import { NO_FILTER } from './filters.js';
import { count, duration } from './format.js';
import { addressOf, currentView } from './view.js';

/**
 * @typedef {object} Tile
 * @property {string} term
 * @property {string} value
 * @property {string} note
 * @property {string} [state] Of the jobs that it leads to.
 * @property {string} [noteState] The same for its note.
 */

/** @param {string} term @param {number} part @param {number} needed @returns {Tile} */
function share(term, part, needed) {
  if (needed === 0) return { term, value: '–', note: 'none yet' };
  return { term, value: `${Math.floor((100 * part) / needed)}%`, note: `${count(part)} of ${count(needed)} needed` };
}

/** @param {Record<string, number>} results @returns {Tile[]} */
function resultTiles({ requests, served, needed, in_time: inTime, wasted_cpu_s: wasted }) {
  return [
    share('Requests served', served, requests),
    share('Results in time', inTime, needed),
    { term: 'Wasted CPU', value: duration(wasted), note: 'results unused' },
  ];
}

/** @param {Record<string, number>} services @returns {Tile} */
function serviceTile(services) {
  const present = Object.entries(services).filter(([, number]) => number > 0);
  const total = present.reduce((sum, [, number]) => sum + number, 0);
  const note = present.map(([state, number]) => `${count(number)} ${state}`).join(', ') || 'none yet';
  return { term: 'Services', value: count(total), note, state: 'services' };
}

/** @param {HTMLElement} link @param {string} text @param {string} [state] Without one, it is only text. */
function setLink(link, text, state) {
  setText(link, text);
  if (!state) return;
  link.setAttribute('href', addressOf({ ...NO_FILTER, job: null, state }));
  link.setAttribute('aria-current', String(currentView().state === state));
}

/** @param {import('./api.js').Status} status */
export function showFigures(status) {
  const { jobs, results, services } = status;
  const failed = jobs.failed + jobs.lost;
  const { slots = status.slots, slots_used: used = status.slots_used } = status.fleet ?? {};
  const queueNote = status.draining ? 'held by drain' : 'waiting to start';
  /** @type {Tile[]} */
  const tiles = [
    { term: 'Running', value: count(jobs.running), note: `${used} of ${slots} slots`, state: 'running' },
    { term: 'Frozen', value: count(jobs.frozen), note: 'using no CPU', state: 'frozen' },
    { term: 'Queued', value: count(jobs.queued), note: queueNote, state: 'queued' },
    { term: 'Done', value: count(jobs.done), note: `${count(jobs.cancelled)} cancelled`, state: 'done', noteState: 'cancelled' },
    { term: 'Failed', value: count(failed), note: jobs.lost ? `${count(jobs.lost)} lost` : '', state: 'failed' },
    // A token for one subject gets neither.
    ...(services ? [serviceTile(services)] : []),
    ...(results ? resultTiles(results) : []),
  ];
  reconcile(find('#figures'), tiles, ({ term }) => term,
    () => make('div', '', make('dt', '', make('a')), make('dd'), make('dd', 'quiet', make('a'))),
    (element, { term, value, note, state, noteState }) => {
      setLink(find('dt a', element), term, state);
      setText(find('dd', element), value);
      setLink(find('dd a', element), note, noteState);
      element.classList.toggle('alarming', state === 'failed' && failed > 0);
    });
  const notes = [status.fleet?.host, `${status.policy} policy`, status.pressure.short && 'short of memory', status.store_error];
  setText(find('#agent'), notes.filter(Boolean).join(' · '));
}

// On a narrow screen the list is far below the tiles.
find('#figures').addEventListener('click', ({ target }) => {
  if (!(target instanceof HTMLAnchorElement && target.href)) return;
  if (find('#jobs-card').getBoundingClientRect().top > innerHeight / 2) find('#jobs-card').scrollIntoView();
});
