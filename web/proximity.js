// A subject's proximity as a row of buttons. It is one tab stop, and the arrow keys move within it. They set
// nothing, as they would in a group of radio buttons, since each step freezes, thaws or cancels jobs.
import { make, setTag, setText } from './dom.js';

export const PROXIMITIES = ['distant', 'near', 'in', 'out', 'closed'];

/** @param {HTMLElement} steps */
const shownButtons = (steps) => [...steps.querySelectorAll('button')].filter((button) => !button.hidden);

/** @param {HTMLElement} steps */
function placeTabStop(steps) {
  const buttons = shownButtons(steps);
  const stop = buttons.find((button) => button === document.activeElement)
    ?? buttons.find((button) => button.getAttribute('aria-pressed') === 'true') ?? buttons[0];
  for (const button of buttons) button.tabIndex = button === stop ? 0 : -1;
}

/** @param {HTMLElement} steps @param {KeyboardEvent} event */
function moveFocus(steps, event) {
  const buttons = shownButtons(steps);
  const at = buttons.findIndex((button) => button === event.target);
  const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: buttons.length - 1 }[event.key];
  if (to === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  buttons[to]?.focus();
}

/** @param {string} label @param {(proximity: string) => void} move @param {() => void} edit */
export function createSteps(label, move, edit) {
  const context = make('button', 'edit', new Text('Set context'));
  context.addEventListener('click', edit);
  const steps = make('div', 'steps', context, ...PROXIMITIES.map((proximity) => {
    const button = make('button');
    setTag(button, proximity);
    button.addEventListener('click', () => move(proximity));
    return button;
  }));
  steps.setAttribute('role', 'toolbar');
  steps.setAttribute('aria-label', label);
  steps.addEventListener('keydown', (event) => moveFocus(steps, event));
  steps.addEventListener('focusin', () => placeTabStop(steps));
  steps.addEventListener('focusout', () => placeTabStop(steps));
  return steps;
}

/**
 * @param {HTMLElement} steps
 * @param {{proximity: string | null, enabled: boolean, onlyConditions: boolean}} state Jobs with conditions are
 *   moved by context and by `closed`, so a subject that has no others offers just those two.
 */
export function updateSteps(steps, { proximity, enabled, onlyConditions }) {
  const hadFocus = steps.contains(document.activeElement);
  for (const button of steps.querySelectorAll('button')) {
    const { is } = button.dataset;
    if (is) button.setAttribute('aria-pressed', String(is === proximity));
    button.hidden = is ? onlyConditions && is !== 'closed' : !onlyConditions;
    if (is === 'closed') setText(button, onlyConditions ? 'Close' : is); // alone, the word would read as a state
    button.disabled = !enabled;
  }
  if (hadFocus && !shownButtons(steps).some((button) => button === document.activeElement)) shownButtons(steps)[0].focus();
  placeTabStop(steps);
}
