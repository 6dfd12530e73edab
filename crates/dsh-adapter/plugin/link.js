// The one sidecar, which is started when it is first needed, and again if it has ended.
// `protocol.rs` describes the messages.

import { EventEmitter } from 'node:events';
import { findBinary } from './binary.js';
import { Failure, Sidecar, unusableBinary } from './sidecar.js';

/** What the sidecar tells. Each is an event of the link, and so is `ended`, with a `Failure`. */
const UPDATES = ['chunk', 'progress', 'loginEnded', 'modelsChanged'].concat([
  'ask',
  'openTurn',
  'job',
  'title',
  'commandsChanged',
]);

export class Link extends EventEmitter {
  /** As the sidecar last said. New conversations then begin in agent mode. */
  allowsOnlyTheAgent = false;
  #host;
  #row;
  /** @type {Sidecar | undefined} */
  #sidecar;
  #isDisposed = false;
  #lastId = 0;

  /**
   * @param {import('./host.js').Host} host
   * @param {{provider: string, values: () => unknown}} row
   */
  constructor(host, row) {
    super();
    this.#host = host;
    this.#row = row;
  }

  /** A name for a generation or a search, by which it can be stopped. */
  nextId() {
    return ++this.#lastId;
  }

  /**
   * Rejects with a `Failure`.
   * @param {string} method
   * @param {object} params
   * @returns {Promise<any>}
   */
  async request(method, params) {
    const reply = await this.#connect().request(method, params);
    if (reply?.failure)
      throw new Failure(reply.failure.code, reply.failure.message, reply.failure.zh);
    return reply;
  }

  /**
   * Starts nothing: a sidecar that does not run has nothing to be told of.
   * @param {string} method
   * @param {object} params
   */
  notify(method, params) {
    this.#sidecar?.notify(method, params);
  }

  /** Has the sidecar take up the row as it is now. A failure is left for a turn to report. */
  async configure() {
    try {
      const running = this.#running();
      if (running) await this.#send(running, 'configure', {});
      else this.#connect();
    } catch {
      // The binary cannot run.
    }
  }

  async dispose() {
    this.#isDisposed = true;
    await this.#sidecar?.close();
  }

  #running() {
    return this.#sidecar?.failure ? undefined : this.#sidecar;
  }

  #connect() {
    if (this.#isDisposed) {
      const message = 'The Antigravity plugin was reloaded. Send the message again.';
      throw new Failure('ACP_DISPOSED', message, 'Antigravity 插件已重新加载。请重新发送消息。');
    }
    return this.#running() ?? (this.#sidecar = this.#start());
  }

  #start() {
    const host = this.#host;
    const emitter = (/** @type {string} */ name) => [name, this.emit.bind(this, name)];
    const sidecar = launch(host.surroundings(), {
      ...Object.fromEntries(UPDATES.map(emitter)),
      credential: ({ name }) => host.credential(name),
      accessMode: ({ sessionId }) => host.accessMode(sessionId),
      confine: (policy) => host.confine(policy),
      describeHost: () => host.describe(),
      readImage: async ({ attachment }) =>
        Buffer.from(await host.readImage(attachment)).toString('base64'),
    });
    void sidecar.ended.then((failure) => this.emit('ended', failure));
    const saved = host.savedModel();
    void this.#send(sidecar, 'initialize', {
      hostStaysUp: !host.isHeadless,
      hostVersion: host.version,
      isChosen: saved && saved.provider === this.#row.provider,
    });
    return sidecar;
  }

  /**
   * @param {Sidecar} sidecar
   * @param {'initialize' | 'configure'} method
   * @param {object} more
   */
  async #send(sidecar, method, more) {
    const params = { settings: this.#row.values(), isUnattended: !this.#host.isAttended, ...more };
    const reply = await sidecar.request(method, params).catch(() => undefined);
    this.allowsOnlyTheAgent = reply?.allowsOnlyTheAgent ?? false;
    for (const warning of reply?.warnings ?? []) this.#host.warn(warning);
  }
}

/**
 * @param {{cwd: string, env: NodeJS.ProcessEnv}} surroundings
 * @param {import('./sidecar.js').Handlers} handlers
 */
function launch(surroundings, handlers) {
  let binary;
  try {
    binary = findBinary();
    return new Sidecar(binary, surroundings, handlers);
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    throw binary
      ? unusableBinary(message)
      : new Failure('ACP_LAUNCH_FAILED', message, `这份插件没有适用于此系统的程序（${message}）`);
  }
}
