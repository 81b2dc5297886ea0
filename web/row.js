// One row of the list: a job, or several tasks of an array.
import { find, make, setTag, setText } from './dom.js';
import { bytes, count, duration } from './format.js';
import { describeProgress, progressBar, setProgressBar } from './progress.js';
import { createTimeline, updateTimeline, windowWords } from './timeline.js';
import { changeView } from './view.js';

/** @typedef {import('./api.js').Row} Row */

/**
 * An array's row keeps its element while the task that stands for it changes.
 * @param {Row} job
 */
export const rowKey = (job) => (job.fold ? `${job.array} ${job.ended_at ? 'ended' : 'queued'}` : job.id);

/** @param {Row} job */
export function createRow({ id, array, fold }) {
  const button = make('button', 'job', make('span', 'title', make('span', 'label'), make('code', 'quiet')),
    make('span', 'about quiet'), make('span', 'report quiet', progressBar(), make('span')), make('span', 'tag'),
    make('span', 'usage quiet'), fold ? make('span', 'timeline tasks quiet') : createTimeline());
  button.addEventListener('click', () => changeView(fold ? { array, page: null } : { job: id }));
  return make('li', '', button);
}

/** @param {HTMLElement} element @param {Row} job */
function showProgress(element, job) {
  const words = job.fold ? '' : describeProgress(job);
  element.hidden = words === '';
  setProgressBar(find('progress', element), job);
  setText(find('span', element), words);
}

/** @param {Row} job */
function aboutJob(job) {
  const id = job.array === null || job.array_index === null ? `#${job.id}` : `#${job.id} · task ${job.array}_${job.array_index}`;
  const need = job.need_from && `need ${job.need}: ${job.need_from}`;
  const parts = new Set([id, job.host && `on ${job.host}${job.host_unreachable ? ' (unreachable)' : ''}`, job.service && 'service', windowWords(job), need, job.reason !== job.need_from && job.reason]);
  return [...parts].filter(Boolean).join(' · ');
}

/** @param {HTMLElement} element @param {Row} job @param {NonNullable<Row['fold']>} fold @param {string | null} state */
function updateArray(element, job, { jobs, tasks }, state) {
  const present = Object.entries(tasks).filter(([, number]) => number > 0);
  const total = present.reduce((sum, [, number]) => sum + number, 0);
  const worst = ['failed', 'lost', 'cancelled'].find((name) => tasks[name] > 0);
  const mayBeMixed = job.ended_at && (state === null || state === 'ended');
  const about = new Set([`#${job.array}`, `array of ${count(total)}`, windowWords(job), !job.ended_at && job.reason]);
  setText(find('.about', element), [...about].filter(Boolean).join(' · '));
  setTag(find('.tag', element), (mayBeMixed && worst) || job.state);
  setText(find('.usage', element), `${count(jobs)} tasks ›`);
  setText(find('.tasks', element), present.map(([name, number]) => `${count(number)} ${name}`).join(', '));
}

/**
 * @param {HTMLElement} element @param {Row} job @param {import('./timeline.js').Range} range
 * @param {string | null} state That the list is narrowed to.
 */
export function updateRow(element, job, range, state) {
  setText(find('.label', element), job.title);
  setText(find('code', element), job.command === job.title ? '' : job.command);
  showProgress(find('.report', element), job);
  if (job.fold) {
    updateArray(element, job, job.fold, state);
    return;
  }
  const { cpu_s: cpu, memory_peak_bytes: memory } = job.usage;
  setText(find('.about', element), aboutJob(job));
  setTag(find('.tag', element), job.service_state ?? job.state);
  setText(find('.usage', element), [cpu && `${duration(cpu)} CPU`, memory && bytes(memory)].filter(Boolean).join('\n'));
  updateTimeline(find('.timeline', element), job, range);
}
