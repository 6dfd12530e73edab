// The chunks of one answer on their way to DSH. Whatever happens, they end in exactly one finish:
// DSH takes a stream that merely ends for a success.

/** @typedef {{type: string} & Record<string, any>} Chunk */

/** Characters that may wait for DSH. All answers share one pipe, so one can't be made to pause. */
export const MAX_UNREAD = 16_000_000;
const CHUNK_OVERHEAD = 100;

export class Generation {
  /** @type {{code: string, message: string} | undefined} Why it has failed, once it has. */
  failure;
  #keepsPartialText;
  #isChinese;
  #text = '';
  #isFinished = false;
  #onFinish;
  #unread = 0;
  /** @type {Chunk[]} */
  #queue = [];
  /** @type {{index: number, block: {type: string, text: string}} | undefined} */
  #openText;
  #wake = () => {};

  /**
   * @param {() => void} onFinish Called when the finish is queued, whether or not it is ever read.
   * @param {{keepsPartialText: boolean, isChinese: boolean}} options
   */
  constructor(onFinish, { keepsPartialText, isChinese }) {
    this.#isChinese = isChinese;
    this.#keepsPartialText = keepsPartialText;
    this.#onFinish = onFinish;
  }

  get isNeglected() {
    return this.#unread > MAX_UNREAD;
  }

  /** @param {Chunk} chunk */
  push(chunk) {
    if (this.#isFinished) return;
    if (chunk.type === 'block-start' && chunk.blockType !== 'tool-call') {
      this.#openText = { index: chunk.index, block: { type: chunk.blockType, text: '' } };
    } else if (chunk.type === 'block-end') {
      this.#openText = undefined;
    } else if (this.#openText && chunk.text !== undefined) {
      this.#openText.block.text += chunk.text;
    }
    if (chunk.type === 'text-delta' && this.#keepsPartialText) this.#text += chunk.text;
    if (chunk.reason?.failure) {
      const { code, message, zh } = chunk.reason.failure;
      chunk.reason.failure = { code, message: this.#isChinese ? zh : message };
    }
    if (chunk.reason?.kind === 'error') {
      this.failure = chunk.reason.failure;
      const heading = this.#isChinese ? '未完成的回答：' : 'The unfinished answer:';
      chunk.reason.failure = withPartialText(chunk.reason.failure, heading, this.#text.trim());
    }
    this.#isFinished = chunk.type === 'finish';
    this.#queue.push(chunk);
    this.#unread += CHUNK_OVERHEAD + (chunk.text?.length ?? 0);
    this.#wake();
    if (this.#isFinished) this.#onFinish();
  }

  /**
   * Ends the answer without the sidecar.
   * @param {'error' | 'aborted'} kind
   * @param {{code: string, message: string, zh: string}} failure
   */
  end(kind, { code, message, zh }) {
    if (this.#openText) this.push({ type: 'block-end', ...this.#openText });
    this.push({ type: 'finish', reason: { kind, failure: { code, message, zh } } });
  }

  /** @returns {AsyncGenerator<Chunk>} */
  async *chunks() {
    while (this.#queue.length > 0 || !this.#isFinished) {
      if (this.#queue.length === 0)
        await new Promise((resolve) => (this.#wake = () => resolve(undefined)));
      this.#unread = 0;
      yield* this.#queue.splice(0);
    }
  }
}

/**
 * DSH drops the text of a failed answer. It keeps the error, shows it in every profile, and never
 * gives it to the model.
 * @param {{code: string, message: string}} failure
 * @param {string} heading
 * @param {string} text
 */
function withPartialText({ code, message }, heading, text) {
  // An error of Google's can stream as text before it is known as one.
  const isQuoted = message.includes(text) && text.length > 20;
  if (!text || isQuoted) return { code, message };
  return { code, message: `${message}\n\n${heading}\n\n${text}` };
}
