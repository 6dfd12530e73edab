// What the floor and the plugin have in common, so that one scenario runs on both.

import assert from 'node:assert/strict';

/**
 * @typedef {object} Client
 * @property {(options?: ChatOptions) => Promise<Chat>} chat
 * @property {() => Promise<void>} restart Restarts DSH, if there is one.
 * @property {() => Promise<void>} close
 *
 * @typedef {object} ChatOptions
 * @property {string} [systemPrompt]
 * @property {number} [toolCount]
 * @property {number} [historyBytes] The floor, which never sends a history, ignores it.
 *
 * @typedef {object} Chat
 * @property {(words: string) => Promise<Answer>} begin Like `ask`, beside DSH's title call.
 * @property {(words: string) => Promise<Answer>} ask
 * @property {() => void} [startTyping] The floor's session is open anyway.
 * @property {(words: string, image?: Buffer) => Promise<Answer>} giveResult
 */

/** The clock of one model response, from the request to its end or its tool call. */
export class Answer {
  /** @type {{text: string, at: number}[]} */
  chunks = [];
  totalMs = NaN;
  #began = performance.now();

  /** @param {string} text */
  hear(text) {
    this.chunks.push({ text, at: performance.now() });
  }

  end() {
    this.totalMs = performance.now() - this.#began;
    // The server tells a failure as text, which must not be timed as an answer.
    for (const { text } of this.chunks) assert.match(text, /^(The answer\.|\d+ )$/);
    return this;
  }

  get firstTextMs() {
    return this.chunks[0].at - this.#began;
  }
}
