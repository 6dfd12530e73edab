// The model provider as DSH calls it.

import { readFileSync } from 'node:fs';
import { Generation } from './generation.js';
import { Failure } from './sidecar.js';

export const DISPLAY_NAME = 'Google Antigravity';

/** DSH is the only layer that retries. */
const RETRY_POLICY = JSON.parse(
  readFileSync(new URL('retry-policy.json', import.meta.url), 'utf8'),
);
const STOPPED = { code: 'ABORTED', message: 'It was stopped.', zh: '已停止。' };
/** DSH then keeps the conversation's first words as its title. */
const NO_TITLE = {
  code: 'UNSUPPORTED_OPTION',
  message: 'No model call is spent on this title.',
  zh: '不为这个标题调用模型。',
};
const UNREAD = {
  code: 'ABORTED',
  message: 'DSH stopped reading the answer. Send the message again.',
  zh: 'DSH 不再读取回答。请重新发送消息。',
};

/** @typedef {{signal?: AbortSignal, sessionId?: string, purpose?: string, model?: string, reasoningEffort?: string}} Options */

/**
 * @typedef {object} OpenGeneration
 * @property {number} id
 * @property {Generation} generation
 * @property {import('./agent.js').Claim} claim
 * @property {Options & {isProgressDrawn: boolean}} request
 * @property {AbortController} [signIn] Hides its sign-in card.
 */

/**
 * @typedef {object} Core
 * @property {import('./host.js').Host} host
 * @property {import('./link.js').Link} link
 * @property {import('./board.js').Board} board
 */
/**
 * @typedef {object} Extras
 * @property {import('./agent.js').AgentMode} mode
 * @property {() => string | undefined} callingSession
 * @property {(text: string, sessionId: string | undefined, done: AbortSignal) => void} showSignIn
 */

/**
 * @param {new () => object} Base DSH's `LlmAdapter`, which supplies what later hosts add.
 * @param {Core & Extras} parts
 */
export function createAdapter(Base, { host, link, board, mode, callingSession, showSignIn }) {
  class AntigravityAdapter extends Base {
    /** @type {Map<number, OpenGeneration>} */
    #open = new Map();
    /**
     * A stop during a tool's run aborts the signal of the finished call, so that is still heard.
     * @type {Map<string | undefined, () => void>} How to stop listening, by conversation.
     */
    #toolRuns = new Map();

    constructor() {
      super();
      link.on('chunk', ({ generation, chunk }) => this.#onChunk(generation, chunk));
      link.on('progress', (update) => this.#onProgress(update));
      link.on('ended', (failure) =>
        this.#open.forEach(({ generation }) => generation.end('error', failure)),
      );
    }

    /** @param {string} provider */
    providerInfo(provider) {
      return { id: provider, name: DISPLAY_NAME };
    }

    providerRetryPolicy() {
      return RETRY_POLICY;
    }

    /** @param {string} provider */
    async listModels(provider) {
      /** @type {{id: string}[]} */
      const models = (await this.#ask('listModels', { isChinese: board.isChinese })) ?? [
        { id: 'server-default', name: 'Antigravity' },
      ];
      // The picker shows no choice at all if the saved one, such as an id with a tier, is not listed.
      const saved = host.savedModel();
      if (saved?.provider === provider && !models.some(({ id }) => id === saved.model)) {
        models.push(await this.resolveModel(provider, saved.model));
      }
      return models.map((model) => ({ provider, ...model }));
    }

    /**
     * Never fails, so that the turn gets as far as `stream`, which can say what is wrong.
     * @param {string} provider
     * @param {string} model
     */
    async resolveModel(provider, model) {
      const efforts = ['low', 'medium', 'high'].map((id) => ({ id, name: id }));
      return {
        provider,
        ...((await this.#ask('resolveModel', { model, isChinese: board.isChinese })) ?? {
          id: model,
          name: model,
          reasoning: { efforts },
        }),
      };
    }

    /**
     * DSH fails a call whose saved effort is not declared, so a call declares more than the picker.
     * @param {string} provider
     * @param {string} id
     */
    async prepareCall(provider, id) {
      const isForAgent = mode.isIn(callingSession());
      const model = await this.resolveModel(provider, id);
      // The agent reports the sums of a turn, which DSH would take for the size of the context.
      if (isForAgent) delete model.context;
      const reasoning = {
        ...model.reasoning,
        efforts: model.acceptedEfforts ?? model.reasoning.efforts,
      };
      return { model: { ...model, reasoning }, stream: this.stream.bind(this) };
    }

    /** @param {Options} options */
    async *stream(options) {
      const { signal, sessionId, purpose } = options;
      const generation = new Generation(() => this.#onFinish(open.id), {
        keepsPartialText: !purpose,
        isChinese: board.isChinese,
      });
      const isProgressDrawn =
        board.isWatched && Boolean(sessionId) && (!purpose || purpose === 'compaction');
      /** @type {OpenGeneration} */
      const open = {
        id: link.nextId(),
        generation,
        claim: mode.takeClaim(options),
        request: { ...options, isProgressDrawn },
      };
      if (signal?.aborted) generation.end('aborted', STOPPED);
      else this.#begin(open);

      const abort = () => {
        generation.end('aborted', STOPPED);
        link.notify('abort', { generation: open.id });
        if (!purpose) this.#endToolRun(sessionId);
      };
      const stopListening = () => signal?.removeEventListener('abort', abort);
      signal?.addEventListener('abort', abort, { once: true });
      if (!purpose) this.#endToolRun(sessionId);

      /** @type {string | undefined} */
      let ending;
      try {
        for await (const chunk of generation.chunks()) {
          if (chunk.type === 'finish') ending = chunk.reason.kind;
          if (ending === 'tool-calls') this.#toolRuns.set(sessionId, stopListening);
          yield chunk;
        }
      } finally {
        if (ending === undefined) abort();
        if (ending !== 'tool-calls') stopListening();
      }
    }

    /** @param {string} sessionId */
    closeConversation(sessionId) {
      this.#endToolRun(sessionId);
      board.remove(sessionId);
      mode.forget(sessionId);
      link.notify('close', { sessionId });
    }

    /**
     * Sends what has waited for the account question again, now that its conversation is the agent's.
     * @param {string} sessionId
     */
    handToAgent(sessionId) {
      for (const open of [...this.#open.values()]) {
        if (open.request.sessionId !== sessionId) continue;
        link.notify('abort', { generation: open.id });
        this.#open.delete(open.id);
        open.id = link.nextId();
        this.#begin(open);
      }
    }

    /** @param {OpenGeneration} open */
    #begin(open) {
      const {
        id,
        generation,
        request: { sessionId, purpose },
      } = open;
      const isForAgent = mode.isIn(sessionId);
      if (purpose === 'session-title' && (host.isHeadless || isForAgent))
        return generation.end('error', NO_TITLE);
      this.#open.set(id, open);
      this.#draw(open, { turn: { heardAt: Date.now() }, failed: undefined });
      (isForAgent ? this.#askAgent(open) : this.#askModel(open)).catch((error) => {
        const unsent = { code: 'ACP_INVALID_REQUEST', message: String(error), zh: String(error) };
        generation.end('error', error instanceof Failure ? error : unsent);
      });
    }

    /** @param {OpenGeneration} open */
    async #askAgent({ id, request, claim }) {
      await link.request('step', { generation: id, step: mode.stepOf(request, claim) });
    }

    /** @param {OpenGeneration} open */
    async #askModel({ id, request: options }) {
      const header = options.sessionId && host.sessionHeader(options.sessionId);
      const request = { ...options, signal: undefined, toolHistory: undefined, ...header };
      await link.request('generate', { generation: id, request, mayWait: board.isWatched });
    }

    /**
     * @param {number} id
     * @param {import('./generation.js').Chunk} chunk
     */
    #onChunk(id, chunk) {
      const open = this.#open.get(id);
      if (!open) return;
      open.signIn?.abort();
      this.#draw(open, { turn: { heardAt: Date.now() } });
      if (!open.generation.isNeglected) return open.generation.push(chunk);
      link.notify('abort', { generation: id });
      open.generation.end('error', UNREAD);
    }

    /** @param {{generation: number, progress?: {step: string}, signIn?: string}} update */
    #onProgress({ generation, progress, signIn }) {
      const open = this.#open.get(generation);
      if (!open) return;
      this.#draw(open, { turn: { progress: progress ?? undefined, heardAt: Date.now() } });
      open.signIn?.abort();
      if (!signIn) return;
      open.signIn = new AbortController();
      showSignIn(signIn, open.request.sessionId, open.signIn.signal);
    }

    /** @param {number} id */
    #onFinish(id) {
      const open = this.#open.get(id);
      if (!open) return;
      this.#open.delete(id);
      open.signIn?.abort();
      this.#draw(open, { turn: undefined, failed: open.generation.failure && {} });
    }

    /**
     * @param {OpenGeneration} open
     * @param {import('./board.js').Entry} change
     */
    #draw({ request }, change) {
      if (change.turn && request.purpose === 'compaction')
        change.turn.progress ??= { step: 'compacting' };
      if (request.isProgressDrawn) board.update(request.sessionId, change);
    }

    /** @param {string | undefined} sessionId */
    #endToolRun(sessionId) {
      this.#toolRuns.get(sessionId)?.();
      this.#toolRuns.delete(sessionId);
    }

    /**
     * @param {string} method
     * @param {object} params
     */
    #ask(method, params) {
      return link.request(method, params).catch(() => undefined);
    }
  }
  return new AntigravityAdapter();
}
