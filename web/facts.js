// What a job's panel says of a record. An array's has the options of its tasks, but nothing of a single run.
import { quoteCommand, shorten } from './command.js';
import { bytes, count, duration } from './format.js';

/**
 * @typedef {import('./api.js').JobRecord & {service: string | null, array: number | null, array_index: number | null,
 *   output: string | null, error: string | null, begin_at: string | null, retry_at?: string | null,
 *   started_at: string | null, attempt?: number, left_s?: number | null, only_on?: string | null,
 *   progress?: {fraction: number | null, text: string | null} | null,
 *   tasks?: Record<string, number> & {indices: string | null}}} Shown
 */

const STATES = ['running', 'frozen', 'queued', 'done', 'failed', 'cancelled', 'lost'];

/** @param {string | null | undefined} time */
const moment = (time) => (time ? new Date(time).toLocaleString() : '');

/** @param {Shown} job */
export const nounOf = (job) => (job.tasks ? 'array' : job.service ? 'service' : 'job');

/** @param {Shown} job */
export const titleOf = (job) => `#${job.id} ${shorten(job.name ?? job.service ?? quoteCommand(job.argv), 80)}`;

/** @param {Shown} job */
function kindFacts({ id, tasks, service, array, array_index: index }) {
  if (tasks) {
    const states = STATES.filter((state) => tasks[state]).map((state) => `${count(tasks[state])} ${state}`);
    const cap = tasks.running_max ? `, at most ${count(tasks.running_max)} at once` : '';
    const note = `Indices ${shorten(tasks.indices ?? '', 200)}${cap}. Their ids are ${id + 1} to ${id + tasks.count}.`;
    return [['Tasks', states.join(', '), note]];
  }
  return [['Service', service ?? ''], ['Task', array ? `${array}_${index}` : '', `of array ${array}`]];
}

/** @param {Shown} job */
function timeFacts(job) {
  const { progress, left_s: left = null } = job;
  const waits = job.ended_at === null && job.state === 'queued';
  const isPredicted = left !== null && job.ended_at === null && progress?.fraction !== 1;
  return [
    ['Time left', isPredicted ? `about ${duration(left)}` : '', job.state === 'running' ? '' : 'once it runs'],
    ['Held', waits && job.paused ? 'until you resume it' : ''],
    ['Submitted', moment(job.submitted_at)],
    ['Starts no earlier than', waits ? moment(job.retry_at ?? (job.attempt ? null : job.begin_at)) : ''],
    ['Started', moment(job.started_at), (job.attempt ?? 0) > 1 ? `attempt ${job.attempt}` : ''],
    ['Ended', moment(job.ended_at)],
  ];
}

/** @param {Shown} job */
function optionFacts(job) {
  const { account, resources, cleanup_outcome: cleanup, result_bytes: size = null, result_error: resultError } = job;
  const source = job.when?.length ? ' by its conditions' : '';
  return [
    ['For', job.for === null ? '' : `${job.for} (${job.proximity}${source})`, job.when?.join(', ') ?? ''],
    ['Need', job.need_from ? job.need ?? '' : '', job.need_from ?? ''],
    ['Account', account ?? ''],
    ['Resources', Object.entries(resources).map(([name, units]) => `${name}=${units}`).join(', ')],
    ['Result', resultError ? 'not kept' : size === null ? '' : bytes(size), resultError ?? ''],
    ['Cleanup', cleanup?.state ?? '', cleanup?.reason ?? ''],
  ];
}

/** @param {Shown} job */
function usageFacts(job) {
  const { usage } = job;
  if (job.started_at === null) return [];
  if (job.tasks) return [['Ran', duration(job.run_s), 'all tasks'], ['CPU time', duration(usage.cpu_s), 'all tasks']];
  return [
    ['CPU weight', job.weight === 0 ? 'idle' : String(job.weight ?? '')],
    ['Ran', duration(job.run_s)],
    ['Frozen', duration(job.frozen_s)],
    ['CPU time', duration(usage.cpu_s)],
    ['Waited for a CPU', duration(usage.wait_s)],
    ['Peak memory', bytes(usage.memory_peak_bytes)],
    ['Disk', bytes(usage.io_bytes)],
    ['Received', bytes(usage.net_rx_bytes)],
    ['Sent', bytes(usage.net_tx_bytes)],
  ];
}

/** @param {Shown} job @returns {string[][]} Each a term, a value and maybe a note. */
export function factsOf(job) {
  return [
    ['Command', shorten(quoteCommand(job.argv), 4000)],
    ...kindFacts(job),
    ['Host', job.host ?? job.only_on ?? '', job.only_on ? 'it runs on no other' : ''],
    ...timeFacts(job),
    ...optionFacts(job),
    ...usageFacts(job),
    ['Output file', job.output ?? ''],
    ['Error file', job.error ?? ''],
  ].filter(([, value]) => value);
}
