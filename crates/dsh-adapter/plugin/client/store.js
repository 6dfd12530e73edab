// The page's line to the plugin: one state that is polled while it is drawn, and intents.

import React from 'react';

/**
 * @typedef {(key: string, values?: Record<string, unknown>) => string} Translate
 * @typedef {{code: string, message: string, zh: string}} Failure
 * @typedef {Record<string, any>} State The sidecar's overview, and the shim's board.
 */

// Polled, since a browser that holds six streams open makes no other request.
const BUSY_POLL_MS = 400;
const IDLE_POLL_MS = 4000;

/** How to reach DSH's services. A host without one loses that part. */
export const host = {
  /** @type {(name: string) => any} */
  service: () => undefined,
  language: () => 'en',
};

const poller = {
  /** @type {State | undefined} */ state: undefined,
  /** @type {Set<() => void>} */ listeners: new Set(),
  /** @type {ReturnType<typeof setTimeout> | undefined} */ timer: undefined,
  asked: 0,
  drawn: 0,
  eager: 0,
  drawsProgress: false,
  language: '',
};

/**
 * Never rejects: the reply has a `failure` instead.
 * @param {string} intent
 * @param {object} [details]
 * @returns {Promise<Record<string, any>>}
 */
export async function ask(intent, details) {
  const wish = { intent, ...details };
  try {
    // On some hosts only DSH's own transport bears its credential.
    const reply = await host.service('connection')?.rpc.call('/api', 'antigravity', wish);
    if (reply?.ok) return reply.value;
  } catch {
    // The plain request below says what is wrong.
  }
  try {
    const response = await fetch('api/antigravity', {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(wish),
    });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return /** @type {any} */ (await response.json());
  } catch (error) {
    return { failure: { code: 'OFFLINE', message: String(error), zh: String(error) } };
  }
}

/**
 * Asks for a change, and draws its effect.
 * @param {string} intent
 * @param {object} [details]
 */
export async function act(intent, details) {
  const reply = await ask(intent, details);
  await refresh();
  return reply;
}

export async function refresh() {
  clearTimeout(poller.timer);
  if (poller.listeners.size === 0) return;
  const number = ++poller.asked;
  const language = host.language();
  const isNewLanguage = language !== poller.language;
  poller.language = language;
  const state = await ask('state', {
    drawsProgress: poller.drawsProgress,
    language,
    isNewLanguage,
  });
  if (number > poller.drawn && JSON.stringify(state) !== JSON.stringify(poller.state)) {
    poller.state = state;
    poller.listeners.forEach((listener) => listener());
  }
  poller.drawn = Math.max(poller.drawn, number);
  if (number !== poller.asked) return;
  const isBusy = poller.eager > 0 || state.progress || hasRunningJob(state);
  poller.timer = setTimeout(refreshIfSeen, isBusy ? BUSY_POLL_MS : IDLE_POLL_MS);
}

/** @param {State} state */
function hasRunningJob({ jobs = {} }) {
  return Object.values(jobs).some((job) => !job.isDone);
}

export function refreshIfSeen() {
  if (!document.hidden) void refresh();
}

/** @param {() => void} listener */
function subscribe(listener) {
  poller.listeners.add(listener);
  if (poller.listeners.size === 1) void refresh();
  return () => void poller.listeners.delete(listener);
}

export function usePluginState() {
  return React.useSyncExternalStore(subscribe, () => poller.state);
}

/** @param {boolean} isEager Whether the state is about to change. */
export function useEagerness(isEager) {
  React.useEffect(() => {
    if (!isEager) return undefined;
    poller.eager++;
    void refresh();
    return () => {
      poller.eager--;
      void refresh();
    };
  }, [isEager]);
}

/** Tells the plugin that it can keep progress out of the conversation. */
export function useDrawsProgress() {
  React.useEffect(() => {
    poller.drawsProgress = true;
    void refresh();
  }, []);
}

/**
 * @param {any} store One of DSH's, if this host has it.
 * @returns {any}
 */
function useSnapshot(store) {
  return React.useSyncExternalStore(
    (listener) => store?.subscribe(listener) ?? (() => {}),
    () => store?.getSnapshot(),
  );
}

/**
 * The model that a conversation has picked, if this host tells.
 * @param {string} sessionId
 * @returns {{provider: string, model: string, reasoningEffort?: string} | undefined}
 */
export function usePickedModel(sessionId) {
  return useSnapshot(modelStoreOf(sessionId))?.current;
}

/**
 * The same, if it is one of ours.
 * @param {string} sessionId
 * @returns {{model: string, reasoningEffort?: string} | undefined}
 */
export function useOurModel(sessionId) {
  const state = usePluginState();
  const picked = usePickedModel(sessionId);
  return picked && picked.provider === state?.provider ? picked : undefined;
}

/** @param {string} sessionId */
function modelStoreOf(sessionId) {
  try {
    return host.service('modelDirectories').directoryFor(sessionId).store;
  } catch {
    // The host has no such service, or does not know the conversation yet.
    return undefined;
  }
}
