// What a job has reported of its own work.
import { make } from './dom.js';
import { duration } from './format.js';

/**
 * @typedef {{state: string, left_s?: number | null,
 *   progress?: {fraction: number | null, text: string | null} | null}} Reporting
 */

/**
 * The last report of a job that is done says nothing new.
 * @param {Reporting} job
 */
const reportOf = (job) => (job.state !== 'done' && job.progress) || { fraction: null, text: null };

/**
 * Such as "40%, 3 min left: Rendering page 4", or empty.
 * @param {Reporting} job
 */
export function describeProgress(job) {
  const { fraction, text } = reportOf(job);
  if (fraction === null) return text ?? '';
  // Rounded down, so that 100% means all. 0.29 is a little less than 29 hundredths.
  const percent = Math.floor(100 * fraction + 1e-9);
  const left = typeof job.left_s === 'number' && percent < 100 ? `, ${duration(job.left_s)} left` : '';
  return `${percent}%${left}${text ? `: ${text}` : ''}`;
}

export function progressBar() {
  const bar = make('progress', 'progress');
  bar.setAttribute('aria-label', 'Progress');
  bar.hidden = true;
  return bar;
}

/** @param {HTMLElement} bar @param {Reporting} job */
export function setProgressBar(bar, job) {
  const { fraction } = reportOf(job);
  bar.hidden = fraction === null;
  bar.setAttribute('value', String(fraction ?? 0));
}
