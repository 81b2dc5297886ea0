// Changes a subject's context, and the form that shows and edits it.
import { call, get } from './api.js';
import { field, find, make, reconcile, setText } from './dom.js';
import { duration } from './format.js';
import { press } from './press.js';
import { ask } from './question.js';

/** @typedef {{context: Record<string, string>, expires_at: Record<string, string>}} Context */
/** @typedef {{identity: import('./api.js').Identity, chosen: string | null, refresh: () => void}} Page */
/** @typedef {{key: string, value: string, expires?: string}} Change An empty value removes the key. */

const editor = /** @type {HTMLDetailsElement} */ (find('#context-editor'));
const input = (/** @type {string} */ name) => field(`#context [name=${name}]`);
const typed = (/** @type {string} */ name) => input(name).value.trim();

/** @type {Page | null} */
let page = null;
let clockLeadMs = 0; // of the agent's clock over the browser's
let reads = 0;
let likely = '';

/** @param {string} subject @returns {Promise<Context>} */
const readContext = async (subject) => (await get('subjects', { subject })).subjects[0];

/**
 * Asks first if that closes the subject.
 * @param {string} subject @param {Change} change @param {(message: string) => void} [refused]
 */
export async function changeContext(subject, { key, value, expires }, refused) {
  const closes = `${key}=${value}`.toLowerCase() === 'proximity=closed';
  if (closes && !(await ask(`Close ${subject}? That can cancel its unfinished jobs.`, 'Close it'))) return false;
  const body = { context: { [key]: value }, expires: expires || undefined };
  const done = await press({
    what: key === 'proximity' && value ? `Move ${subject} to ${value}` : `Change ${key} for ${subject}`,
    send: () => call('PUT', `subjects/${encodeURIComponent(subject)}/context`, body),
    tookEffect: async () => ((await readContext(subject)).context[key.toLowerCase()] ?? '') === value,
    refused,
  });
  page?.refresh();
  return done;
}

function clearOutcome() {
  for (const output of ['#context-result', '#context-problem']) setText(find(output), '');
  for (const box of editor.querySelectorAll('input')) box.removeAttribute('aria-invalid');
  find('#context-question').hidden = true;
}

/** @param {string} message */
function showRefusal(message) {
  setText(find('#context-problem'), `Nothing was changed: ${message}`);
  const about = /^(expires|subject)\b|context (key)/.exec(message);
  const culprit = input(about?.[1] ?? about?.[2] ?? 'value');
  culprit.setAttribute('aria-invalid', 'true');
  culprit.focus();
  find('#context-problem').scrollIntoView({ block: 'nearest' });
}

/** @param {string} subject @param {Change} change */
async function send(subject, change) {
  clearOutcome();
  if (!(await changeContext(subject, change, showRefusal))) return;
  setText(find('#context-result'), `${change.value ? 'Set' : 'Removed'} ${change.key} for ${subject}.`);
  await showValues();
}

const sendForm = () => send(typed('subject'), { key: typed('key'), value: typed('value'), expires: typed('expires') });

/** @param {string} subject @param {string} key */
function createValue(subject, key) {
  const remove = make('button');
  setText(remove, 'Remove');
  remove.setAttribute('aria-label', `Remove ${key}`);
  remove.addEventListener('click', () => {
    find('#context-values').focus(); // since this button is about to go
    send(subject, { key, value: '' });
  });
  return make('li', '', make('code'), make('span', 'quiet'), remove);
}

/** @param {string | undefined} at */
function expiryWords(at) {
  return at ? `expires in ${duration(Math.max(Date.parse(at) - Date.now() - clockLeadMs, 0) / 1000)}` : 'never expires';
}

async function showValues() {
  const subject = typed('subject');
  const read = ++reads;
  if (!editor.open) return;
  // An outage is the page's to report, and a name that is refused gets its error when the form is sent.
  const held = subject ? await readContext(subject).catch(() => null) : null;
  if (read !== reads) return;
  const values = Object.entries(held?.context ?? {})
    .filter(([key, value]) => key !== 'proximity' || value !== 'distant' || held?.expires_at[key])
    .sort(([a], [b]) => a.localeCompare(b));
  find('#context-values').hidden = held === null;
  setText(find('#context-values h3'), `${values.length > 0 ? 'Set' : 'Nothing is set'} for ${subject}`);
  reconcile(find('#context-values ul'), values, ([key]) => `${key} ${subject}`, ([key]) => createValue(subject, key),
    (element, [key, value]) => {
      setText(find('code', element), `${key}=${value}`);
      setText(find('span', element), expiryWords(held?.expires_at[key]));
    });
}

/** A name that no subject has is more often a slip than a wish for another subject. */
async function checkSubjectAndSend() {
  clearOutcome();
  const name = typed('subject');
  if (!page || !name || name === page.identity.subject) return sendForm();
  /** @type {import('./api.js').Subject[]} */
  let similar = [];
  const answered = await press({
    what: `Change ${typed('key')} for ${name}`,
    send: async () => { similar = (await get('overview', { limit: 0, subject_search: name })).subjects; },
    refused: showRefusal,
  });
  if (!answered || name !== typed('subject')) return;
  likely = similar[0]?.subject ?? '';
  if (likely === name) return sendForm();
  setText(find('#context-question p'), `There is no subject “${name}”. ${likely ? `Did you mean “${likely}”?` : 'Create it?'}`);
  setText(find('#context-likely'), `Use ${likely}`);
  setText(find('#context-create'), `Create ${name}`);
  find('#context-likely').hidden = !likely;
  find('#context-question').hidden = false;
  find('#context-question').focus();
}

/** @param {Page} present @param {number} nowMs On the agent's clock. */
export function showContextEditor(present, nowMs) {
  if (present.chosen !== null && present.chosen !== page?.chosen && !editor.contains(document.activeElement)) {
    input('subject').value = present.chosen;
    clearOutcome();
  }
  page = present;
  clockLeadMs = nowMs - Date.now();
  editor.hidden = !present.identity.scopes.includes('context');
  showValues();
}

/** @param {string} subject */
export function editContext(subject) {
  editor.open = true;
  input('subject').value = subject;
  input('key').focus();
  clearOutcome();
  showValues();
}

find('#context').addEventListener('submit', (event) => {
  event.preventDefault();
  checkSubjectAndSend();
});
find('#context').addEventListener('input', clearOutcome);
input('subject').addEventListener('input', showValues);
editor.addEventListener('toggle', showValues);
find('#context-likely').addEventListener('click', () => {
  input('subject').value = likely;
  input('value').focus();
  sendForm();
});
find('#context-create').addEventListener('click', () => {
  input('value').focus();
  sendForm();
});
