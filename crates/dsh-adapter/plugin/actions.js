// Runs the card of one of the agent's actions: it puts the agent's request to the person, and waits
// for the outcome. Nothing is carried out here.

import * as llm from '@deepseek-ai/dsh-llm';

/** @typedef {{callId: string, name: string, agent: any, signal: AbortSignal}} Execution */
/** @typedef {{en: string, zh: string}} Text */
/** @typedef {{approval?: Text, always?: object, questions?: {questions: object[], detail?: Text}}} Ask */

/** @type {Record<string, string>} */
const ANSWERS = { 'allowed-once': 'granted', rejected: 'refused' };

export class Actions {
  #services;
  #link;
  #board;
  /** @type {Map<string, (ask: Ask) => void>} */
  #running = new Map();
  /** @type {Map<string, {command?: string, always?: object}>} */
  #approvals = new Map();

  /**
   * @param {import('./services.js').Services} services
   * @param {import('./adapter.js').Core} parts
   */
  constructor(services, { link, board }) {
    this.#services = services;
    this.#link = link;
    this.#board = board;
    link.on('ask', ({ card, ask }) => this.#running.get(card)?.(ask));
  }

  /**
   * Resolves to the tool's value. A throw makes the card show an error.
   * @param {Execution} execution
   * @param {import('./panels.js').Panels} panels
   * @param {string} [command] The argument that an approval shows.
   */
  async run(execution, panels, command) {
    const address = { sessionId: execution.agent.id, card: execution.callId };
    // The panel goes when the request does, as when the agent's process ends.
    const closed = new AbortController();
    const signal = AbortSignal.any([execution.signal, closed.signal]);
    this.#running.set(address.card, async (ask) => {
      this.#approvals.set(address.card, { command, always: ask.always });
      const answer = await this.#put(ask, { ...execution, signal }).catch(() => 'unanswered');
      if (!signal.aborted) this.#link.notify('answer', { ...address, answer });
    });
    try {
      const { text, isError, meta, image, code, ...rest } = await this.#link.request('card', {
        ...address,
        isChinese: this.#board.isChinese,
      });
      const words = this.#board.inUsersLanguage(text);
      if (isError)
        throw code && llm.HarnessError ? new llm.HarnessError(words, code) : new Error(words);
      panels.noteCard(execution, rest);
      const blocks = [{ type: 'text', text: words }, ...(image ? [await this.#store(image)] : [])];
      return { blocks, meta: meta ?? {} };
    } finally {
      closed.abort();
      this.#running.delete(address.card);
      this.#approvals.delete(address.card);
    }
  }

  /**
   * What our panel shows besides the words that DSH passes it.
   * @param {string} card
   */
  approval(card) {
    const details = this.#approvals.get(card);
    if (!details) throw new Error('This request is no longer open.');
    return details;
  }

  /**
   * @param {Ask} ask
   * @param {Execution} execution
   */
  async #put({ approval, questions: form }, { agent, callId, name, signal }) {
    if (!form) {
      const request = { toolName: name, reason: approval?.en, displayReason: approval };
      const outcome = await this.#services
        .get('approval')
        .request({ agent, callId, signal, ...request });
      return ANSWERS[outcome] ?? 'unanswered';
    }
    const detail = form.detail && { detail: this.#board.inUsersLanguage(form.detail) };
    const questions = form.questions.map((it) => ({ header: 'Antigravity', ...it, ...detail }));
    const { answers } = await this.#services.get('userQuestions').ask({ agent, signal, questions });
    return { chosen: answers };
  }

  /** @param {{base64: string, mediaType: string}} image */
  async #store({ base64, mediaType }) {
    const data = Buffer.from(base64, 'base64');
    const attachment = await this.#services.get('attachments').saveImage({ data, mediaType });
    return { type: 'image', attachment };
  }
}
