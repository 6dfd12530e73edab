// The chunks of one answer on their way to DSH. Whatever happens, they end in exactly one finish:
// DSH takes a stream that merely ends for a success.

/** @typedef {{type: string} & Record<string, any>} Chunk */

export class Generation {
  isFinished = false;
  /** @type {Chunk[]} */
  #queue = [];
  /** @type {{index: number, block: {type: string, text: string}} | undefined} */
  #openText;
  #wake = () => {};

  /** @param {Chunk} chunk */
  push(chunk) {
    if (this.isFinished) return;
    if (chunk.type === 'block-start' && chunk.blockType !== 'tool-call') {
      this.#openText = { index: chunk.index, block: { type: chunk.blockType, text: '' } };
    } else if (chunk.type === 'block-end') {
      this.#openText = undefined;
    } else if (this.#openText && chunk.text !== undefined) {
      this.#openText.block.text += chunk.text;
    }
    this.isFinished = chunk.type === 'finish';
    this.#queue.push(chunk);
    this.#wake();
  }

  /**
   * Ends the answer without the sidecar.
   * @param {'error' | 'aborted'} kind
   * @param {{code: string, message: string}} failure
   */
  end(kind, { code, message }) {
    if (this.#openText) this.push({ type: 'block-end', ...this.#openText });
    this.push({ type: 'finish', reason: { kind, failure: { code, message } } });
  }

  /** @returns {AsyncGenerator<Chunk>} */
  async *chunks() {
    while (this.#queue.length > 0 || !this.isFinished) {
      if (this.#queue.length === 0) await new Promise((resolve) => (this.#wake = () => resolve(undefined)));
      yield* this.#queue.splice(0);
    }
  }
}
