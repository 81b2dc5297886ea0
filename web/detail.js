// One job, in a dialog: why it is where it is, its usage, its output and its controls.
import { call, explain, fetchResult, get } from './api.js';
import { find, make, reconcile, setTag, setTerms, setText } from './dom.js';
import { bytes, duration } from './format.js';
import { waitFor } from './waiting.js';

const LOG_CHARACTERS_MAX = 200000;
const LOG_READS_MAX = 4; // in one refresh
const SAVING_MS = 60000; // for the browser to begin reading a download

const dialog = /** @type {HTMLDialogElement} */ (find('#detail'));

/** @param {number} id */
const newView = (id) => ({
  id, unfinished: false, paused: false, confirming: false, reading: false,
  log: { text: '', offset: 0, ended: false, cut: false, decoder: new TextDecoder() },
});
let view = newView(0);

const updateWaiting = () => waitFor(dialog.open && view.unfinished && !document.hidden ? view.id : null);

/** @param {import('./api.js').JobRecord} job */
function optionalFacts(job) {
  const { account, resources, cleanup_outcome: cleanup, result_bytes: size, result_error: resultError } = job;
  return [
    ['Need', job.need_from ? job.need ?? '' : '', job.need_from ?? ''],
    ['Account', account ?? ''],
    ['Resources', Object.entries(resources).map(([name, count]) => `${name}=${count}`).join(', ')],
    ['Result', resultError ? 'not kept' : size === null ? '' : bytes(size), resultError ?? ''],
    ['Cleanup', cleanup?.state ?? '', cleanup?.reason ?? ''],
  ].filter(([, value]) => value);
}

/** @param {import('./api.js').JobRecord} job @param {{details: string[], changes: string[]}} why */
function showJob(job, why) {
  const { usage } = job;
  view.paused = job.paused;
  view.unfinished = job.ended_at === null;
  updateWaiting();
  setText(find('#detail-title'), `#${job.id} ${(job.name ?? job.argv.join(' ')).slice(0, 200)}`);
  setTag(find('#detail-state'), job.state);
  setText(find('#detail-reason'), job.reason ?? '');
  setText(find('#pause'), job.paused ? 'Resume' : 'Pause');
  if (job.ended_at && find('#controls').contains(document.activeElement)) find('#close').focus();
  find('#controls').hidden = job.ended_at !== null;
  const mayBeCopied = job.state === 'done' && job.result !== null && job.result_error === null;
  find('#result').hidden = job.result_bytes === null && !mayBeCopied;
  const sentences = [...why.details, ...why.changes];
  reconcile(find('#why'), sentences.length ? sentences : [job.reason ?? job.state], (_, index) => index,
    () => make('li'), setText);
  setTerms(find('#facts'), [
    ['Command', job.argv.join(' ').slice(0, 4000)],
    ['For', job.for === null ? '–' : `${job.for} (${job.proximity})`, job.when?.join(', ') ?? ''],
    ...optionalFacts(job),
    ['Submitted', new Date(job.submitted_at).toLocaleString()],
    ['CPU weight', job.weight === 0 ? 'idle' : String(job.weight ?? '–')],
    ['Ran', duration(job.run_s)],
    ['Frozen', duration(job.frozen_s)],
    ['CPU time', duration(usage.cpu_s)],
    ['Waited for a CPU', duration(usage.wait_s)],
    ['Peak memory', bytes(usage.memory_peak_bytes)],
    ['Disk', bytes(usage.io_bytes)],
    ['Received', bytes(usage.net_rx_bytes)],
    ['Sent', bytes(usage.net_tx_bytes)],
  ]);
}

/** @param {typeof view} of */
async function readLog({ id, log }) {
  for (let reads = 0; reads < LOG_READS_MAX && !log.ended; reads++) {
    const piece = await get(`jobs/${id}/logs`, { offset: log.offset });
    const data = Uint8Array.from(atob(piece.data_base64), (character) => character.charCodeAt(0));
    if (piece.skipped > 0) log.text += `\n[${bytes(piece.skipped)} not kept]\n`;
    log.text += log.decoder.decode(data, { stream: !piece.ended });
    log.cut ||= log.text.length > LOG_CHARACTERS_MAX;
    log.text = log.text.slice(-LOG_CHARACTERS_MAX);
    log.offset = piece.next;
    log.ended = piece.ended;
    // A job's own file has no cap, and can be emptied.
    if (piece.file && (piece.length < piece.next || piece.length - piece.next > LOG_CHARACTERS_MAX)) {
      log.offset = Math.max(piece.length - LOG_CHARACTERS_MAX, 0);
      log.cut = log.offset > 0;
      log.text = '';
      log.ended = false;
    }
    if (data.length === 0) break;
  }
}

function showLog() {
  const pane = find('#log');
  const following = pane.scrollTop + pane.clientHeight >= pane.scrollHeight - 4;
  const note = view.log.cut ? `[nigh logs ${view.id} has the earlier output]\n` : '';
  setText(pane, note + view.log.text.replaceAll('\r\n', '\n'));
  if (following) pane.scrollTop = pane.scrollHeight;
}

export async function refreshDetail() {
  const mine = view; // another job may be opened while this one's replies are on their way
  if (!dialog.open || mine.reading) return;
  mine.reading = true;
  try {
    const [job, why] = await Promise.all([get(`jobs/${mine.id}`), get(`jobs/${mine.id}/why`)]);
    if (mine === view) showJob(job, why);
    await readLog(mine);
    if (mine === view) showLog();
  } catch (error) {
    if (mine === view) setText(find('#log'), `${mine.log.text}\n[${explain(error)}]`.trimStart());
  } finally {
    mine.reading = false;
  }
}

/** @param {boolean} confirming */
function setConfirming(confirming) {
  view.confirming = confirming;
  setText(find('#cancel'), confirming ? 'Really cancel it?' : 'Cancel job');
}

/** @param {number} id @param {boolean} mayControl */
export function openDetail(id, mayControl) {
  view = newView(id);
  for (const part of ['#detail-state', '#detail-reason', '#detail-problem', '#why', '#facts', '#log'])
    find(part).replaceChildren();
  setText(find('#detail-title'), `#${id}`);
  setConfirming(false);
  find('#controls').hidden = true;
  find('#result').hidden = true;
  for (const button of find('#controls').querySelectorAll('button')) button.disabled = !mayControl;
  dialog.showModal();
  refreshDetail();
}

export const closeDetail = () => dialog.close();

/** @param {string} deed */
async function control(deed) {
  const problem = await call('POST', `jobs/${view.id}/${deed}`).then(() => '', explain);
  setText(find('#detail-problem'), problem);
  refreshDetail();
}

async function download() {
  const { name, blob } = await fetchResult(view.id);
  const href = URL.createObjectURL(blob);
  Object.assign(make('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
}

find('#download').addEventListener('click', async () => {
  setText(find('#detail-problem'), await download().then(() => '', explain));
});
dialog.addEventListener('close', updateWaiting);
document.addEventListener('visibilitychange', updateWaiting);
find('#close').addEventListener('click', closeDetail);
find('#pause').addEventListener('click', () => control(view.paused ? 'resume' : 'pause'));
find('#cancel').addEventListener('blur', () => setConfirming(false));
find('#cancel').addEventListener('click', () => {
  if (view.confirming) control('cancel');
  setConfirming(!view.confirming);
});
