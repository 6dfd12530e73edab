// Forwards DSH's calls to the sidecar, which is started again if it has ended.

import { readFileSync } from 'node:fs';

import { findBinary } from './binary.js';
import { Generation } from './generation.js';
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
 * @property {(text: string, sessionId: string | undefined) => void} showNotice
 * @property {() => void} modelsChanged
 * @property {(text: string) => void} warn
 */

/**
 * @typedef {object} OpenGeneration
 * @property {Generation} generation
 * @property {Sidecar} sidecar
 * @property {string} [sessionId]
 * @property {AbortController} [signIn] Hides its sign-in card.
 */

/**
 * @param {new () => object} Base DSH's `LlmAdapter`, which supplies what later hosts add.
 * @param {Host} host
 */
export function createAdapter(Base, host) {
  class AntigravityAdapter extends Base {
    /** @type {Sidecar | undefined} */
    #sidecar;
    #isDisposed = false;
    #nextGeneration = 1;
    /** @type {Map<number, OpenGeneration>} */
    #open = new Map();
    /**
     * How to stop listening, for each conversation whose tool runs.
     * @type {Map<string | undefined, () => void>}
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
      const generation = new Generation(() => {
        this.#open.get(id)?.signIn?.abort();
        this.#open.delete(id);
      });
      const sidecar = signal?.aborted
        ? generation.end('aborted', STOPPED)
        : this.#begin(id, generation, options);
      const abort = () => {
        sidecar?.notify('abort', { generation: id });
        generation.end('aborted', STOPPED);
      };
      const stopListening = () => signal?.removeEventListener('abort', abort);
      signal?.addEventListener('abort', abort, { once: true });
      if (!options.purpose) this.#endToolRun(sessionId);
      /** @type {string | undefined} */
      let outcome;
      try {
        for await (const chunk of generation.chunks()) {
          if (chunk.type === 'finish') outcome = chunk.reason.kind;
          yield chunk;
        }
      } finally {
        if (outcome === undefined) abort();
        // A stop during the tool's run aborts the signal of this, the finished call.
        if (outcome === 'tool-calls') this.#toolRuns.set(sessionId, stopListening);
        else stopListening();
      }
    }

    /**
     * @param {string} input What follows `/antigravity`.
     * @param {string} [sessionId] Where it was typed.
     * @returns {Promise<{kind: string, text: string, signIn?: string}>}
     */
    async command(input, sessionId) {
      try {
        const sidecar = this.#connect();
        const result = await sidecar.request('command', { input });
        if (result.signIn) {
          this.#login?.card.abort();
          this.#login = { sessionId, card: new AbortController(), sidecar };
          host.showSignIn(result.signIn, sessionId, this.#login.card.signal);
        }
        return result;
      } catch (error) {
        return { kind: 'error', text: /** @type {Error} */ (error).message };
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
      this.#sidecar?.notify('close', { sessionId });
    }

    /** Starts the sidecar ahead of the first turn, which reports it if that fails. */
    warm() {
      void this.#ask('listModels', {});
    }

    /** Takes up the settings as they are now. */
    reload() {
      void this.#sidecar?.close();
      this.#sidecar = undefined;
      this.warm();
      host.modelsChanged();
    }

    async dispose() {
      this.#isDisposed = true;
      await this.#sidecar?.close();
    }

    /**
     * @param {number} id
     * @param {Generation} generation
     * @param {{sessionId?: string}} options
     */
    #begin(id, generation, options) {
      const { sessionId } = options;
      const { cwd, parentSession } = (sessionId && host.sessionHeader(sessionId)) || {};
      const request = { ...options, signal: undefined, toolHistory: undefined, cwd, parentSession };
      /** @param {any} error */
      const fail = (error) =>
        generation.end(
          'error',
          error instanceof Failure
            ? error
            : { code: 'ACP_INVALID_REQUEST', message: String(error) },
        );
      try {
        const sidecar = this.#connect();
        this.#open.set(id, { generation, sidecar, sessionId });
        sidecar.request('generate', { generation: id, request }).catch(fail);
        return sidecar;
      } catch (error) {
        return fail(error);
      }
    }

    /** @param {string | undefined} sessionId */
    #endToolRun(sessionId) {
      this.#toolRuns.get(sessionId)?.();
      this.#toolRuns.delete(sessionId);
    }

    /**
     * @param {Sidecar} sidecar
     * @param {string} outcome
     */
    #endLogin(sidecar, outcome) {
      if (this.#login?.sidecar !== sidecar) return;
      this.#login.card.abort();
      host.showNotice(outcome, this.#login.sessionId);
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
      /** @type {Sidecar} */
      const sidecar = launch({
        chunk: ({ generation, chunk }) => {
          const open = this.#open.get(generation);
          open?.signIn?.abort();
          if (!open?.generation.isNeglected) return open?.generation.push(chunk);
          sidecar.notify('abort', { generation });
          open.generation.end('error', UNREAD);
        },
        signIn: ({ generation, text }) => {
          const open = this.#open.get(generation);
          if (!open) return;
          open.signIn?.abort();
          open.signIn = new AbortController();
          host.showSignIn(text, open.sessionId, open.signIn.signal);
        },
        // Not at once: `command` may have yet to see the reply that came in the same read.
        loginEnded: ({ text }) => setImmediate(() => this.#endLogin(sidecar, text)),
        modelsChanged: () => host.modelsChanged(),
        credential: ({ name }) => host.credential(name),
        readImage: async ({ attachment }) =>
          Buffer.from(await host.readImage(attachment)).toString('base64'),
      });
      void sidecar.ended.then((failure) => {
        for (const open of this.#open.values())
          if (open.sidecar === sidecar) open.generation.end('error', failure);
        this.#endLogin(sidecar, failure.message);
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
