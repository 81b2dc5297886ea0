// A job's timeline: its window as a band, and its states as a bar within it.
import { find, make, reconcile } from './dom.js';
import { duration } from './format.js';

/** @typedef {import('./api.js').Span} Span */
/** @typedef {import('./api.js').Row & {follows?: string | null, window_proximity?: string | null}} Row */
/** @typedef {{from: number, to: number}} Range */

const SPOKEN_SPANS = 6; // the latest of each track

/** @param {Span} span */
const spanWords = ([name, from, to]) => `${name === 'unknown' ? 'not known any more' : name} for ${duration((to - from) / 1000)}`;

/** @param {HTMLElement} track @param {Span[]} spans @param {Range} range */
function drawTrack(track, spans, range) {
  const percent = (/** @type {number} */ ms) => (100 * Math.max(ms - range.from, 0)) / (range.to - range.from);
  const shown = spans.filter(([, , to]) => to > range.from);
  reconcile(track, shown, (_, index) => index, () => make('i'), (bar, span) => {
    const [name, from, to] = span;
    bar.dataset.is = name;
    bar.title = `${spanWords(span)}, from ${new Date(from).toTimeString().slice(0, 8)}`;
    bar.style.left = `${percent(from)}%`;
    bar.style.width = `${percent(to) - percent(from)}%`;
  });
}

export function createTimeline() {
  const timeline = make('span', 'timeline', make('span', 'window'), make('span', 'spans'));
  timeline.setAttribute('role', 'img');
  return timeline;
}

/** @param {HTMLElement} timeline @param {Row} job @param {Range} range */
export function updateTimeline(timeline, job, range) {
  const windows = job.window.slice(-SPOKEN_SPANS).map(spanWords).join(', ');
  const states = `ran ${duration(job.run_s)}, frozen ${duration(job.frozen_s)}`;
  timeline.setAttribute('aria-label', windows ? `${states}; window ${windows}` : states);
  drawTrack(find('.window', timeline), job.window, range);
  drawTrack(find('.spans', timeline), job.spans, range);
}

/**
 * Such as "alice is in". A job with conditions does not follow its subject, so its proximity is not the subject's.
 * @param {Row} job
 */
export function windowWords(job) {
  if (job.for === null || job.ended_at || !job.window_proximity) return job.for;
  return job.follows === 'conditions'
    ? `for ${job.for}, ${job.window_proximity} by its conditions`
    : `${job.for} is ${job.window_proximity}`;
}
