// The subjects, with their proximity as a control.
import { find, make, reconcile, setTag, setText } from './dom.js';
import { count, tally, visible } from './format.js';

/** @typedef {import('./api.js').Subject} Subject */
/** @typedef {{choose: (name: string) => void, move: (name: string, proximity: string) => void}} Actions */

const PROXIMITIES = ['distant', 'near', 'in', 'out', 'closed'];

/** @param {string} name @param {Actions} actions */
function createSubject(name, actions) {
  const choose = make('button', 'name');
  setText(choose, name);
  choose.title = 'Show only its jobs';
  choose.addEventListener('click', () => actions.choose(name));

  const steps = make('div', 'steps', ...PROXIMITIES.map((proximity) => {
    const button = make('button');
    setTag(button, proximity);
    button.addEventListener('click', () => {
      if (proximity !== 'closed' || confirm(`Close ${visible(name)}? That can cancel its unfinished jobs.`))
        actions.move(name, proximity);
    });
    return button;
  }));
  steps.setAttribute('role', 'group');
  steps.setAttribute('aria-label', `Proximity of ${visible(name)}`);
  return make('li', '', choose, make('p', 'quiet'), steps);
}

/**
 * @param {import('./api.js').Overview} overview
 * @param {string | null} chosen
 * @param {boolean} mayMove
 * @param {Actions} actions
 */
export function showSubjects({ subjects, counts }, chosen, mayMove, actions) {
  // By name, so that a subject does not jump from under the pointer when it is moved.
  const sorted = [...subjects].sort((a, b) => a.subject.localeCompare(b.subject));
  reconcile(find('#subjects'), sorted, ({ uid, subject }) => `${uid} ${subject}`,
    ({ subject }) => createSubject(subject, actions),
    (element, { subject, proximity, nearest, jobs }) => {
      find('.name', element).setAttribute('aria-pressed', String(subject === chosen));
      setText(find('p', element), tally(jobs) + (nearest && nearest !== proximity ? `; ${nearest} by conditions` : ''));
      for (const button of find('.steps', element).querySelectorAll('button')) {
        button.setAttribute('aria-pressed', String(button.dataset.is === proximity));
        button.disabled = !mayMove;
      }
    });
  const more = counts.subjects - subjects.length;
  const note = more > 0 ? `${count(more)} more are farther off or have no jobs.` : '';
  setText(find('#subjects-note'), subjects.length > 0 ? note : 'None yet. A job names its subject with --for.');
}
