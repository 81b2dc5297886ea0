// A command and a name as `nigh list` shows them. The quoting follows src/format/shell.c.

const BARE_FIRST = /^[\w+.,/:@-]+$/; // a first word with = in it would be an assignment
const BARE = /^[\w+.,/:@%=-]+$/;
const CONTROLS = /[\p{Cc}\p{Noncharacter_Code_Point}\u2028-\u202e\u2066-\u2069]/gu;

/** @param {string} control */
function escaped(control) {
  if (control === '\n' || control === '\t') return control === '\n' ? '\\n' : '\\t';
  return [...new TextEncoder().encode(control)].map((byte) => `\\x${byte.toString(16).padStart(2, '0')}`).join('');
}

/** @param {string} word @param {number} index */
function quoteWord(word, index) {
  if ((index === 0 ? BARE_FIRST : BARE).test(word)) return word;
  const printable = word.search(CONTROLS) < 0;
  if (printable && !word.includes("'")) return `'${word}'`;
  if (printable && !/["$`\\!]/.test(word)) return `"${word}"`;
  return `$'${word.replace(/['\\]/g, '\\$&').replace(CONTROLS, escaped)}'`;
}

/** @param {string[]} argv */
export const quoteCommand = (argv) => argv.map(quoteWord).join(' ');

/**
 * At most so many whole characters, and an ellipsis if there were more.
 * @param {string} text @param {number} max
 */
export function shorten(text, max) {
  const characters = [...text.slice(0, 2 * max + 1)];
  return characters.length > max ? `${characters.slice(0, max).join('')}…` : text;
}
