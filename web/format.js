// Values as words.

const CONTROL_PICTURES = 0x2400;

/**
 * Makes control characters, and those that reorder text, into ones that can be seen.
 * @param {string} text
 */
export function visible(text) {
  return text
    .replace(/[\x00-\x08\x0b-\x1f]/g, (control) => String.fromCharCode(CONTROL_PICTURES + control.charCodeAt(0)))
    .replace(/[\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, '\ufffd');
}

/** @param {number} value */
export const count = (value) => value.toLocaleString('en');

/** @param {number | null} seconds */
export function duration(seconds) {
  if (seconds === null) return '–';
  if (seconds < 9.95) return `${seconds.toFixed(1)} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${(seconds / 3600).toFixed(1)} h` : `${(seconds / 86400).toFixed(1)} days`;
}

/** @param {number | null} size */
export function bytes(size) {
  if (size === null) return '–';
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), units.length - 1);
  const value = size / 1024 ** power;
  return `${value.toFixed(power > 0 && value < 10 ? 1 : 0)} ${units[power]}`;
}

/**
 * Such as "2 running, 5 queued".
 * @param {import('./api.js').Counts} jobs
 */
export function tally(jobs) {
  const states = /** @type {const} */ (['running', 'frozen', 'queued']);
  return states.filter((state) => jobs[state]).map((state) => `${count(jobs[state])} ${state}`).join(', ') || 'no jobs';
}
