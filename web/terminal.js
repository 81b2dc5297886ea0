// Turns a program's output into lines of styled text. It follows what moves within a line, and drops every
// other escape sequence, so that output can neither hide earlier lines nor set a title or make a link.
// Input may be split anywhere.

/** @typedef {{text: string, style: string}} Run The style is a list of classes, all from this file. */

const LINE_MAX = 4096; // characters that can still be overwritten
const COLUMNS = 200; // how far the cursor can move over nothing
const PARAMETERS_MAX = 128;
const STRING_MAX = 4096; // a title or link that never ends must not swallow the rest

// Black and white are left to the theme, in which one of them could not be read.
const HUES = ['', 'red', 'green', 'yellow', 'blue', 'magenta', 'cyan', ''];
const PLAIN = { colour: '', ground: '', bold: '', dim: '', italic: '', underline: '', inverse: '' };
/** @type {Record<number, Partial<typeof PLAIN>>} */
const ATTRIBUTES = {
  0: PLAIN, 1: { bold: 'bold' }, 2: { dim: 'dim' }, 3: { italic: 'italic' }, 4: { underline: 'underline' },
  7: { inverse: 'inverse' }, 22: { bold: '', dim: '' }, 23: { italic: '' }, 24: { underline: '' }, 27: { inverse: '' },
  39: { colour: '' }, 49: { ground: '' },
};

/** @param {number[]} levels Of red, green and blue. */
function nearestHue(levels) {
  const [least, most] = [Math.min(...levels), Math.max(...levels)];
  if (most - least < most / 4) return '';
  return HUES[levels.reduce((bits, level, at) => bits | (level > (least + most) / 2 ? 1 << at : 0), 0)];
}

/** @param {number} index Among the 256 colours. */
function indexedHue(index) {
  if (index < 16) return index === 8 ? 'grey' : HUES[index % 8];
  return index < 232 ? nearestHue([36, 6, 1].map((step) => Math.floor((index - 16) / step) % 6)) : '';
}

/** @param {number[]} codes What follows 38 or 48, from which it takes its own. */
function takeHue(codes) {
  return codes.shift() === 5 ? indexedHue(codes.shift() ?? 0) : nearestHue(codes.splice(0, 3));
}

/** @param {string} parameter Such as 4:3 or 38:2::255:0:0, which it gives as the codes of the older form. */
function toCodes(parameter) {
  const [code, ...rest] = parameter.split(':').map(Number);
  if (code === 4 && rest[0] === 0) return [24];
  if (![38, 48, 58].includes(code) || rest.length === 0) return [code];
  return [code, rest[0], ...rest.slice(rest[0] === 5 ? -1 : -3)];
}

/** @param {Run[]} runs @param {string} text @param {string} style */
function extend(runs, text, style) {
  const last = runs[runs.length - 1];
  if (last?.style === style) last.text += text;
  else runs.push({ text, style });
}

export class Terminal {
  #decoder = new TextDecoder();
  /** @type {'text' | 'escape' | 'designation' | 'sequence' | 'string'} */
  #mode = 'text';
  #held = ''; // of the sequence or string so far
  #pen = { ...PLAIN };
  #style = '';
  /** @type {Run[]} One for each character of the present line. */
  #cells = [];
  #column = 0;
  /** @type {Run[]} */
  #settled = [];

  /**
   * @param {Uint8Array} data @param {boolean} [isLast]
   * @returns {Run[]} The text that can no longer change.
   */
  write(data, isLast = false) {
    for (const character of this.#decoder.decode(data, { stream: !isLast })) this.#take(character);
    return this.#settled.splice(0);
  }

  /** The line that can still change. */
  line() {
    /** @type {Run[]} */
    const runs = [];
    for (const { text, style } of this.#cells) extend(runs, text, style);
    return runs;
  }

  /** Takes the present line as it stands, and goes on after it. */
  settle() {
    this.#settle();
    return this.#settled.splice(0);
  }

  #settle() {
    for (const { text, style } of this.#cells) extend(this.#settled, text, style);
    this.#cells = [];
    this.#column = 0;
  }

  /** @param {string} character */
  #take(character) {
    const mode = this.#mode;
    if (character === '\x1b') {
      this.#mode = 'escape';
    } else if (mode === 'string') {
      this.#held += character;
      if ('\x07\x9c\n'.includes(character) || this.#held.length > STRING_MAX) this.#mode = 'text';
      if (character === '\n') this.#print(character);
    } else if (mode === 'text' || character < ' ' || character > '~') {
      this.#mode = 'text';
      this.#print(character);
    } else if (mode === 'sequence') {
      this.#held += character;
      if (character >= '@' || this.#held.length > PARAMETERS_MAX) this.#mode = 'text';
      if (character >= '@' && /^[\d;:]*.$/.test(this.#held)) this.#obey(character, this.#held.slice(0, -1));
    } else {
      this.#held = '';
      if (character < '0') this.#mode = 'designation';
      else if (mode === 'escape' && character === '[') this.#mode = 'sequence';
      else this.#mode = mode === 'escape' && ']PX^_'.includes(character) ? 'string' : 'text';
    }
  }

  /** @param {string} character */
  #print(character) {
    if (character === '\n') {
      this.#settle();
      extend(this.#settled, '\n', '');
    } else if (character === '\r') {
      this.#column = 0;
    } else if (character === '\b') {
      this.#column = Math.max(this.#column - 1, 0);
    } else if (!'\x07\x0e\x0f'.includes(character)) {
      if (this.#column >= LINE_MAX) this.#settle();
      while (this.#cells.length < this.#column) this.#cells.push({ text: ' ', style: '' });
      this.#cells[this.#column++] = { text: character, style: this.#style };
    }
  }

  /** @param {string} command @param {string} parameters */
  #obey(command, parameters) {
    const count = parseInt(parameters, 10) || 0;
    const moveTo = (/** @type {number} */ column) => {
      this.#column = Math.max(0, Math.min(column, Math.max(this.#cells.length, COLUMNS)));
    };
    if (command === 'm') this.#setPen(parameters.split(';').flatMap(toCodes));
    else if (command === 'G') moveTo(count - 1);
    else if (command === 'C') moveTo(this.#column + (count || 1));
    else if (command === 'D') moveTo(this.#column - (count || 1));
    else if (command === 'K' && count === 1) this.#cells.fill({ text: ' ', style: '' }, 0, this.#column + 1);
    else if (command === 'K' && count === 2) this.#cells = [];
    else if ('KJ'.includes(command) && count === 0) this.#cells.splice(this.#column);
  }

  /** @param {number[]} codes */
  #setPen(codes) {
    const pen = this.#pen;
    for (let code; (code = codes.shift()) !== undefined;) {
      const [tens, units] = [Math.floor(code / 10), code % 10];
      if (code in ATTRIBUTES) {
        Object.assign(pen, ATTRIBUTES[code]);
      } else if (code === 58) {
        takeHue(codes); // of an underline
      } else if ([3, 4, 9, 10].includes(tens)) {
        const hue = units === 8 ? takeHue(codes) : indexedHue(units + (tens > 4 ? 8 : 0));
        if (tens === 3 || tens === 9) pen.colour = hue;
        else pen.ground = `on-${hue || 'grey'}`;
      }
    }
    this.#style = Object.values(pen).filter(Boolean).join(' ');
  }
}
