// Google's search as a provider of DSH's `web` service.

import { setImmediate } from 'node:timers/promises';

/** What DSH's row `web` names when our patch is not there. */
const DSHS_OWN = 'deepseek-official';
const NO_OTHER = "DSH's own search was not found. Name one as `searchProvider` in the row `web`.";

/** @typedef {{query: string, maxResults?: number}} Query */
/** @typedef {{content?: string, sources: {url: string, title?: string}[], truncated: boolean}} Found */
/** @typedef {(queries: string[], maxResults?: number, signal?: AbortSignal) => Promise<Found[]>} Search */

/**
 * @param {any} web DSH's service.
 * @param {() => boolean} isOurs Whether the search that is being asked for is ours to make.
 * @param {Search} search
 */
export function provideSearch(web, isOurs, search) {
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
        return search(queries, maxResults, signal);
      });
      gathering.set(signal, (call = { queries, found }));
    }
    const index = call.queries.push(query) - 1;
    return (await call.found).at(index);
  }

  web.registerSearchProvider({
    id: 'antigravity-acp',
    available: () => true,
    /**
     * @param {Query} request
     * @param {AbortSignal} [signal]
     */
    async search(request, signal) {
      const found = isOurs() ? await searchOurs(request, signal) : undefined;
      if (found) return found;
      const theirs = web.searchProviders?.get(DSHS_OWN);
      if (!theirs) throw new Error(NO_OTHER);
      return theirs.search(request, signal);
    },
  });
}
