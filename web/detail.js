// One job, in a dialog: why it is where it is, its usage, its output and its controls.
import { call, explain, fetchResult, get, isOutage } from './api.js';
import { find, make, reconcile, setTag, setTerms, setText } from './dom.js';
import { factsOf, nounOf, titleOf } from './facts.js';
import { linkLost } from './link.js';
import { openLog, refreshLog } from './log.js';
import { dismissNotices, press } from './press.js';
import { describeProgress, progressBar, setProgressBar } from './progress.js';
import { ask, withdrawQuestion } from './question.js';
import { waitFor } from './waiting.js';

/** @typedef {import('./facts.js').Shown} Shown */

const SAVING_MS = 60000; // for the browser to begin reading a download

const dialog = /** @type {HTMLDialogElement} */ (find('#detail'));
const bar = find('#detail-progress').appendChild(progressBar());

/** @param {number} id */
const newView = (id) => ({ id, job: /** @type {Shown | null} */ (null), asked: 0, shown: 0, isAsking: false });
let view = newView(0);

// Nobody waits for a service to end.
function updateWaiting() {
  const { job } = view;
  waitFor(dialog.open && !document.hidden && job?.ended_at === null && !job.service ? job.id : null);
}

/** @param {Shown | null} job */
function showControls(job) {
  const isOver = job?.ended_at !== null;
  if (isOver && view.isAsking) withdrawQuestion();
  if (isOver && find('#controls').contains(document.activeElement)) find('#close').focus();
  find('#controls').hidden = isOver;
  const mayBeCopied = job?.state === 'done' && job.result !== null && job.result_error === null;
  find('#result').hidden = typeof job?.result_bytes !== 'number' && !mayBeCopied;
  if (job === null) return;
  // Some of an array's tasks can be paused while others are not.
  find('#resume').hidden = !job.tasks;
  setText(find('#pause'), job.paused ? 'Resume' : 'Pause');
  setText(find('#cancel'), `Cancel ${nounOf(job)}`);
}

/** @param {Shown} job @param {{details: string[], changes: string[]}} why */
function showJob(job, why) {
  view.job = job;
  dialog.classList.remove('stale');
  updateWaiting();
  setText(find('#detail-title'), titleOf(job));
  setTag(find('#detail-state'), job.state);
  setText(find('#detail-reason'), job.reason ?? '');
  setText(find('#detail-report'), describeProgress(job));
  setProgressBar(bar, job);
  showControls(job);
  const sentences = [...why.details, ...why.changes];
  reconcile(find('#why'), sentences.length ? sentences : [job.reason ?? job.state], (_, index) => index,
    () => make('li'), setText);
  setTerms(find('#facts'), factsOf(job));
  refreshLog(job);
}

/** @param {string} refusal Such as that the job has been forgotten. */
function showRefusal(refusal) {
  dialog.classList.add('stale');
  setText(find('#detail-refusal'), refusal);
  showControls(null);
}

export async function refreshDetail() {
  const mine = view; // another job may be opened while this one's replies are on their way
  if (!dialog.open) return;
  const turn = ++mine.asked;
  /** @type {() => void} */
  const show = await Promise.all([get(`jobs/${mine.id}`), get(`jobs/${mine.id}/why`)]).then(
    ([job, why]) => () => showJob(job, why),
    (error) => () => (isOutage(error) ? linkLost : showRefusal)(explain(error)));
  if (mine !== view || turn < mine.shown) return;
  mine.shown = turn;
  setText(find('#detail-refusal'), '');
  show();
}

/** @param {number} id A job's or an array's. @param {boolean} mayControl */
export function openDetail(id, mayControl) {
  for (const button of find('#controls').querySelectorAll('button')) button.disabled = !mayControl;
  if (dialog.open && id === view.id) return;
  if (view.isAsking) withdrawQuestion();
  view = newView(id);
  for (const part of ['#detail-state', '#detail-reason', '#detail-refusal', '#detail-report', '#why', '#facts'])
    find(part).replaceChildren();
  bar.hidden = true;
  setText(find('#detail-title'), `#${id}`);
  dialog.classList.remove('stale');
  showControls(null);
  openLog(id);
  dismissNotices();
  if (!dialog.open) dialog.showModal();
  updateWaiting();
  refreshDetail();
}

export const closeDetail = () => dialog.close();

/** @type {Record<string, (job: Shown) => boolean>} */
const EFFECTS = {
  Pause: (job) => job.paused === true,
  Resume: (job) => job.paused === false,
  Cancel: (job) => job.state === 'cancelled' || (job.reason ?? '').startsWith('stopping: cancelled'),
};

/** @param {Shown} job @param {keyof typeof EFFECTS} deed */
async function control(job, deed) {
  await press({
    what: `${deed} ${nounOf(job)} ${job.id}`,
    send: () => call('POST', `jobs/${job.id}/${deed.toLowerCase()}`),
    tookEffect: async () => EFFECTS[deed](await get(`jobs/${job.id}`)),
  });
  refreshDetail();
}

/** @param {Shown} job */
async function cancel(job) {
  const mine = view;
  const noun = nounOf(job);
  const outcome = {
    job: job.state === 'queued' ? 'It will not run.' : 'It will be stopped, and cannot be resumed.',
    array: 'All of its unfinished tasks will be cancelled.',
    service: 'It will be stopped for good, and no request will start it again.',
  }[noun];
  mine.isAsking = true;
  const agreed = await ask(`Cancel ${noun} ${job.id}? ${outcome}`, `Cancel the ${noun}`);
  mine.isAsking = false;
  if (agreed) await control(job, 'Cancel');
}

/** @param {Shown} job */
async function download({ id }) {
  /** @type {Awaited<ReturnType<typeof fetchResult>> | undefined} */
  let result;
  await press({ what: `Download the result of job ${id}`, send: async () => { result = await fetchResult(id); } });
  if (!result) return;
  const href = URL.createObjectURL(result.blob);
  Object.assign(make('a'), { href, download: result.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
}

/**
 * The second click of a double-click would undo the first, or repeat it.
 * @param {string} button @param {(job: Shown) => void} action
 */
function onPress(button, action) {
  find(button).addEventListener('click', ({ detail: clicks }) => {
    if (clicks <= 1 && view.job) action(view.job);
  });
}

onPress('#pause', (job) => control(job, job.paused ? 'Resume' : 'Pause'));
onPress('#resume', (job) => control(job, 'Resume'));
onPress('#cancel', cancel);
onPress('#download', download);
find('#close').addEventListener('click', closeDetail);
document.addEventListener('visibilitychange', updateWaiting);
dialog.addEventListener('close', () => {
  if (dialog.open) return; // the event comes late, and another job may be open by now
  if (view.isAsking) withdrawQuestion();
  view = newView(0);
  openLog(0);
  updateWaiting();
});
