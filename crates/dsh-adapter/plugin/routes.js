// The web page's one route. DSH guards it with its cookie, and refuses a foreign origin.

/**
 * @param {any} connection DSH's service. Routes of its `webServer` would have no guard.
 * @param {ReturnType<typeof import('./adapter.js').createAdapter>} adapter
 * @param {{provider: unknown, defaults: Record<string, unknown>}} constants
 * @param {(sessionId: string) => Promise<any[]>} history
 */
export function serveThePage(connection, adapter, constants, history) {
  const { board } = adapter;

  /** @param {Record<string, any>} wish */
  async function answer(wish) {
    switch (wish.intent) {
      case 'state':
        board.isWatched ||= wish.drawsProgress === true;
        return { ...(await adapter.askForPage(wish)), ...constants, conversations: board };
      case 'dismiss':
        board.update(wish.sessionId, { failure: undefined, notice: undefined, isWorking: false });
        return {};
      case 'wake':
        // A conversation that can't be read has no session to resume.
        adapter.wake(wish.sessionId, await history(wish.sessionId).catch(() => []));
        return {};
      default:
        return adapter.askForPage(wish);
    }
  }

  connection.fetch?.register({
    path: '/api/antigravity',
    methods: ['POST'],
    requestBody: 'buffered',
    async fetch(/** @type {Request} */ request) {
      const wish = /** @type {any} */ (await request.json().catch(() => undefined));
      if (typeof wish?.intent !== 'string') return new Response(null, { status: 400 });
      return Response.json(await answer(wish), { headers: { 'cache-control': 'no-store' } });
    },
  });
}
