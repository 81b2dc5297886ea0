// Asks before something that cannot be undone. One gesture never counts as two presses, here or anywhere on
// the page: not a double-click, a double tap or a held Enter.
import { field, find, setText } from './dom.js';

const SETTLE_MS = 600; // longer than the gap in a double tap, which not every browser counts as such

const dialog = /** @type {HTMLDialogElement} */ (find('#question'));
const yes = field('#question-yes');
let settling = 0;

/** @param {string} question @param {string} deed The words on the button that agrees. @returns {Promise<boolean>} */
export function ask(question, deed) {
  if (dialog.open) return Promise.resolve(false);
  setText(find('#question-text'), question);
  setText(yes, deed);
  yes.disabled = true;
  clearTimeout(settling);
  settling = setTimeout(() => { yes.disabled = false; }, SETTLE_MS);
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener('close', () => resolve(dialog.returnValue === 'yes'), { once: true });
  });
}

/** Closes an open question as if the answer were no. */
export const withdrawQuestion = () => dialog.close();

yes.addEventListener('click', () => dialog.close('yes'));
find('#question-no').addEventListener('click', ({ detail: clicks }) => {
  if (clicks === 0 || !yes.disabled) dialog.close();
});

// The first click can open or close a dialog, or move a row, and so put another button under the second.
/** @type {Element | null} */
let firstClicked = null;
document.addEventListener('click', (event) => {
  const button = event.target instanceof Element ? event.target.closest('button') : null;
  if (event.detail === 1) firstClicked = button;
  if (event.detail <= 1 || button === null || button === firstClicked) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
document.addEventListener('keydown', (event) => {
  if (event.repeat && event.key === 'Enter') event.preventDefault();
}, { capture: true });
