// One run of the Rust sidecar, and the JSON-RPC connection to it.

import { spawn } from 'node:child_process';

import { REINSTALL } from './binary.js';

/** DSH gives its disposers five seconds in all. */
const EXIT_WAIT_MS = 4500;
const STDERR_TAIL = 500;
export class Failure extends Error {
  /**
   * @param {string} code
   * @param {string} message
   * @param {string} zh The same in Chinese.
   */
  constructor(code, message, zh) {
    super(message);
    this.code = code;
    this.zh = zh;
  }
}

/** @typedef {Record<string, (params: any) => unknown>} Handlers */

export class Sidecar {
  /** @type {Failure | undefined} Why it has ended, once it has. */
  failure;
  /** @type {Promise<Failure>} */
  ended;
  #child;
  #handlers;
  #hasSpoken = false;
  #isClosing = false;
  #nextId = 1;
  /** @type {Map<number, {resolve: (result: any) => void, reject: (failure: Failure) => void}>} */
  #pending = new Map();

  /**
   * @param {string} binary
   * @param {{cwd?: string, env?: NodeJS.ProcessEnv}} surroundings
   * @param {Handlers} handlers What the sidecar may call.
   */
  constructor(binary, surroundings, handlers) {
    this.#handlers = handlers;
    // DSH's own spawner would strip the API key that `auth` may ask for. In a group of its own, the
    // sidecar outlives a signal to DSH's just long enough to clean up.
    const child = spawn(binary, ['sidecar'], {
      ...surroundings,
      detached: process.platform !== 'win32',
      windowsHide: true,
    });
    this.#child = child;
    this.ended = new Promise((resolve) => {
      let stderr = '';
      child.stderr
        ?.setEncoding('utf8')
        .on('data', (text) => (stderr = (stderr + text).slice(-STDERR_TAIL)));
      child.on('error', (error) => resolve(this.#end(error.message)));
      child.on('close', (code, signal) =>
        resolve(this.#end(`${signal ?? `exit code ${code}`} ${stderr}`.trim())),
      );
    });
    // A broken pipe is reported by the exit that follows it.
    child.stdin?.on('error', () => {});
    if (child.stdout) onLines(child.stdout, (line) => this.#receive(line));
  }

  /**
   * Rejects with a `Failure`.
   * @param {string} method
   * @param {object} params
   * @returns {Promise<any>}
   */
  request(method, params) {
    if (this.failure) return Promise.reject(this.failure);
    const id = this.#nextId++;
    return new Promise((resolve, reject) => {
      this.#send({ id, method, params });
      this.#pending.set(id, { resolve, reject });
    });
  }

  /**
   * @param {string} method
   * @param {object} params
   */
  notify(method, params) {
    this.#send({ method, params });
  }

  /** The sidecar ends Google's server and then itself when its input closes. */
  async close() {
    if (this.#isClosing) return void (await this.ended);
    this.#isClosing = true;
    this.#child.stdin?.end();
    const timer = setTimeout(() => this.#child.kill('SIGKILL'), EXIT_WAIT_MS);
    await this.ended;
    clearTimeout(timer);
  }

  /** @param {object} message */
  #send(message) {
    this.#child.stdin?.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  }

  /** @param {string} line */
  #receive(line) {
    let message;
    try {
      message = JSON.parse(line);
    } catch {
      return;
    }
    if (message?.jsonrpc !== '2.0') return;
    this.#hasSpoken = true;
    const { id, method, params, result, error } = message;
    if (method === undefined) {
      const pending = this.#pending.get(id);
      this.#pending.delete(id);
      if (error) pending?.reject(refusal(error.message));
      else pending?.resolve(result);
    } else if (id === undefined) {
      // DSH throws at a plugin that it has unloaded, and that would end DSH.
      if (!this.#isClosing) this.#handlers[method]?.(params);
    } else {
      void this.#answer(id, method, params);
    }
  }

  /**
   * @param {number} id
   * @param {string} method
   * @param {unknown} params
   */
  async #answer(id, method, params) {
    try {
      this.#send({ id, result: (await this.#handlers[method](params)) ?? null });
    } catch (error) {
      this.#send({ id, error: { code: -32603, message: String(error) } });
    }
  }

  /**
   * @param {string} cause
   * @returns {Failure}
   */
  #end(cause) {
    if (this.#isClosing) {
      this.failure ??= new Failure(
        'ACP_DISPOSED',
        'The Antigravity plugin was stopped or reloaded. Send the message again.',
        'Antigravity 插件已停止或重新加载。请重新发送消息。',
      );
    } else if (this.#hasSpoken) {
      this.failure ??= new Failure(
        'ACP_DISCONNECTED',
        `The plugin's binary ended unexpectedly (${cause}). Send a message to go on.`,
        `插件的程序意外退出了（${cause}）。请发送一条消息以继续。`,
      );
    } else {
      this.failure ??= unusableBinary(cause);
    }
    for (const { reject } of this.#pending.values()) reject(this.failure);
    this.#pending.clear();
    return this.failure;
  }
}

/**
 * Not `readline`, which also ends a line at U+2028.
 * @param {import('node:stream').Readable} input
 * @param {(line: string) => void} onLine
 */
export function onLines(input, onLine) {
  let partial = '';
  input.setEncoding('utf8').on('data', (/** @type {string} */ text) => {
    const lines = text.split('\n');
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? '';
    for (const line of lines) onLine(line);
  });
}

/** @param {string} cause */
export function unusableBinary(cause) {
  return new Failure(
    'ACP_LAUNCH_FAILED',
    `The plugin's binary does not run (${cause}). ${REINSTALL}`,
    `插件的程序无法运行（${cause}）。请移除插件，再重新添加发布的安装包。`,
  );
}

/** @param {string} reason */
function refusal(reason) {
  return new Failure(
    'ACP_INVALID_REQUEST',
    `The request was refused: ${reason}. Run /compact, or start a new conversation.`,
    `请求被拒绝：${reason}。请运行 /compact，或开始新的对话。`,
  );
}
