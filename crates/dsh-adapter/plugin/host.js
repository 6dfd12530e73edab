// What the plugin needs of DSH, in one shape for every release and profile.

import { setTimeout } from 'node:timers/promises';
import { usersSurroundings } from './environment.js';

/** DSH's credentials appear seconds after this plugin, unless they fail to load. */
const CREDENTIALS_WAIT_MS = 30_000;
/** Each of these rows makes a profile that has no page. */
const PAGELESS_ROWS = ['headless-runner', 'sdk-jsonrpc-server', 'acp'];
const EXPECTED = [
  ...['loader', 'launchEnvironment', 'sessions', 'workingDirectory', 'attachments'],
  ...['web', 'agents', 'agentDefaultModel'],
];
const EXPECTED_WITH_A_PAGE = [
  'connection',
  'commands',
  'settings',
  'credentials',
  'sessionQuery',
].concat(['agentPresets', 'permissionPresets', 'approval', 'userQuestions']);

export class Host {
  #services;
  /** @type {{id: string, isEnabled: boolean}[]} */
  #rows;
  #credentialsAppear;

  /**
   * @param {import('./services.js').Services} services
   * @param {string | undefined} version
   */
  constructor(services, version) {
    this.#services = services;
    this.version = version;
    const read = (/** @type {any} */ row) => ({ id: row.options.id, isEnabled: !row.disabled });
    this.#rows = services.use('loader', (loader) => [...loader.entries()].map(read)) ?? [];
    this.isHeadless = this.#hasRow('headless-runner');
    this.servesAnEditor = this.#hasRow('acp');
    this.#credentialsAppear = new Promise((resolve) => {
      services.whenPresent('credentials', () => resolve(undefined));
      const wait = this.#hasRow('credentials') ? CREDENTIALS_WAIT_MS : 0;
      void setTimeout(wait, null, { ref: false }).then(resolve);
    });
  }

  get hasPage() {
    const isPageless = this.#rows.length === 0 || PAGELESS_ROWS.some((id) => this.#hasRow(id));
    return !isPageless || Boolean(this.#services.get('connection'));
  }

  /** Whether a person would see a sign-in link. */
  get isAttended() {
    const isCi = !['', '0', 'false'].includes(process.env.CI ?? '');
    return this.hasPage || (Boolean(process.stderr.isTTY) && !isCi);
  }

  /** Whether plain text on the terminal already shows the answer's reasoning. */
  get printsReasoning() {
    return this.isHeadless && !this.#services.use('headlessStartup', (startup) => startup.json);
  }

  /** For `doctor`. */
  describe() {
    const expected = [...EXPECTED, ...(this.hasPage ? EXPECTED_WITH_A_PAGE : [])];
    return { dshVersion: this.version, missing: this.#services.missing(expected) };
  }

  surroundings() {
    return usersSurroundings(this.#services);
  }

  /** @returns {{provider: string, model: string} | undefined} */
  savedModel() {
    return this.#services.use('agentDefaultModel', (it) => it.currentSelection());
  }

  /**
   * @param {string} sessionId
   * @returns {{cwd?: string, parentSession?: unknown, origin?: string, isReviewed?: boolean}}
   */
  sessionHeader(sessionId) {
    const session = this.#services.use('sessions', (sessions) => sessions.get(sessionId));
    if (!session?.header) return {};
    const { cwd, parentSession, origin } = session.header;
    // The header keeps the directory in which the conversation began.
    const current = this.#services.use('workingDirectory', (it) => it.get(session));
    const isReviewed = this.accessMode(sessionId) === 'auto';
    return { cwd: typeof current === 'string' ? current : cwd, parentSession, origin, isReviewed };
  }

  /**
   * @param {string} sessionId
   * @returns {string | undefined} Such as `read-only`, or `auto` for auto-review.
   */
  accessMode(sessionId) {
    const session = this.#services.use('sessions', (sessions) => sessions.get(sessionId));
    return session && this.#services.use('permissionPresets', (it) => it.current(session));
  }

  /**
   * What DSH puts in front of a command to confine it, or undefined if it has no sandbox here.
   * @param {{mode: string, project: string}} policy
   * @returns {Promise<object | undefined>}
   */
  async confine({ mode, project }) {
    return this.#services.use('sandbox', (it) => it.confine([], { mode, workspaceRoot: project }));
  }

  /**
   * @param {object} attachment
   * @returns {Promise<Uint8Array>}
   */
  async readImage(attachment) {
    return (await this.#services.get('attachments').readImage(attachment)).data;
  }

  /**
   * A key as DSH finds its own: stored, else from the environment, which a project may add to.
   * @param {string} name
   * @returns {Promise<string | undefined>}
   */
  async credential(name) {
    await this.#credentialsAppear;
    const found = await this.#services.use('credentials', (it) => it.resolve(name));
    return found?.value ?? process.env[name];
  }

  /**
   * @param {string} name
   * @returns {Promise<'dsh' | 'environment' | undefined>}
   */
  async sourceOfCredential(name) {
    const described = await this.#services.use('credentials', (it) => it.describe(name));
    if (described?.source === 'file') return 'dsh';
    return described?.configured || process.env[name] ? 'environment' : undefined;
  }

  /** @param {string} name */
  async removeCredential(name) {
    await this.#services.use('credentials', (it) => it.unset(name));
  }

  /** @param {string} text */
  warn(text) {
    process.stderr.write(`dsh-antigravity-acp: ${text}\n`);
  }

  /** @param {string} id */
  #hasRow(id) {
    return this.#rows.some((row) => row.id === id && row.isEnabled);
  }
}
