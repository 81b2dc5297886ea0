// The agent as a whole.
import { find, setTerms, setText } from './dom.js';
import { count, duration } from './format.js';

/** @param {number} part @param {number} needed */
function share(part, needed) {
  if (needed === 0) return ['–', 'none yet'];
  return [`${Math.floor((100 * part) / needed)}%`, `${count(part)} of ${count(needed)} needed`];
}

/** @param {Record<string, number>} results */
function resultFigures({ requests, served, needed, in_time: inTime, wasted_cpu_s: wasted }) {
  return [
    ['Requests served', ...share(served, requests)],
    ['Results in time', ...share(inTime, needed)],
    ['Wasted CPU', duration(wasted), 'on unused results'],
  ];
}

/** @param {import('./api.js').Status} status */
export function showFigures(status) {
  const { jobs, results } = status;
  setTerms(find('#figures'), [
    ['Running', count(jobs.running), `${status.slots_used} of ${status.slots} slots in use`],
    ['Frozen', count(jobs.frozen), 'using no CPU'],
    ['Queued', count(jobs.queued), status.draining ? 'held: nigh is draining' : 'waiting to start'],
    ['Done', count(jobs.done), `${count(jobs.failed + jobs.lost)} failed, ${count(jobs.cancelled)} cancelled`],
    ...(results ? resultFigures(results) : []), // a token for one subject gets none
  ]);
  const notes = [`${status.policy} policy`, status.pressure.short && 'short of memory', status.store_error];
  setText(find('#agent'), notes.filter(Boolean).join(' · '));
}
