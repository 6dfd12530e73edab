// The floor: a bare ACP client, whose session is open before the clock starts.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';

import { Answer } from './answer.mjs';
import { scratchFolder } from './fixture.mjs';
import { serveTools } from './floor-tools.mjs';
import { SYSTEM_PROMPT, text, tools } from './workload.mjs';

/** The name that the engine's scripted model calls. */
const MCP_SERVER = 'dsh-bridge';

export class Floor {
  #child;
  #initialized;
  #lastId = 0;
  /** @type {Map<number, (result: any) => void>} */
  #pending = new Map();
  /** @type {Map<string, (text: string) => void>} */
  #listeners = new Map();

  /** @param {import('./server.mjs').Server} server */
  constructor({ command, args }) {
    this.#child = spawn(command, args, {
      env: { ...process.env, GEMINI_HOME: scratchFolder() },
      stdio: ['pipe', 'pipe', 'ignore'],
    });
    this.#child.on('exit', (code) =>
      assert(this.#child.stdin.writableEnded, `The floor's server ended with status ${code}.`),
    );
    createInterface(this.#child.stdout).on('line', (line) => this.#receive(JSON.parse(line)));
    this.#initialized = this.#request('initialize', { protocolVersion: 1 });
  }

  /**
   * @param {import('./answer.mjs').ChatOptions} options
   * @returns {Promise<import('./answer.mjs').Chat>}
   */
  async chat({ systemPrompt = SYSTEM_PROMPT, toolCount } = {}) {
    let answer = new Answer();
    let pause = () => {};
    /** @type {(content: object[]) => void} */
    let answerCall = () => assert.fail('The model called no tool.');
    const url = await serveTools(tools(toolCount), (respond) => {
      answerCall = respond;
      pause();
    });
    await this.#initialized;
    const { sessionId } = await this.#request('session/new', {
      cwd: scratchFolder(),
      mcpServers: [{ type: 'http', name: MCP_SERVER, url, headers: [] }],
      _meta: {
        agy: { enabledTools: [] },
        antigravity: {
          enabledTools: [],
          systemPrompt: { append: systemPrompt },
          eagerMcpServers: [MCP_SERVER],
        },
      },
    });
    this.#listeners.set(sessionId, (words) => answer.hear(words));

    /** @param {() => unknown} send Sets the model off, until its next call or the end of its turn. */
    const time = (send) => {
      answer = new Answer();
      const paused = new Promise((resolve) => (pause = () => resolve(undefined)));
      send();
      return paused.then(() => answer.end());
    };
    /** @param {string} words */
    const ask = (words) =>
      time(() =>
        this.#request('session/prompt', { sessionId, prompt: [text(words)] }).then(() => pause()),
      );
    /** @param {Buffer} [image] */
    const attach = (image) =>
      image ? [{ type: 'image', mimeType: 'image/png', data: image.toString('base64') }] : [];
    return {
      begin: ask,
      ask,
      giveResult: (words, image) => time(() => answerCall([text(words), ...attach(image)])),
    };
  }

  async restart() {}

  async close() {
    this.#child.stdin.end();
    await once(this.#child, 'exit');
  }

  /**
   * @param {string} method
   * @param {object} params
   * @returns {Promise<any>}
   */
  #request(method, params) {
    const id = ++this.#lastId;
    this.#send({ id, method, params });
    return new Promise((resolve) => this.#pending.set(id, resolve));
  }

  /** @param {object} message */
  #send(message) {
    this.#child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  }

  /** @param {any} message */
  #receive({ id, method, params, result, error }) {
    assert.ifError(error);
    if (method === undefined) {
      this.#pending.get(id)?.(result);
    } else if (method === 'session/request_permission') {
      const { optionId } = params.options.find(
        (/** @type {{kind: string}} */ { kind }) => kind === 'allow_once',
      );
      this.#send({ id, result: { outcome: { outcome: 'selected', optionId } } });
    } else if (params.update?.sessionUpdate === 'agent_message_chunk') {
      this.#listeners.get(params.sessionId)?.(params.update.content.text);
    }
  }
}
