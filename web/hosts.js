// The fleet: a table of its hosts, and a notice when it cannot be reached. A host in no fleet shows neither.
import { get } from './api.js';
import { find, make, reconcile, setTag, setText } from './dom.js';
import { count } from './format.js';

/**
 * @typedef {{name: string, state: string, draining: boolean, is_dispatcher: boolean, jobs: number,
 *   slots: number | null, slots_used: number}} Host
 */

let isAsking = false;

/** @param {HTMLElement} element @param {Host} host @param {string} own */
function updateHost(element, host, own) {
  setText(find('th span', element), host.name);
  setText(find('th .quiet', element), [host.name === own && 'this host', host.is_dispatcher && 'dispatcher'].filter(Boolean).join(', '));
  setTag(find('.tag', element), host.state === 'up' && host.draining ? 'draining' : host.state);
  setText(find('.slots', element), host.slots === null ? '' : `${count(host.slots_used)} of ${count(host.slots)}`);
}

/** @param {string} own */
async function loadHosts(own) {
  /** @type {{hosts: Host[]}} */
  const { hosts } = await get('hosts');
  reconcile(find('#hosts'), hosts, ({ name }) => name,
    () => make('tr', '', make('th', '', make('span'), make('span', 'quiet')), make('td', '', make('span', 'tag')), make('td', 'slots')),
    (element, host) => updateHost(element, host, own));
  find('#hosts-card').hidden = false;
}

/** @param {import('./api.js').Status} status */
function noticeWords({ fleet, fleet_error: error }) {
  if (error) return `The fleet cannot be reached, so only this host’s own jobs are shown: ${error}`;
  return fleet?.held ? `The fleet is held, and starts no job: ${fleet.held}` : '';
}

/**
 * The table is loaded beside the rest, so that a slow database does not hold up the page.
 * @param {import('./api.js').Status | null} status Null when nobody is signed in.
 */
export function showFleet(status) {
  setText(find('#fleet-notice'), status ? noticeWords(status) : '');
  if (!status?.fleet || status.fleet_error) {
    find('#hosts-card').hidden = true;
  } else if (!isAsking) {
    isAsking = true;
    loadHosts(status.fleet.host).catch(() => { find('#hosts-card').hidden = true; }).finally(() => { isAsking = false; });
  }
}
