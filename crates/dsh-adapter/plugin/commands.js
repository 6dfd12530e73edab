// The slash command `/antigravity`, and where its results and sign-in links are shown.

import { preformatted, showCard } from './cards.js';

const PASTE_HINT =
  "If your browser is on another machine, its last page will fail to load: paste that page's address here.";

/** @typedef {{kind: string, text: string, signIn?: string}} Result */

export class Commands {
  #services;
  #host;
  #link;
  #board;
  /** @type {{sessionId?: string, card: AbortController} | undefined} What `login` has begun. */
  #login;

  /**
   * @param {import('./services.js').Services} services
   * @param {import('./adapter.js').Core} parts
   */
  constructor(services, { host, link, board }) {
    this.#services = services;
    this.#host = host;
    this.#link = link;
    this.#board = board;
    // Not at once: `run` may have yet to see the reply that came in the same read.
    link.on('loginEnded', (result) => setImmediate(() => this.#endLogin(this.#worded(result))));
    link.on('ended', (failure) => this.#endLogin(this.#failed(failure)));
  }

  /** @param {any} commands DSH's service. */
  register(commands) {
    commands.register({
      name: 'antigravity',
      description: 'Google Antigravity: status, quota, sign-in and models',
      input: { hint: 'status | usage | login | logout | models | restart | doctor | report' },
      // The address after `login` holds a code, which must stay out of the session's log.
      recordInput: false,
      handler: async (/** @type {{rawInput: string, agent?: any}} */ { rawInput, agent }) => {
        // Until its first turn, a conversation shows the start page and no command's result.
        const isBlank = this.#services.use(
          'sessionProjections',
          (it) => it.stateOf(agent.session, 'sessionListMetadata')?.blank,
        );
        const { kind, text, signIn } = await this.run(rawInput, agent?.id, Boolean(isBlank));
        if (isBlank && !signIn) this.#showWithoutPage(text, agent.id);
        const started = this.#board.inUsersLanguage({ en: 'Sign-in started.', zh: '已开始登录。' });
        return { kind, text: signIn && this.#board.isWatched ? started : text };
      },
    });
  }

  /**
   * @param {string} input What follows `/antigravity`.
   * @param {string} [sessionId] Where it was typed.
   * @param {boolean} [isBlank] Whether that is the start page.
   * @returns {Promise<Result>}
   */
  async run(input, sessionId, isBlank = false) {
    this.#board.update(sessionId, { isWorking: true, failed: undefined });
    const place = sessionId && this.#board.isWatched ? { sessionId, isBlank } : undefined;
    try {
      const result = this.#worded(await this.#link.request('command', { input, place }));
      if (result.signIn) {
        this.#login?.card.abort();
        if (this.#login?.sessionId !== sessionId)
          this.#board.update(this.#login?.sessionId, { isWorking: false });
        this.#login = { sessionId, card: new AbortController() };
        this.showSignIn(result.signIn, sessionId, this.#login.card.signal);
      }
      return result;
    } catch (error) {
      this.#board.update(sessionId, { failed: {} });
      return this.#failed(/** @type {import('./sidecar.js').Failure} */ (error));
    } finally {
      if (this.#login?.sessionId !== sessionId) this.#board.update(sessionId, { isWorking: false });
    }
  }

  /** @type {import('./adapter.js').Extras['showSignIn']} */
  showSignIn = (text, sessionId, done) => {
    if (!this.#host.printsReasoning) this.#host.warn(text);
    if (this.#board.isWatched) return;
    void showCard(this.#services, sessionId, {
      title: 'Sign in with Google',
      markdown: `${text}\n\n${PASTE_HINT}`,
      onTyped: async (address) => (await this.run(`login ${address}`)).text,
      done,
    });
  };

  /**
   * A page has the result from the sidecar.
   * @param {string} text
   * @param {string | undefined} sessionId
   */
  #showWithoutPage(text, sessionId) {
    if (this.#board.isWatched) return;
    void showCard(this.#services, sessionId, {
      title: 'Google Antigravity',
      markdown: preformatted(text),
      onTyped: async (input) => (await this.run(input, sessionId)).text,
    });
  }

  /**
   * @param {Omit<Result, 'text'> & {text: {en: string, zh: string}}} result
   * @returns {Result}
   */
  #worded(result) {
    return { ...result, text: this.#board.inUsersLanguage(result.text) };
  }

  /** @param {import('./sidecar.js').Failure} failure */
  #failed({ message, zh }) {
    return this.#worded({ kind: 'error', text: { en: message, zh } });
  }

  /** @param {Result} result */
  #endLogin(result) {
    if (!this.#login) return;
    const { sessionId, card } = this.#login;
    this.#login = undefined;
    card.abort();
    this.#board.update(sessionId, { isWorking: false });
    this.#showWithoutPage(result.text, sessionId);
  }
}
