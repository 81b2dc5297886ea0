// The list of jobs, each with its timeline.
import { find, make, reconcile, setTag, setText } from './dom.js';
import { bytes, count, duration } from './format.js';

/** @typedef {import('./api.js').Row} Row */
/** @typedef {{from: number, to: number}} Range */

const FIT_MIN_MS = 10000;

/** @param {HTMLElement} track @param {import('./api.js').Span[]} spans @param {Range} range */
function drawTrack(track, spans, range) {
  const percent = (/** @type {number} */ ms) => (100 * Math.max(ms - range.from, 0)) / (range.to - range.from);
  const shown = spans.filter(([, , to]) => to > range.from);
  reconcile(track, shown, (_, index) => index, () => make('i'), (bar, [name, from, to]) => {
    bar.dataset.is = name;
    bar.title = `${name} for ${duration((to - from) / 1000)}, from ${new Date(from).toTimeString().slice(0, 8)}`;
    bar.style.left = `${percent(from)}%`;
    bar.style.width = `${percent(to) - percent(from)}%`;
  });
}

/** @param {() => void} open */
function createRow(open) {
  const button = make('button', 'job', make('span', 'title'), make('span', 'about quiet'), make('span', 'tag'),
    make('span', 'usage quiet'), make('span', 'timeline', make('span', 'window'), make('span', 'spans')));
  find('.timeline', button).setAttribute('role', 'img');
  button.addEventListener('click', open);
  return make('li', '', button);
}

/** @param {HTMLElement} element @param {Row} job @param {Range} range */
function updateRow(element, job, range) {
  const subject = job.for !== null && (job.ended_at ? job.for : `${job.for} is ${job.proximity}`);
  const need = job.need_from && `need ${job.need}: ${job.need_from}`;
  const { cpu_s: cpu, memory_peak_bytes: memory } = job.usage;
  setText(find('.title', element), job.title);
  const about = new Set([`#${job.id}`, subject, need, job.reason !== job.need_from && job.reason]);
  setText(find('.about', element), [...about].filter(Boolean).join(' · '));
  setTag(find('.tag', element), job.state);
  setText(find('.usage', element), [cpu && `${duration(cpu)} CPU`, memory && bytes(memory)].filter(Boolean).join('\n'));
  find('.timeline', element).setAttribute('aria-label', `ran ${duration(job.run_s)}, frozen ${duration(job.frozen_s)}`);
  drawTrack(find('.window', element), job.window, range);
  drawTrack(find('.spans', element), job.spans, range);
}

/**
 * Far enough back for the unfinished jobs, or else for all.
 * @param {import('./api.js').Overview} overview
 */
function fittingLength({ now_ms: now, started, queued, ended }) {
  const jobs = started.length + queued.length > 0 ? [...started, ...queued] : ended;
  return 1.05 * Math.max(FIT_MIN_MS, ...jobs.map((job) => now - Date.parse(job.submitted_at)));
}

/**
 * @param {import('./api.js').Overview} overview
 * @param {number} lengthMs Of the timeline; 0 to fit.
 * @param {(id: number) => void} open
 */
export function showJobs(overview, lengthMs, open) {
  const { counts, now_ms: now } = overview;
  const length = lengthMs || fittingLength(overview);
  const groups = /** @type {[string, number, Row[]][]} */ ([
    ['Started', counts.running + counts.frozen, overview.started],
    ['Queued', counts.queued, overview.queued],
    ['Recently ended', counts.ended, overview.ended],
  ]).filter(([, , rows]) => rows.length > 0);

  // One list for all, so that a job keeps its element when it moves to another group.
  const items = groups.flatMap(([name, total, rows]) => [{ id: name, total }, ...rows]);
  reconcile(find('#groups'), items, (item) => item.id,
    (item) => ('total' in item ? make('li', 'group', make('h3')) : createRow(() => open(item.id))),
    (element, item) => ('total' in item
      ? setText(find('h3', element), `${item.id} · ${count(item.total)}`)
      : updateRow(element, item, { from: now - length, to: now })));

  setText(find('#axis :nth-child(1)'), `${duration(length / 1000)} ago`);
  setText(find('#axis :nth-child(2)'), duration(length / 2000));
  find('#no-jobs').hidden = groups.length > 0;
  find('#axis').hidden = groups.length === 0;
}
