// DSH's default model. Our patch makes it ours, and this gives it back wherever the account can't
// serve. Nothing here is written to DSH's rows, where it would outlast the account or the plugin.

import { spawnSync } from 'node:child_process';
import { isDeepStrictEqual } from 'node:util';
import { PRESET } from './agent.js';
import { findBinary } from './binary.js';

/** @typedef {{provider: string, model: string, reasoningEffort?: string}} Selection */

/** As `cordis.patch.yml` has it. */
const OURS = { provider: 'antigravity-acp', model: 'server-default' };
/** DSH 0.1 does not show its patches to a plugin. */
const DEFAULT_OF_DSH_0_1 = { provider: 'deepseek-official', model: 'deepseek-flash' };
const DEFAULT_ROW = 'agent-default-model';
/** The profile `acp` names its model in a row of its own. */
const EDITOR_ROW = 'acp';
const ASK_TIMEOUT_MS = 10_000;

// Without it we stay the default, and a turn's error says what to do.
const boot = await import('@deepseek-ai/dsh-app-boot').catch(() => undefined);

export class DefaultModel {
  #services;
  #parts;
  #row;
  #provider;
  /** @type {Map<string, Selection | undefined>} What each row would hold without our patch. */
  #beneath = new Map();
  /** @type {Set<string>} The conversations that a change of mode has taken off the default model. */
  #moved = new Set();
  /** @type {Selection[]} Those that we are selecting for one conversation, and are not to be saved. */
  #unsaved = [];
  /** @type {boolean | undefined} The binary's last answer, while it is fresh. */
  #canServe;
  #saving = Promise.resolve();

  /**
   * @param {import('./services.js').Services} services
   * @param {import('./adapter.js').Core} parts
   * @param {{provider: string, values: () => any, save: (changes: Record<string, unknown>) => Promise<boolean>}} row
   */
  constructor(services, parts, row) {
    this.#services = services;
    this.#parts = parts;
    this.#row = row;
    this.#provider = row.provider;
  }

  /**
   * Stands between DSH and its service `agentDefaultModel`.
   * @param {any} service
   * @param {any} scope
   */
  attach(service, scope) {
    const dshs = Object.getPrototypeOf(service);
    const stored = () => dshs.currentSelection.call(service);
    const store = (/** @type {Selection} */ next) => dshs.saveSelection.call(service, next);
    const currentSelection = () => this.#current(stored());
    const saveSelection = (/** @type {Selection} */ next) => this.#save(next, store);
    scope.effect(() => {
      for (const [name, value] of Object.entries({ currentSelection, saveSelection }))
        Object.defineProperty(service, name, { value, configurable: true });
      return () => delete service.currentSelection && delete service.saveSelection;
    });
    // An earlier release let the picker write our model into DSH's row.
    this.#services.whenPresent('connection', async () => {
      await this.#services.get('loader').await();
      const picked = stored();
      if (picked.provider === OURS.provider && !isDeepStrictEqual(picked, OURS))
        await saveSelection(picked);
    });
  }

  /** DSH's ACP server reads its row at each new session. Call this whenever a row has started. */
  attachToEditor() {
    this.#services.use('loader', (loader) => {
      const config = [...loader.entries()].find((it) => it.options.id === EDITOR_ROW)?.fiber
        ?.config;
      const { provider, model } = Object.getOwnPropertyDescriptors(config ?? {});
      if (provider?.value !== OURS.provider || model?.value !== OURS.model) return;
      const current = () => (this.#mayBeDefault() ? OURS : (this.#without(EDITOR_ROW) ?? OURS));
      Object.defineProperties(config, {
        provider: { get: () => current().provider },
        model: { get: () => current().model },
      });
    });
  }

  /**
   * The model follows the mode where it must, and the user's default stays as it is. Agent mode runs
   * only on ours, and on some accounts no other mode does.
   * @param {string} sessionId
   * @param {string} preset
   */
  notePreset(sessionId, preset) {
    const { host, link } = this.#parts;
    const usual = host.savedModel();
    const isOurs = usual?.provider === this.#provider;
    const needed =
      preset === PRESET
        ? !isOurs && { ...this.#picked(), provider: this.#provider }
        : isOurs && link.allowsOnlyTheAgent && this.#without(DEFAULT_ROW);
    if (needed) this.#moved.add(sessionId);
    const next = needed || (this.#moved.delete(sessionId) && usual);
    if (next) void this.#select(sessionId, next);
  }

  /** @param {Selection} stored */
  #current(stored) {
    if (!isDeepStrictEqual(stored, OURS)) return stored;
    const theirs = !this.#mayBeDefault() && this.#without(DEFAULT_ROW);
    return theirs ? { ...theirs } : this.#picked();
  }

  /** @returns {Selection} The model of ours that the user picked last. */
  #picked() {
    const { pickedModel: model, pickedEffort: effort } = this.#row.values() ?? {};
    if (!model || typeof model !== 'string') return { ...OURS };
    return { ...OURS, model, ...(effort ? { reasoningEffort: String(effort) } : {}) };
  }

  /**
   * Keeps a pick of ours in our own row, which DSH ignores once the plugin is gone.
   * @param {Selection} next
   * @param {(next: Selection) => Promise<void>} store DSH removes a row that equals our patch.
   */
  async #save(next, store) {
    if (this.#unsaved.some((it) => it.provider === next.provider && it.model === next.model))
      return;
    const pick = { pickedModel: next.model, pickedEffort: next.reasoningEffort ?? null };
    const saved = this.#saving.then(async () =>
      store(next.provider === OURS.provider && (await this.#row.save(pick)) ? OURS : next),
    );
    this.#saving = saved.catch(() => undefined);
    await saved;
  }

  /**
   * @param {string} sessionId
   * @param {Selection} selection
   */
  async #select(sessionId, selection) {
    this.#unsaved.push(selection);
    await this.#services.use('sessionController', (it) =>
      it.selectModel({ sessionId, ...selection }),
    );
    this.#unsaved.splice(this.#unsaved.indexOf(selection), 1);
  }

  #mayBeDefault() {
    const { host, link } = this.#parts;
    if (!host.hasPage) return (this.#canServe ??= this.#askBinary());
    // A page can ask for the account, and begins in agent mode unless the user prefers another.
    const preferred = this.#services.use('agentPresets', (it) => it.config?.selectedDefault?.get());
    return !link.allowsOnlyTheAgent || !preferred || preferred === PRESET;
  }

  /** DSH does not wait for an answer here, so the sidecar can't give it. */
  #askBinary() {
    const { host } = this.#parts;
    // An editor stays open while the account changes.
    if (!host.isHeadless) setImmediate(() => (this.#canServe = undefined));
    try {
      const { stdout } = spawnSync(findBinary(), ['may-be-default'], {
        ...host.surroundings(),
        input: JSON.stringify(this.#row.values()),
        encoding: 'utf8',
        timeout: ASK_TIMEOUT_MS,
        windowsHide: true,
      });
      const { canServe, hint } = JSON.parse(stdout);
      if (hint && host.isHeadless && this.#without(DEFAULT_ROW)) host.warn(hint);
      return Boolean(canServe);
    } catch {
      // The turn will say what is wrong with the binary.
      return true;
    }
  }

  /**
   * What a row would hold without our patch, unless the user has named our provider there.
   * @param {string} id
   */
  #without(id) {
    if (!this.#beneath.has(id)) {
      const config = this.#parts.host.version?.startsWith('0.1.')
        ? DEFAULT_OF_DSH_0_1
        : this.#services.use('profileContext', (profile) => composeWithoutUs(profile, id));
      const isOthers = typeof config?.provider === 'string' && config.provider !== OURS.provider;
      this.#beneath.set(id, isOthers ? config : undefined);
    }
    return this.#beneath.get(id);
  }
}

/**
 * @param {any} profile DSH's service `profileContext`.
 * @param {string} id
 * @returns {Selection | undefined}
 */
function composeWithoutUs(profile, id) {
  if (!boot) return undefined;
  const loaded = boot.loadProfileDirectory('dsh', profile.dir, profile.installAnchor);
  const layers = loaded.layers.filter(({ packageName }) => packageName !== 'dsh-antigravity-acp');
  const patches = boot.readProfilePatches('dsh', profile, { ...loaded, layers });
  return boot.composeEntries([patches]).find((row) => row.id === id)?.config;
}
