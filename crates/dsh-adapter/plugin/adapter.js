// Forwards DSH's calls to the sidecar, which is started again if it has ended.

import { readFileSync } from 'node:fs';

import { findBinary } from './binary.js';
import { Board } from './board.js';
import { Generation } from './generation.js';
import { resumptionOf } from './history.js';
import { Failure, Sidecar, unusableBinary } from './sidecar.js';

export const DISPLAY_NAME = 'Google Antigravity';

/** DSH is the only layer that retries. */
const RETRY_POLICY = JSON.parse(
  readFileSync(new URL('retry-policy.json', import.meta.url), 'utf8'),
);
const STOPPED = { code: 'ABORTED', message: 'The turn was stopped.' };
const UNREAD = {
  code: 'ABORTED',
  message: 'DSH stopped reading the answer. Send the message again.',
};

/**
 * What the adapter needs from DSH.
 * @typedef {object} Host
 * @property {() => Record<string, unknown>} settings
 * @property {boolean} staysUp
 * @property {string} [version]
 * @property {() => boolean | undefined} [isChosen] Whether we are the default provider, if known.
 * @property {() => {provider: string, model: string} | undefined} [savedModel]
 * @property {(sessionId: string) => {cwd?: string, parentSession?: unknown} | undefined} sessionHeader
 * @property {(attachment: object) => Promise<Uint8Array>} readImage
 * @property {(name: string) => Promise<string | undefined>} credential
 * @property {(text: string, sessionId: string | undefined, done: AbortSignal) => void} showSignIn
 * @property {(text: string, sessionId: string | undefined, kind: string) => void} showNotice
 * @property {() => void} modelsChanged
 * @property {(text: string) => void} warn
 */

/** @typedef {{sessionId?: string, purpose?: string, isProgressDrawn: boolean, messages?: any[]}} Request */

/**
 * @typedef {object} OpenGeneration
 * @property {Generation} generation
 * @property {Sidecar} sidecar
 * @property {Request} request
 * @property {string} [step] Of its progress.
 * @property {AbortController} [signIn] Hides its sign-in card.
 */

/**
 * @param {new () => object} Base DSH's `LlmAdapter`, which supplies what later hosts add.
 * @param {Host} host
 */
export function createAdapter(Base, host) {
  class AntigravityAdapter extends Base {
    board = new Board();
    /** @type {Sidecar | undefined} */
    #sidecar;
    /**
     * Those with older settings, each of which ends with its last turn.
     * @type {Set<Sidecar>}
     */
    #retired = new Set();
    #isDisposed = false;
    #nextGeneration = 1;
    /** @type {Map<number, OpenGeneration>} */
    #open = new Map();
    /**
     * For each conversation whose tool runs, who waits for the result.
     * @type {Map<string | undefined, {sidecar?: Sidecar, stopListening: () => void}>}
     */
    #toolRuns = new Map();
    /**
     * What `/antigravity login` has begun.
     * @type {{sessionId?: string, card: AbortController, sidecar: Sidecar} | undefined}
     */
    #login;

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
      const models = (await this.#ask('listModels', {})) ?? [
        { id: 'server-default', name: 'Antigravity default' },
      ];
      // The picker shows no choice at all if the saved one, such as an id with a tier, is not listed.
      const saved = host.savedModel?.();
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
        ...((await this.#ask('resolveModel', { model })) ?? {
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
      const model = await this.resolveModel(provider, id);
      const reasoning = {
        ...model.reasoning,
        efforts: model.acceptedEfforts ?? model.reasoning.efforts,
      };
      return { model: { ...model, reasoning }, stream: this.stream.bind(this) };
    }

    /** @param {{signal?: AbortSignal, sessionId?: string, purpose?: string, toolHistory?: unknown}} options */
    async *stream(options) {
      const { signal, sessionId } = options;
      const id = this.#nextGeneration++;
      /** @type {Sidecar | undefined} Once the generation has ended, where it ran. */
      let sidecar;
      const generation = new Generation(() => {
        const open = this.#open.get(id);
        sidecar = open?.sidecar;
        open?.signIn?.abort();
        if (open) this.#draw(open, { turn: undefined });
        this.#open.delete(id);
      });
      if (signal?.aborted) generation.end('aborted', STOPPED);
      else this.#begin(id, generation, this.#request(options));
      const abort = () => {
        generation.end('aborted', STOPPED);
        sidecar?.notify('abort', { generation: id });
        if (!options.purpose) this.#endToolRun(sessionId);
        this.#closeRetired();
      };
      const stopListening = () => signal?.removeEventListener('abort', abort);
      signal?.addEventListener('abort', abort, { once: true });
      if (!options.purpose) this.#endToolRun(sessionId);
      /** @type {{kind: string, failure?: {code: string}} | undefined} */
      let outcome;
      try {
        for await (const chunk of generation.chunks()) {
          if (chunk.type === 'finish') outcome = chunk.reason;
          // At once, or a reload would take the sidecar for idle.
          if (outcome?.kind === 'tool-calls')
            this.#toolRuns.set(sessionId, { sidecar, stopListening });
          if (outcome?.kind === 'error' && !options.purpose)
            this.board.update(sessionId, { failure: outcome.failure?.code });
          yield chunk;
        }
      } finally {
        if (outcome === undefined) abort();
        // A stop during the tool's run aborts the signal of this, the finished call.
        if (outcome?.kind !== 'tool-calls') stopListening();
        this.#closeRetired();
      }
    }

    /**
     * @param {string} input What follows `/antigravity`.
     * @param {string} [sessionId] Where it was typed.
     * @returns {Promise<{kind: string, text: string, signIn?: string}>}
     */
    async command(input, sessionId) {
      this.board.update(sessionId, { isWorking: true, notice: undefined, failure: undefined });
      try {
        const sidecar = /^\s*login\s+\S/i.test(input) ? this.#signingIn() : this.#connect();
        const result = await sidecar.request('command', { input });
        if (result.signIn) {
          this.#login?.card.abort();
          if (this.#login?.sessionId !== sessionId)
            this.board.update(this.#login?.sessionId, { isWorking: false });
          this.#login = { sessionId, card: new AbortController(), sidecar };
          host.showSignIn(result.signIn, sessionId, this.#login.card.signal);
        }
        return result;
      } catch (error) {
        return { kind: 'error', text: /** @type {Error} */ (error).message };
      } finally {
        if (this.#login?.sessionId !== sessionId)
          this.board.update(sessionId, { isWorking: false });
      }
    }

    /**
     * @param {Record<string, unknown>} wish One of the sidecar's intents.
     * @returns {Promise<object>}
     */
    async askForPage(wish) {
      try {
        const sidecar = wish.intent === 'completeLogin' ? this.#signingIn() : this.#connect();
        return await sidecar.request('page', wish);
      } catch (error) {
        const { code, message } = /** @type {Failure} */ (error);
        return { failure: { code, message } };
      }
    }

    /** @type {import('./search.js').Search} */
    search = async (queries, maxResults, signal) => {
      signal?.throwIfAborted();
      const [sidecar, generation] = [this.#connect(), this.#nextGeneration++];
      const abort = () => sidecar.notify('abort', { generation });
      signal?.addEventListener('abort', abort, { once: true });
      try {
        const { found, failure } = await sidecar.request('search', {
          generation,
          queries,
          maxResults,
        });
        if (failure) throw new Failure(failure.code, failure.message);
        return found;
      } finally {
        signal?.removeEventListener('abort', abort);
      }
    };

    /** @param {string} sessionId */
    closeConversation(sessionId) {
      this.#endToolRun(sessionId);
      this.board.remove(sessionId);
      for (const sidecar of [this.#sidecar, ...this.#retired])
        sidecar?.notify('close', { sessionId });
      this.#closeRetired();
    }

    /** Starts the sidecar ahead of the first turn, which reports it if that fails. */
    warm() {
      void this.#ask('listModels', {});
    }

    /**
     * The user types in a conversation, whose session can be resumed meanwhile.
     * @param {string} sessionId
     * @param {import('./history.js').Message[]} messages
     */
    wake(sessionId, messages) {
      // The page's polling has started the sidecar, if it can be started.
      this.#sidecar?.notify('wake', { sessionId, ...resumptionOf(messages) });
    }

    /** Takes up the settings as they are now. A turn that has reached the model ends on the old. */
    reload() {
      if (this.#sidecar) this.#retired.add(this.#sidecar);
      this.#sidecar?.notify('retire', {});
      this.#sidecar = undefined;
      for (const [id, { generation, sidecar, request, step }] of [...this.#open]) {
        // Lines of reasoning that DSH has had could not be taken back.
        if (!request.isProgressDrawn || !step || step === 'retrying') continue;
        sidecar.notify('abort', { generation: id });
        this.#begin(id, generation, request);
      }
      this.#closeRetired();
      this.warm();
      host.modelsChanged();
    }

    async dispose() {
      this.#isDisposed = true;
      await Promise.all([this.#sidecar, ...this.#retired].map((sidecar) => sidecar?.close()));
    }

    /** Who takes a pasted address: a turn that shows a link may have outlasted a reload. */
    #signingIn() {
      const waiting = [...this.#open.values()].findLast(({ step }) => step === 'signIn');
      return waiting?.sidecar ?? this.#connect();
    }

    #closeRetired() {
      const users = [...this.#open.values(), ...this.#toolRuns.values()];
      for (const retired of this.#retired)
        if (!users.some(({ sidecar }) => sidecar === retired)) void retired.close();
    }

    /** @param {{sessionId?: string, purpose?: string}} options */
    #request(options) {
      const { sessionId, purpose } = options;
      const { cwd, parentSession } = (sessionId && host.sessionHeader(sessionId)) || {};
      const isProgressDrawn =
        this.board.isWatched && Boolean(sessionId) && (!purpose || purpose === 'compaction');
      const unsent = { signal: undefined, toolHistory: undefined };
      return { ...options, ...unsent, cwd, parentSession, isProgressDrawn };
    }

    /**
     * @param {number} id
     * @param {Generation} generation
     * @param {Request} request
     */
    #begin(id, generation, request) {
      /** @param {any} error */
      const fail = (error) =>
        generation.end(
          'error',
          error instanceof Failure
            ? error
            : { code: 'ACP_INVALID_REQUEST', message: String(error) },
        );
      try {
        const sidecar = this.#awaitingResults(request) ?? this.#connect();
        const open = { generation, sidecar, request };
        this.#open.set(id, open);
        this.#draw(open, { turn: { heardAt: Date.now() }, failure: undefined, notice: undefined });
        sidecar.request('generate', { generation: id, request }).catch((error) => {
          if (this.#open.get(id) === open) fail(error);
        });
      } catch (error) {
        fail(error);
      }
    }

    /**
     * The sidecar whose turn this request goes on with, if it does.
     * @param {Request} request
     */
    #awaitingResults({ sessionId, messages }) {
      const { sidecar } = this.#toolRuns.get(sessionId) ?? {};
      if (!sidecar || sidecar.failure || this.#isDisposed) return undefined;
      const last = messages?.findLast(
        ({ role, source }) => role === 'assistant' || source?.kind === 'user',
      );
      return last?.role === 'assistant' ? sidecar : undefined;
    }

    /**
     * @param {OpenGeneration} open
     * @param {import('./board.js').Entry} change
     */
    #draw({ request }, change) {
      if (change.turn && request.purpose === 'compaction')
        change.turn.progress ??= { step: 'compacting' };
      if (request.isProgressDrawn) this.board.update(request.sessionId, change);
    }

    /** @param {string | undefined} sessionId */
    #endToolRun(sessionId) {
      this.#toolRuns.get(sessionId)?.stopListening();
      this.#toolRuns.delete(sessionId);
    }

    /**
     * @param {Sidecar} sidecar
     * @param {{kind: string, text: string}} outcome
     */
    #endLogin(sidecar, outcome) {
      if (this.#login?.sidecar !== sidecar) return;
      this.#login.card.abort();
      this.board.update(this.#login.sessionId, { isWorking: false });
      host.showNotice(outcome.text, this.#login.sessionId, outcome.kind);
      this.#login = undefined;
    }

    /**
     * @param {string} method
     * @param {object} params
     */
    async #ask(method, params) {
      try {
        return await this.#connect().request(method, params);
      } catch {
        return undefined;
      }
    }

    #connect() {
      if (this.#isDisposed)
        throw new Failure(
          'ACP_DISPOSED',
          'The Antigravity plugin was reloaded. Send the message again.',
        );
      if (this.#sidecar && !this.#sidecar.failure) return this.#sidecar;
      /** @param {number} id A reload may have moved it to another sidecar. */
      const ownGeneration = (id) => {
        const open = this.#open.get(id);
        return open?.sidecar === sidecar ? open : undefined;
      };
      /** @type {Sidecar} */
      const sidecar = launch({
        chunk: ({ generation, chunk }) => {
          const open = ownGeneration(generation);
          if (!open) return;
          open.signIn?.abort();
          open.step = undefined;
          this.#draw(open, { turn: { heardAt: Date.now() } });
          if (!open.generation.isNeglected) return open.generation.push(chunk);
          sidecar.notify('abort', { generation });
          open.generation.end('error', UNREAD);
        },
        progress: ({ generation, progress, signIn }) => {
          const open = ownGeneration(generation);
          if (!open) return;
          open.step = progress?.step;
          this.#draw(open, { turn: { progress: progress ?? undefined, heardAt: Date.now() } });
          open.signIn?.abort();
          if (!signIn) return;
          open.signIn = new AbortController();
          host.showSignIn(signIn, open.request.sessionId, open.signIn.signal);
        },
        // Not at once: `command` may have yet to see the reply that came in the same read.
        loginEnded: (outcome) => setImmediate(() => this.#endLogin(sidecar, outcome)),
        modelsChanged: () => host.modelsChanged(),
        credential: ({ name }) => host.credential(name),
        readImage: async ({ attachment }) =>
          Buffer.from(await host.readImage(attachment)).toString('base64'),
      });
      void sidecar.ended.then((failure) => {
        for (const open of this.#open.values())
          if (open.sidecar === sidecar) open.generation.end('error', failure);
        this.#endLogin(sidecar, { kind: 'error', text: failure.message });
        this.#retired.delete(sidecar);
      });
      const greeting = {
        hostStaysUp: host.staysUp,
        hostVersion: host.version,
        isChosen: host.isChosen?.(),
      };
      sidecar.request('initialize', { settings: host.settings(), ...greeting }).then(
        (/** @type {{warnings: string[]}} */ { warnings }) =>
          warnings.forEach((warning) => host.warn(warning)),
        () => {},
      );
      return (this.#sidecar = sidecar);
    }
  }
  return new AntigravityAdapter();
}

/** @param {import('./sidecar.js').Handlers} handlers */
function launch(handlers) {
  let binary;
  try {
    binary = findBinary();
    return new Sidecar(binary, handlers);
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    throw binary ? unusableBinary(message) : new Failure('ACP_LAUNCH_FAILED', message);
  }
}
