// Google's search as a provider of DSH's `web` service.

import { setImmediate } from 'node:timers/promises';

const NO_OTHER = "DSH's own search was not found. Name one as `searchProvider` in the row `web`.";

/** @typedef {{query: string, maxResults?: number, llmProvider?: string}} Query */
/** @typedef {{content?: string, sources: {url: string, title?: string}[], truncated: boolean}} Found */

/**
 * Returns how to withdraw it, since on some hosts a provider outlives its plugin.
 * @param {any} web DSH's service.
 * @param {import('./link.js').Link} link
 * @param {string} provider Our id as a model provider.
 * @param {() => string | undefined} askingProvider For a host whose requests don't name it.
 * @returns {() => void}
 */
export function provideSearch(web, link, provider, askingProvider) {
  /**
   * The queries of one tool call come in one tick, and share its signal.
   * @type {Map<AbortSignal | undefined, {queries: string[], found: Promise<Found[]>}>}
   */
  const gathering = new Map();

  /**
   * Finds nothing if the setting `webSearch` is off.
   * @param {Query} request
   * @param {AbortSignal} [signal]
   */
  async function searchOurs({ query, maxResults }, signal) {
    let call = gathering.get(signal);
    if (!call) {
      /** @type {string[]} */
      const queries = [];
      const found = setImmediate().then(() => {
        gathering.delete(signal);
        return askGoogle(link, { queries, maxResults }, signal);
      });
      gathering.set(signal, (call = { queries, found }));
    }
    const index = call.queries.push(query) - 1;
    return (await call.found).at(index);
  }

  /**
   * The search that DSH would use without our patch. Only later hosts have the second.
   * @param {string | undefined} asker
   */
  function dshsOwn(asker) {
    const [official, api] = ['deepseek-official', 'deepseek-search-api'].map((id) =>
      web.searchProviders?.get(id),
    );
    return asker?.startsWith('deepseek') ? official : (api ?? official);
  }

  return web.registerSearchProvider({
    id: 'antigravity-acp',
    available: () => true,
    /** @param {any} route Later hosts offer the tool only if this resolves to true. */
    async ready(route) {
      const asker = route?.provider ?? route?.llmProvider ?? route;
      if (asker === provider) return true;
      const theirs = dshsOwn(typeof asker === 'string' ? asker : undefined);
      return Boolean(theirs) && ((await theirs.ready?.(route)) ?? true);
    },
    /**
     * @param {Query} request
     * @param {AbortSignal} [signal]
     */
    async search(request, signal) {
      const asker = request.llmProvider ?? askingProvider();
      const found = asker === provider ? await searchOurs(request, signal) : undefined;
      if (found) return found;
      const theirs = dshsOwn(asker);
      if (!theirs) throw new Error(NO_OTHER);
      return theirs.search(request, signal);
    },
  });
}

/**
 * @param {import('./link.js').Link} link
 * @param {{queries: string[], maxResults?: number}} params
 * @param {AbortSignal} [signal]
 * @returns {Promise<Found[]>}
 */
async function askGoogle(link, params, signal) {
  signal?.throwIfAborted();
  const generation = link.nextId();
  const abort = () => link.notify('abort', { generation });
  signal?.addEventListener('abort', abort, { once: true });
  try {
    return (await link.request('search', { generation, ...params })).found;
  } finally {
    signal?.removeEventListener('abort', abort);
  }
}
