// The output in a job's panel. It opens at the end and follows it, unless the reader has scrolled away or
// selected something. Only a bounded part is ever held, and buttons move that part.
import { explain, get, isOutage } from './api.js';
import { find, make, setText } from './dom.js';
import { Excerpt, NEWLINE } from './excerpt.js';
import { bytes, count } from './format.js';
import { isLive } from './link.js';

/** @typedef {{data: Uint8Array, skipped: number, next: number, length: number, ended: boolean, cut_from?: number,
 *   host?: string | null}} Piece */

const STEP_BYTES = 64 << 10;
const FOLLOWING_WEIGHT = 1 << 17; // see excerpt.js
const READING_WEIGHT = 1 << 19;
const READS_MAX = 4; // for one step, which may cross the gap in a log
const POLL_MS = 700; // while a job runs, since output causes no event
const PAST_THE_END = Number.MAX_SAFE_INTEGER;

const pane = find('#log');

/** @param {number} id @param {'output' | 'error'} stream */
const newLog = (id, stream) => ({
  id, stream, excerpt: new Excerpt(pane, 0), length: 0, attempt: 0, host: '', problem: '',
  work: Promise.resolve(), waiting: 0, // one reading at a time
  opened: false, ended: false,
  outrun: true, // more has come than is worth reading, so only its length is asked for
  browsing: false, // the excerpt was moved away from the end
});
/** @typedef {ReturnType<typeof newLog>} Log */

let current = newLog(0, 'output');
/** @type {import('./facts.js').Shown | null} */
let job = null;

/** @param {Log} log @param {number} offset @returns {Promise<Piece>} Fails if the panel has moved on. */
async function read(log, offset) {
  const piece = await get(`jobs/${log.id}/logs`, { offset, stream: log.stream });
  if (log !== current) throw new Error('another log is open');
  // In a fleet, each host keeps the output of its own attempts.
  if (piece.host && log.host && piece.host !== log.host) {
    openLog(log.id, log.stream);
    enqueue(follow);
    throw new Error('the job has moved');
  }
  log.host = piece.host ?? log.host;
  log.length = piece.length;
  const text = atob(piece.data_base64);
  const data = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) data[at] = text.charCodeAt(at);
  return { ...piece, data };
}

/** @param {Uint8Array} data @returns {number} Where its first whole line begins, or else its first whole character. */
function firstBoundary(data) {
  const line = data.subarray(0, STEP_BYTES / 8).indexOf(NEWLINE) + 1;
  return line || Math.max(data.subarray(0, 4).findIndex((byte) => (byte & 0xc0) !== 0x80), 0);
}

/**
 * One step of output, out of sight.
 * @param {Log} log @param {number} end
 * @param {boolean} exactly Whether what has come after `end` is left out.
 */
async function readBefore(log, end, exactly) {
  let offset = Math.max(end - STEP_BYTES, 0);
  let piece = await read(log, offset);
  if (piece.cut_from !== undefined) {
    offset = Math.max(piece.cut_from - STEP_BYTES, 0);
    piece = await read(log, offset);
  }
  const partial = offset > 0 && piece.skipped === 0 ? firstBoundary(piece.data) : 0;
  const excerpt = new Excerpt(make('div'), offset + partial);
  piece.data = piece.data.subarray(partial);
  for (let reads = 1; ; reads++) {
    if (piece.skipped > 0) excerpt.skip(exactly ? Math.min(piece.skipped, end - excerpt.to) : piece.skipped);
    excerpt.append(exactly ? piece.data.subarray(0, end - excerpt.to) : piece.data, FOLLOWING_WEIGHT, true);
    if (excerpt.to >= end || piece.next >= piece.length || reads === READS_MAX) return excerpt;
    piece = await read(log, excerpt.to);
  }
}

/** @param {Node | null} node */
function hasSelection(node) {
  const selection = getSelection();
  return Boolean(node?.textContent && selection && !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(node));
}

/** @param {Log} log */
const isFollowing = (log) =>
  !log.browsing && pane.scrollTop + pane.clientHeight >= pane.scrollHeight - 4 && !hasSelection(pane);

/** @param {Log} log @param {() => boolean} [isWanted] Asked again when the end has been read. */
async function showEnd(log, isWanted = () => true) {
  const excerpt = log.length > 0 ? await readBefore(log, log.length, false) : new Excerpt(pane, 0);
  if (!isWanted()) return;
  excerpt.moveTo(pane);
  Object.assign(log, { excerpt, opened: true, browsing: false, ended: false });
  pane.scrollTop = pane.scrollHeight;
}

/** @param {Log} log */
async function follow(log) {
  const { excerpt } = log;
  const isHeld = () =>
    log.browsing || hasSelection(excerpt.line) || (excerpt.weight >= READING_WEIGHT && !isFollowing(log));
  const measures = log.outrun || isHeld();
  const piece = await read(log, measures ? PAST_THE_END : excerpt.to);
  log.outrun = log.length - (measures ? excerpt.to : piece.next) > STEP_BYTES;
  // A job's own file can be emptied.
  if (!log.opened || log.length < excerpt.to) return showEnd(log);
  if (log.outrun && isFollowing(log)) return showEnd(log, () => isFollowing(log));
  if (measures || isHeld()) return;
  const following = isFollowing(log);
  if (piece.skipped > 0) excerpt.skip(piece.skipped);
  excerpt.append(piece.data, following ? FOLLOWING_WEIGHT : READING_WEIGHT, following);
  log.ended = piece.ended;
  if (log.ended) excerpt.finish();
  if (following) pane.scrollTop = pane.scrollHeight;
}

/** @param {Log} log */
async function showEarlier(log) {
  const { excerpt } = log;
  if (excerpt.from === 0) return;
  const earlier = await readBefore(log, excerpt.from, true);
  if (earlier.to !== excerpt.from) return showEnd(log); // the file has been emptied
  const height = pane.scrollHeight;
  excerpt.prepend(earlier);
  const seam = pane.scrollHeight - height;
  excerpt.dropNewest(READING_WEIGHT);
  log.browsing = excerpt.to < log.length;
  pane.scrollTop = seam - pane.clientHeight / 2;
}

/** @param {Log} log */
async function showLater(log) {
  const { excerpt } = log;
  const piece = await read(log, excerpt.to);
  excerpt.dropOldest(READING_WEIGHT - FOLLOWING_WEIGHT);
  const seam = pane.scrollHeight;
  const isFirst = excerpt.to === excerpt.from;
  if (piece.skipped > 0) excerpt.skip(piece.skipped);
  excerpt.append(piece.data.subarray(0, STEP_BYTES), READING_WEIGHT, false);
  log.browsing = excerpt.to < log.length;
  pane.scrollTop = isFirst ? 0 : seam - pane.clientHeight / 2;
}

/** @param {Log} log */
function showBeginning(log) {
  log.excerpt = new Excerpt(pane, 0);
  log.excerpt.moveTo(pane);
  log.browsing = true;
  return showLater(log);
}

/** @param {Log} log */
function describePart(log) {
  const { excerpt: { from, to }, length } = log;
  if (from === 0 && to >= length) return '';
  if (to >= length || isFollowing(log)) return `This is the last ${bytes(to - from)} of ${bytes(length)}.`;
  return `These are bytes ${count(from)} to ${count(to)} of ${count(length)}. “End” follows the output again.`;
}

function showState() {
  const { excerpt: { from, to }, length, stream, problem, opened } = current;
  const isSplit = Boolean(job?.error) && job?.error !== job?.output && !job?.tasks;
  find('#log-streams').hidden = !isSplit;
  find('#log-output').setAttribute('aria-pressed', String(stream === 'output'));
  find('#log-error').setAttribute('aria-pressed', String(stream === 'error'));
  // Once there they stay, and are not `disabled`, which would drop the focus.
  find('#log-moves').hidden &&= !opened || (from === 0 && to >= length);
  for (const back of ['#log-beginning', '#log-earlier']) find(back).setAttribute('aria-disabled', String(from === 0));
  find('#log-later').setAttribute('aria-disabled', String(to >= length));
  pane.dataset.empty = job?.tasks ? 'Each task has its own output.' : opened ? 'No output.' : problem ? '' : 'Reading…';
  setText(find('#log-note'), problem ? `The output is not available: ${problem}` : opened ? describePart(current) : '');
}

/** @param {(log: Log) => Promise<void>} step */
function enqueue(step) {
  const log = current;
  log.waiting++;
  log.work = log.work.then(() => (log === current ? step(log) : undefined)).then(() => '', (error) =>
    (isOutage(error) ? '' : explain(error))).then((problem) => {
    log.problem = problem;
    log.waiting--;
    if (log === current) showState();
  });
}

/** @param {number} id @param {Log['stream']} [stream] */
export function openLog(id, stream = 'output') {
  if (id !== job?.id) job = null;
  current = newLog(id, stream);
  pane.replaceChildren();
  find('#log-moves').hidden = true;
  showState();
}

function readOn() {
  if (current.waiting === 0 && !(current.ended && current.excerpt.to >= current.length)) enqueue(follow);
}

/**
 * Reads what is new, without holding up the caller: a job's file can be on a file system that hangs.
 * @param {import('./facts.js').Shown} record
 */
export function refreshLog(record) {
  job = record;
  // A retry begins its files afresh.
  const inFile = Boolean(record.output || (current.stream === 'error' && record.error));
  if (inFile && current.attempt > 0 && record.attempt !== current.attempt) openLog(record.id, current.stream);
  current.attempt = record.attempt ?? 0;
  showState();
  if (!record.tasks) readOn();
}

setInterval(() => {
  if (job?.state === 'running' && !job.tasks && !document.hidden && isLive()) readOn();
}, POLL_MS);

for (const stream of /** @type {const} */ (['output', 'error']))
  find(`#log-${stream}`).addEventListener('click', () => {
    openLog(current.id, stream);
    enqueue(follow);
  });
find('#log-beginning').addEventListener('click', () => enqueue(showBeginning));
find('#log-earlier').addEventListener('click', () => enqueue(showEarlier));
find('#log-later').addEventListener('click', () => enqueue(showLater));
find('#log-end').addEventListener('click', () => enqueue(showEnd));
