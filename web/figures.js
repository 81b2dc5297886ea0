// The agent as a whole.
import { find, setTerms, setText } from './dom.js';
import { count, duration } from './format.js';

/** @param {import('./api.js').Status} status */
export function showFigures(status) {
  const { jobs, results } = status;
  const needed = results.in_time + results.late;
  setTerms(find('#figures'), [
    ['Running', count(jobs.running), `${status.slots_used} of ${status.slots} slots in use`],
    ['Frozen', count(jobs.frozen), 'using no CPU'],
    ['Queued', count(jobs.queued), status.draining ? 'held: nigh is draining' : 'waiting to start'],
    ['Done', count(jobs.done), `${count(jobs.failed + jobs.lost)} failed, ${count(jobs.cancelled)} cancelled`],
    ['Results in time', needed ? `${Math.floor((100 * results.in_time) / needed)}%` : '–',
      needed ? `${count(results.in_time)} of ${count(needed)} needed` : 'none needed yet'],
    ['Wasted CPU', duration(results.wasted_cpu_s), 'on unused results'],
  ]);
  const notes = [`${status.policy} policy`, status.pressure.short && 'short of memory', status.store_error];
  setText(find('#agent'), notes.filter(Boolean).join(' · '));
}
