// Agent mode: its entry in DSH's mode menu, what a person has typed, and the turns that the agent
// opens by itself. `preset.js` is the part that DSH loads into such a conversation.

export const PRESET = 'antigravity';
/** The `source.kind` of the message with which we open a turn. */
const OUR_SOURCE = 'antigravity';
const NAME = { en: 'Antigravity agent', zh: 'Antigravity 智能体' };
const DESCRIPTION = {
  en: "Google's own agent works in your project; DSH shows and approves each step.",
  zh: 'Google 自己的智能体在你的项目中工作，DSH 显示并审批每一步。',
};

/**
 * DSH translates only its own modes, but reads these two fields whenever it lists them.
 * @param {import('./board.js').Board} board
 */
const definitionFor = (board) => ({
  id: PRESET,
  get name() {
    return board.inUsersLanguage(NAME);
  },
  get description() {
    return board.inUsersLanguage(DESCRIPTION);
  },
  plugins: [{ id: 'antigravity-cards', name: 'dsh-antigravity-acp/preset' }],
});

/** @typedef {{number?: number, messages: {id: string, source?: object, content?: {text?: string}[]}[]}} Claim */

export class AgentMode {
  #services;
  #parts;
  #provider;
  /** @type {Map<string, Claim>} What each conversation's next step was given. */
  #claims = new Map();
  /** @type {Set<string>} Those with work to show, and no turn to show it in. */
  #unshown = new Set();

  /**
   * @param {import('./services.js').Services} services
   * @param {import('./adapter.js').Core} parts
   * @param {{provider: string, createUserMessage?: (message: object) => object}} dsh
   */
  constructor(services, parts, { provider, createUserMessage }) {
    this.#services = services;
    this.#parts = parts;
    this.#provider = provider;
    parts.link.on('openTurn', ({ sessionId }) => void this.#openTurn(sessionId, createUserMessage));
  }

  /**
   * @param {any} presets DSH's service.
   * @param {any} scope
   */
  offer(presets, scope) {
    const registered = presets.register(definitionFor(this.#parts.board));
    scope.effect(() => async () => (await registered)());
    // DSH's stored default would outlast the plugin, and then no conversation could begin.
    const inherited = Object.getPrototypeOf(presets);
    const get = () =>
      this.#isDefault() && !presets.config?.selectedDefault?.get()
        ? PRESET
        : Reflect.get(inherited, 'defaultId', presets);
    scope.effect(() => {
      Object.defineProperty(presets, 'defaultId', { get, configurable: true });
      return () => delete presets.defaultId;
    });
    return registered;
  }

  /** @param {string | undefined} sessionId */
  isIn(sessionId) {
    const agent = this.#agentOf(sessionId);
    const preset =
      agent && this.#services.use('agentPresets', (it) => it.composedPreset(agent.ctx));
    return preset === PRESET;
  }

  /**
   * Only here does DSH say which messages are new. Its history repeats those of a failed turn.
   * @param {{agent?: {id: string}, messages?: {id: string, source?: any}[], step?: number}} event
   */
  noteStep({ agent, messages = [], step }) {
    if (agent) this.#claims.set(agent.id, { number: step, messages });
  }

  /**
   * A claim is given out once, so that no retry sends a message again.
   * @param {import('./adapter.js').Options} options
   * @returns {Claim}
   */
  takeClaim({ sessionId = '', purpose }) {
    const claim = purpose ? undefined : this.#claims.get(sessionId);
    if (!purpose) this.#claims.delete(sessionId);
    return claim ?? { messages: [] };
  }

  /**
   * The parameters of `step`, as `step.rs` reads them.
   * @param {import('./adapter.js').Options} options
   * @param {Claim} claim
   */
  stepOf({ sessionId = '', model, reasoningEffort }, { number, messages: claimed }) {
    if (number) this.#unshown.delete(sessionId);
    // In a request, DSH has replaced each file with instructions of its own.
    /** @type {{id: string, role: string, content: any[]}[]} */
    const history = claimed.length > 0 ? this.#agentOf(sessionId).session.deriveMessages() : [];
    const messages = claimed.map(({ id, source = {}, content: typed = [] }) => {
      const content = history.findLast((it) => it.id === id)?.content ?? [];
      const of = (/** @type {string} */ type) => content.filter((block) => block.type === type);
      const texts = of('text').map(({ text }) => text);
      return {
        id,
        source,
        text: texts.join('\n'),
        typed: typed.flatMap(({ text }) => text ?? []).join('\n'),
        images: of('image').map(({ attachment }) => attachment),
        files: of('file').map((it) =>
          this.#services.get('attachments').fileHostPath(it.attachment),
        ),
      };
    });
    const hasHistory = history.some(({ role }) => role === 'assistant');
    const { host, board } = this.#parts;
    const { cwd, parentSession } = host.sessionHeader(sessionId);
    return {
      sessionId,
      number,
      messages,
      cwd,
      parentSession,
      model,
      reasoningEffort,
      hasHistory,
      isChinese: board.isChinese,
    };
  }

  /**
   * Tells the sidecar of a message that steers the running turn, long before DSH hands it over.
   * @param {string} sessionId
   * @param {{target?: string, inserted?: {id: string, source?: object}[]}} splice
   */
  noteInbox(sessionId, { target, inserted = [] }) {
    if (target !== 'next-step') return;
    for (const { id, source = {} } of inserted)
      this.#parts.link.notify('steered', { sessionId, id, source });
  }

  /**
   * @param {string} sessionId
   * @param {{kind?: string} | undefined} reason
   */
  noteTurnEnd(sessionId, reason) {
    const { link } = this.#parts;
    const claim = this.takeClaim({ sessionId });
    // A Stop can come between a message and its request. The sidecar must still mark it as not sent.
    if (reason?.kind === 'aborted' && claim.messages.length > 0) {
      const generation = link.nextId();
      const step = this.stepOf({ sessionId, model: '' }, claim);
      link.request('step', { generation, step }).catch(() => {});
      link.notify('abort', { generation });
    }
    link.notify('endTurn', { sessionId, isCompleted: reason?.kind === 'completed' });
  }

  /**
   * Puts a conversation into this mode, though its first turn may be waiting for the account.
   * @param {string} sessionId
   */
  async adopt(sessionId) {
    const agent = this.#agentOf(sessionId);
    if (agent && !this.isIn(sessionId)) {
      await this.#services.get('agentPresets').recompose(agent.ctx, PRESET);
      agent.session.append('agent-preset/selected', { agentPreset: PRESET });
    }
    if (this.#services.use('agentPresets', (it) => it.config?.selectedDefault?.get())) {
      const unset = [{ op: 'unset', path: ['selectedDefault'] }];
      await this.#services.use('settings', (it) => it.mutate('agent-preset-registry', unset));
    }
  }

  /**
   * Throws for another provider's model, which would find only tools that do nothing here.
   * @param {string} provider
   */
  checkRoute(provider) {
    if (provider === this.#provider) return;
    const en =
      'Nothing was sent: this conversation is in the mode Antigravity agent. Pick a model under Google Antigravity, or begin a conversation in another mode.';
    const zh =
      '没有发送任何内容：这个对话处于 Antigravity 智能体模式。请选择 Google Antigravity 下的模型，或在其他模式下新建对话。';
    throw new Error(this.#parts.board.inUsersLanguage({ en, zh }));
  }

  /** @param {string} sessionId */
  forget(sessionId) {
    this.#claims.delete(sessionId);
    this.#unshown.delete(sessionId);
  }

  #isDefault() {
    const { link, host } = this.#parts;
    return link.allowsOnlyTheAgent && host.savedModel()?.provider === this.#provider;
  }

  /** @param {string | undefined} sessionId */
  #agentOf(sessionId) {
    return sessionId ? this.#services.use('agents', (it) => it.get(sessionId)) : undefined;
  }

  /**
   * The message stays in DSH: the sidecar sends the agent nothing for it.
   * @param {string} sessionId
   * @param {((message: object) => object) | undefined} createUserMessage
   */
  async #openTurn(sessionId, createUserMessage) {
    this.#unshown.add(sessionId);
    const text = this.#parts.board.inUsersLanguage({
      en: 'The agent has more to show.',
      zh: '智能体有新的进展。',
    });
    await this.#services.use('agents', async (agents) => {
      await agents.get(sessionId)?.whenIdle();
      if (!this.#unshown.delete(sessionId)) return;
      const message = { content: [{ type: 'text', text }], source: { kind: OUR_SOURCE } };
      agents.get(sessionId)?.followup(createUserMessage?.(message));
    });
  }
}
