// Joins agent mode to DSH's everyday features: its panels, its `/` menu, and the import of a
// conversation from the terminal.

import { randomUUID } from 'node:crypto';
import { PRESET } from './agent.js';
import { Menus } from './menu.js';
import { Panels } from './panels.js';

export class Daily {
  panels;
  #menus;
  #services;
  #parts;
  #provider;
  /** @type {Promise<unknown>} Resolves once the sidecar knows the set-up for the latest choice of a mode. */
  described = Promise.resolve();

  /**
   * @param {import('./services.js').Services} services
   * @param {import('./adapter.js').Core & {mode: import('./agent.js').AgentMode, defaultModel: import('./default-model.js').DefaultModel}} parts
   * @param {{provider: string, createUserMessage?: (message: object) => object}} dsh
   */
  constructor(services, parts, { provider, createUserMessage }) {
    this.#services = services;
    this.#parts = parts;
    this.#provider = provider;
    /** @type {import('./panels.js').SendAsPerson} */
    const send = (agent, text, attachments = []) => {
      const content = [{ type: 'text', text }, ...attachments];
      agent.followup(
        createUserMessage?.({ content, source: { kind: 'user', rpcId: randomUUID() } }),
      );
    };
    this.panels = new Panels(services, parts, send);
    this.#menus = new Menus(services, parts, send);
  }

  /** @param {any} scope One in which DSH has modes. */
  listen(scope) {
    const { mode } = this.#parts;
    scope.effect(() => () => this.#menus.dispose());
    scope.on('agent/created', (/** @type {any} */ { agent }) => {
      if (mode.isIn(agent.id)) this.described = this.#menus.refresh(agent.id);
    });
    scope.on('agent/pre-step', async (/** @type {any} */ event, /** @type {Function} */ next) => {
      const id = event.agent?.id;
      if (event.messages?.length > 0 && mode.isIn(id)) await this.#menus.refresh(id);
      return next();
    });
    scope.on('session/event', (/** @type {{id: string}} */ { id }, /** @type {any} */ event) => {
      if (event?.type === 'agent-preset/selected') this.described = this.#menus.refresh(id);
      this.panels.noteEvent(id, event ?? {});
    });
    scope.on('session/disposed', (/** @type {{id: string}} */ { id }) => {
      this.#menus.forget(id);
      this.panels.forget(id);
    });
  }

  /** @param {string} sessionId @param {string} [cwd] */
  describeSetUp(sessionId, cwd) {
    return this.#menus.refresh(sessionId, cwd);
  }

  /**
   * Makes a new conversation, since one that gets turns appended can't be loaded after a restart.
   * @param {{cwd: string, session: string, title?: string}} wish
   */
  async importFromTerminal({ cwd, session, title }) {
    const { link, board } = this.#parts;
    const provider = this.#provider;
    const wanted = { cwd, session, provider, isChinese: board.isChinese };
    /** @type {{events: object[]}} */
    const { events } = await link.request('setup', { action: 'readTerminal', ...wanted });
    const [sessionId, time] = [`session-${randomUUID()}`, Date.now()];
    await this.#services.get('agents').create({
      sessionId,
      seed: events.map((event, seq) => ({ ...event, seq, time })),
      meta: { cwd, agentPreset: PRESET },
      agentOptions: { provider, model: 'server-default' },
      setup: async (/** @type {unknown} */ ctx) => {
        await this.#services.get('agentPresets').mount(ctx, PRESET);
      },
    });
    await link.request('setup', { action: 'adoptTerminal', sessionId, session });
    if (title) this.panels.offerTitle(sessionId, title);
    await this.#services.use('workspaceRegistry', async (workspaces) => {
      await (await workspaces.resolveByPath(cwd))?.attachSession(sessionId);
    });
    this.#parts.defaultModel.notePreset(sessionId, PRESET);
    return { sessionId };
  }
}
