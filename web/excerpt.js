// A stretch of a job's output as elements. It grows at its end and never rewrites a finished line, so a
// selection lasts. It is made of blocks that know their offsets, so that either end can be dropped, and so
// that the browser lays out only the one that grows.
import { make, setText } from './dom.js';
import { bytes } from './format.js';
import { Terminal } from './terminal.js';

/** @typedef {{element: HTMLElement, from: number, weight: number}} Block */

// A weight stands for memory and the work of layout. A character weighs 1.
const ELEMENT_WEIGHT = 40;
const BLOCK_WEIGHT = 16384;
const SLICE_BYTES = 4096;
export const NEWLINE = 10;

/** @param {import('./terminal.js').Run} run */
function drawRun({ text, style }) {
  const element = make('span', style);
  setText(element, text);
  return element;
}

export class Excerpt {
  /** @type {Block[]} */
  #blocks = [];
  #terminal = new Terminal();
  /** @type {HTMLElement | null} The unfinished line, if the last block is open. */
  line = null;

  /** @param {HTMLElement} parent @param {number} offset */
  constructor(parent, offset) {
    this.parent = parent;
    this.from = this.to = offset;
  }

  get weight() {
    return this.#blocks.reduce((sum, block) => sum + block.weight, 0);
  }

  /** @param {import('./terminal.js').Run[]} settled */
  #draw(settled) {
    if (this.line === null) {
      this.line = make('span');
      this.#blocks.push({ element: this.parent.appendChild(make('div', '', this.line)), from: this.to, weight: 0 });
    }
    const block = this.#blocks[this.#blocks.length - 1];
    if (settled.length > 0) {
      this.line.replaceChildren(...settled.map(drawRun));
      this.line = block.element.appendChild(make('span'));
      block.weight += settled.reduce((sum, { text }) => sum + text.length + ELEMENT_WEIGHT, ELEMENT_WEIGHT);
    }
    this.line.replaceChildren(...this.#terminal.line().map(drawRun));
    return block;
  }

  #closeBlock() {
    if (this.line !== null) this.#draw(this.#terminal.settle());
    this.line = null;
  }

  /**
   * @param {Uint8Array} data What follows `to`.
   * @param {number} weightMax
   * @param {boolean} dropsOldest To make room. Otherwise it takes only what fits.
   */
  append(data, weightMax, dropsOldest) {
    for (let rest = data; rest.length > 0 && (dropsOldest || this.weight < weightMax);) {
      const slice = rest.subarray(0, rest.lastIndexOf(NEWLINE, SLICE_BYTES) + 1 || SLICE_BYTES);
      rest = rest.subarray(slice.length);
      const { weight } = this.#draw(this.#terminal.write(slice));
      this.to += slice.length;
      if (weight > (slice[slice.length - 1] === NEWLINE ? BLOCK_WEIGHT : 2 * BLOCK_WEIGHT)) this.#closeBlock();
      if (dropsOldest) this.dropOldest(weightMax);
    }
  }

  /** @param {number} size Of what the log has lost at `to`. */
  skip(size) {
    this.#closeBlock();
    this.#terminal = new Terminal();
    this.#draw([{ text: `[${bytes(size)} not kept]`, style: 'gap' }]);
    this.to += size;
    this.#closeBlock();
  }

  /** Shows half a character at the very end for what it is. */
  finish() {
    if (this.line !== null) this.#draw(this.#terminal.write(new Uint8Array(), true));
  }

  /** @param {number} weightMax */
  dropOldest(weightMax) {
    while (this.weight > weightMax && this.#blocks.length > 1) {
      this.#blocks.shift()?.element.remove();
      this.from = this.#blocks[0].from;
    }
  }

  /** @param {number} weightMax */
  dropNewest(weightMax) {
    while (this.weight > weightMax && this.#blocks.length > 1) {
      const [block] = this.#blocks.splice(-1);
      block.element.remove();
      this.to = block.from;
      this.line = null;
      this.#terminal = new Terminal();
    }
  }

  /** @param {Excerpt} earlier It ends where this begins, and is used up. */
  prepend(earlier) {
    earlier.#closeBlock();
    this.parent.prepend(...earlier.#blocks.map(({ element }) => element));
    this.#blocks.unshift(...earlier.#blocks);
    this.from = earlier.from;
  }

  /** @param {HTMLElement} parent Whose children it replaces. */
  moveTo(parent) {
    parent.replaceChildren(...this.#blocks.map(({ element }) => element));
    this.parent = parent;
  }
}
