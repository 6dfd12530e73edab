// The installed plugin, called through its shim as DSH calls it.

import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

import { Answer } from './answer.mjs';
import { pathOf, scratchFolder } from './fixture.mjs';
import { SYSTEM_PROMPT, message, pastRounds, text, toolResult, tools } from './workload.mjs';

/** @type {typeof import('../../dsh-adapter/plugin/adapter.js')} */
const { createAdapter } = await import(pathToFileURL(join(pathOf('PLUGIN'), 'adapter.js')).href);

const MODEL = { provider: 'antigravity-acp', model: 'server-default' };

/** @param {string} text */
const unexpected = (text) => assert.fail(text);

/**
 * Leaves what a sign-in leaves, without which the plugin starts no server ahead of time.
 * @param {string} home
 */
function markSignedIn(home) {
  const folder = join(home, 'antigravity-acp', 'antigravity-acp');
  mkdirSync(folder, { recursive: true });
  writeFileSync(
    join(folder, 'settings.json'),
    JSON.stringify({ auth: { type: 'oauth-personal' } }),
  );
}

export class Plugin {
  home = scratchFolder();
  /** @type {Map<string, Buffer>} Images that have been attached, and not read yet. */
  attachments = new Map();
  #host;
  #adapter;

  /**
   * @param {import('./server.mjs').Server} server
   * @param {object} settings
   */
  constructor({ command, args }, settings = {}) {
    markSignedIn(this.home);
    this.#host = {
      settings: () => ({ command, args, autoInstall: false, openBrowser: false, ...settings }),
      staysUp: true,
      sessionHeader: () => ({ cwd: '/project' }),
      readImage: async (/** @type {any} */ { attachmentId }) => {
        const image = this.attachments.get(attachmentId) ?? assert.fail('An image was read twice.');
        this.attachments.delete(attachmentId);
        return image;
      },
      credential: async () => undefined,
      modelsChanged: () => {},
      showSignIn: unexpected,
      showNotice: unexpected,
      warn: unexpected,
    };
    this.#adapter = this.#launch();
  }

  /** @param {import('./answer.mjs').ChatOptions} options */
  async chat(options = {}) {
    return new Chat(this, options);
  }

  /**
   * @param {object} request
   * @returns {Promise<{answer: Answer, blocks: any[], replayState: unknown}>}
   */
  async generate(request) {
    const answer = new Answer();
    const blocks = [];
    let replayState;
    await this.#adapter.resolveModel(MODEL.provider, MODEL.model);
    for await (const chunk of this.#adapter.stream({
      ...MODEL,
      ...request,
      signal: new AbortController().signal,
    })) {
      if (chunk.type === 'text-delta') answer.hear(chunk.text);
      if (chunk.type === 'block-end') blocks.push(chunk.block);
      if (chunk.type !== 'finish') continue;
      if (chunk.reason.failure)
        throw new Error(`${chunk.reason.failure.code}: ${chunk.reason.failure.message}`);
      replayState = chunk.replayState;
    }
    assert.equal(this.attachments.size, 0, 'An image was left out.');
    return { answer: answer.end(), blocks, replayState };
  }

  /** @param {string} words */
  async title(words) {
    const messages = [message('user', { kind: 'user' }, [text(words)])];
    return (await this.generate({ purpose: 'session-title', system: 'Write a title.', messages }))
      .answer;
  }

  /** @param {string} query */
  search(query) {
    return this.#adapter.search([query], 8);
  }

  /**
   * @param {string} sessionId
   * @param {any[]} messages
   */
  wake(sessionId, messages) {
    this.#adapter.wake(sessionId, messages);
  }

  /** @returns {Promise<string>} */
  async status() {
    return (await this.#adapter.command('status')).text;
  }

  async restart() {
    await this.close();
    this.#adapter = this.#launch();
  }

  close() {
    return this.#adapter.dispose();
  }

  /** `listModels` spawns the sidecar before it returns, so plugins with different homes can run side by side. */
  #launch() {
    const { DSH_HOME } = process.env;
    process.env.DSH_HOME = this.home;
    const adapter = createAdapter(Object, this.#host);
    void adapter.listModels(MODEL.provider);
    process.env.DSH_HOME = DSH_HOME;
    return adapter;
  }
}

/** A history that grows as DSH's does. */
export class Chat {
  #plugin;
  #options;
  #callId = '';

  /**
   * @param {Plugin} plugin
   * @param {import('./answer.mjs').ChatOptions} options
   */
  constructor(plugin, { systemPrompt = SYSTEM_PROMPT, toolCount, historyBytes = 0 }) {
    this.#plugin = plugin;
    this.#options = { sessionId: crypto.randomUUID(), tools: tools(toolCount) };
    this.messages = [
      message('system', { kind: 'system-prompt' }, [text(systemPrompt)]),
      ...pastRounds(historyBytes),
    ];
  }

  /** @param {string} words */
  async begin(words) {
    const [answer] = await Promise.all([this.ask(words), this.#plugin.title(words)]);
    return answer;
  }

  startTyping() {
    this.#plugin.wake(this.#options.sessionId, this.messages);
  }

  /** @param {string} words */
  ask(words) {
    this.messages.push(message('user', { kind: 'user' }, [text(words)]));
    return this.run();
  }

  /**
   * @param {string} words
   * @param {Buffer} [image]
   */
  giveResult(words, image) {
    assert(this.#callId, 'The model called no tool.');
    /** @type {object[]} */
    const content = [text(words)];
    if (image) {
      this.#plugin.attachments.set(this.#callId, image);
      content.push({
        type: 'image',
        attachment: { attachmentId: this.#callId, mediaType: 'image/png', bytes: image.length },
      });
    }
    this.messages.push(toolResult(this.#callId, content));
    return this.run();
  }

  /** Sends the history as it stands. */
  async run() {
    const { answer, blocks, replayState } = await this.#plugin.generate({
      ...this.#options,
      messages: this.messages,
    });
    this.messages.push(message('assistant', { kind: 'model', replayState }, blocks));
    this.#callId = blocks.find((block) => block.type === 'tool-call')?.id;
    return answer;
  }
}
