// Tells the sidecar of the user's MCP servers and skills, and keeps each conversation's `/` menu.

import { resolve } from 'node:path';

const MCP_CLIENT = '@deepseek-ai/dsh-mcp-client';
/** Our own mode has no skills, so they are those of this one. */
const MODE_WITH_SKILLS = 'standard';

/** @typedef {{name: string, description: string, path?: string}} Entry */

export class Menus {
  #services;
  #parts;
  #send;
  /** @type {Map<string, {entries: Entry[], fiber: {dispose: () => unknown}}>} */
  #shown = new Map();

  /**
   * @param {import('./services.js').Services} services
   * @param {import('./adapter.js').Core & {mode: import('./agent.js').AgentMode}} parts
   * @param {import('./panels.js').SendAsPerson} send
   */
  constructor(services, parts, send) {
    this.#services = services;
    this.#parts = parts;
    this.#send = send;
    parts.link.on('commandsChanged', ({ sessionId }) => void this.refresh(sessionId));
  }

  /**
   * Never fails: a sidecar that can't run is for the turn to report.
   * @param {string} sessionId
   * @param {string} [folder] Of a conversation that DSH has not loaded.
   */
  async refresh(sessionId, folder) {
    const { host, link, mode } = this.#parts;
    const agent = this.#services.use('agents', (it) => it.get(sessionId));
    const cwd = host.sessionHeader(sessionId).cwd ?? folder;
    if (!cwd || (agent && !mode.isIn(sessionId))) return this.forget(sessionId);
    const skills = (await this.#skills(cwd)) ?? [];
    const ours = this.#shown.get(sessionId)?.entries.map(({ name }) => name) ?? [];
    /** @type {{name: string}[]} */
    const listed = (agent && this.#services.use('commands', (it) => it.list(agent))) ?? [];
    const taken = listed.map(({ name }) => name).filter((name) => !ours.includes(name));
    const setUp = { sessionId, cwd, skills, taken, servers: this.#servers() };
    const reply = await link.request('setup', { action: 'describe', ...setUp }).catch(() => {});
    if (reply && mode.isIn(sessionId)) this.#show(sessionId, reply.menu);
  }

  /** @param {string} sessionId */
  forget(sessionId) {
    void this.#shown.get(sessionId)?.fiber.dispose();
    this.#shown.delete(sessionId);
  }

  dispose() {
    [...this.#shown.keys()].forEach((sessionId) => this.forget(sessionId));
  }

  #servers() {
    /** @type {{name: string}[]} */
    const tools = this.#services.use('tools', (it) => it.schemas()) ?? [];
    /** @type {any[]} */
    const rows = this.#services.use('loader', (it) => [...it.entries()]) ?? [];
    return rows
      .filter((row) => row.options.name === MCP_CLIENT && !row.disabled && row.fiber?.config)
      .map(({ fiber: { config } }) => ({
        ...config,
        cwd: resolve(config.cwd ?? ''),
        isConnected: tools.some(({ name }) => name.startsWith(`mcp__${config.serverName}__`)),
      }));
  }

  /**
   * @param {string} cwd
   * @returns {Promise<Entry[] | undefined> | undefined}
   */
  #skills(cwd) {
    return this.#services.use('skills', async (skills) => {
      const lease = await this.#services.get('agentPresets').acquireScope(MODE_WITH_SKILLS);
      try {
        /** @type {(Entry & {invocation?: {userInvocable?: boolean}})[]} */
        const all = await skills.list({ cwd, scope: lease.key });
        return all
          .filter(({ invocation }) => invocation?.userInvocable !== false)
          .map(({ name, description, path }) => ({ name, description, path }));
      } finally {
        await lease[Symbol.asyncDispose]();
      }
    });
  }

  /**
   * @param {string} sessionId
   * @param {Entry[]} entries
   */
  #show(sessionId, entries) {
    if (JSON.stringify(this.#shown.get(sessionId)?.entries) === JSON.stringify(entries)) return;
    const gone = this.#shown.get(sessionId)?.fiber.dispose();
    this.#services.use('agents', (agents) => {
      const fiber = agents
        .get(sessionId)
        .ctx.inject(['commands'], async (/** @type {any} */ it) => {
          await gone;
          for (const entry of entries) it.commands.register(this.#command(entry));
        });
      this.#shown.set(sessionId, { entries, fiber });
    });
  }

  /**
   * A command takes its line out of the composer, so the line is sent on as the person's message.
   * @param {Entry} entry
   */
  #command({ name, description, path }) {
    const { board } = this.#parts;
    const hint = board.inUsersLanguage({ en: '[message]', zh: '[消息]' });
    /** @param {{agent: any, rawInput: string, attachments?: object[]}} invocation */
    const handler = ({ agent, rawInput, attachments }) => {
      this.#send(agent, `/${name}${rawInput}`.trimEnd(), attachments);
      const attached = { en: `Attached: ${path}`, zh: `已附上：${path}` };
      return { kind: 'success', ...(path && { text: board.inUsersLanguage(attached) }) };
    };
    // DSH takes a `/plan` whose input it has recorded for its own plan mode.
    return { name, description, input: { hint, attachments: true }, recordInput: false, handler };
  }
}
