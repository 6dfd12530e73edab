// The web page's one route. DSH guards it with its cookie, and refuses a foreign origin.

import { resumptionOf } from './history.js';

const KEY_VARIABLES = ['GEMINI_API_KEY', 'GOOGLE_API_KEY'];

/**
 * @typedef {object} Page What the route needs beside the sidecar.
 * @property {string} provider
 * @property {Record<string, unknown>} defaults
 * @property {(changes: Record<string, unknown>) => Promise<boolean>} saveRow
 * @property {(sessionId: string) => Promise<any[]>} history
 * @property {(callId: string) => object} approval
 * @property {import('./daily.js').Daily} daily
 * @property {() => boolean} hasAgentMode
 * @property {() => void} listNamesAgain Has DSH ask again for the names of our models and our mode.
 * @property {(sessionId: string) => Promise<void>} useAgent
 */

/**
 * @param {any} connection DSH's service. Routes of its `webServer` would have no guard.
 * @param {import('./adapter.js').Core} parts
 * @param {Page} page
 */
export function serveThePage(connection, { host, link, board }, page) {
  const { provider, defaults } = page;

  async function state() {
    const overview = await link.request('page', { intent: 'state' }).catch(failed);
    /** @type {Record<string, string | undefined>} Where each key is, if there is one. */
    const keys = {};
    for (const name of KEY_VARIABLES)
      keys[name] = overview.savedKeys?.includes(name)
        ? 'saved'
        : await host.sourceOfCredential(name);
    // The command line may have changed the account.
    link.allowsOnlyTheAgent = overview.allowsOnlyTheAgent ?? link.allowsOnlyTheAgent;
    const hasAgentMode = page.hasAgentMode();
    return { ...overview, keys, provider, defaults, hasAgentMode, conversations: board };
  }

  /** @param {Record<string, any>} wish One of the sidecar's intents, or of those below. */
  async function answer(wish) {
    switch (wish.intent) {
      case 'state': {
        const wasChinese = board.isChinese;
        board.isWatched ||= wish.drawsProgress === true;
        board.isChinese = String(wish.language).startsWith('zh');
        // Not at every poll, or two browsers in two languages would take turns for ever.
        if (wish.isNewLanguage && board.isChinese !== wasChinese) page.listNamesAgain();
        return state();
      }
      case 'save': {
        const { refused, row } = await link.request('page', wish);
        const isSaved = Object.keys(refused).length === 0 && (await page.saveRow(row));
        // The page draws the state next, perhaps before DSH tells of the change.
        if (isSaved) await link.configure();
        return { refused, isSaved };
      }
      case 'removeCredential':
        if (KEY_VARIABLES.includes(wish.name)) await host.removeCredential(wish.name);
        return {};
      case 'approval':
        return page.approval(wish.callId);
      case 'useAgent':
        await page.useAgent(wish.sessionId);
        return {};
      case 'program':
        await (wish.cwd
          ? page.daily.describeSetUp(wish.sessionId, wish.cwd)
          : page.daily.described);
        return link.request('page', wish);
      case 'terminalConversations':
        return link.request('setup', { action: 'listTerminal', cwd: wish.cwd });
      case 'importFromTerminal':
        return page.daily.importFromTerminal(/** @type {any} */ (wish));
      case 'wakeAgent':
        await page.daily.describeSetUp(wish.sessionId, wish.cwd);
        link.notify('wakeAgent', {
          sessionId: wish.sessionId,
          cwd: host.sessionHeader(wish.sessionId).cwd ?? wish.cwd,
        });
        return {};
      case 'wake': {
        // A conversation that can't be read has no session to resume.
        const messages = await page.history(wish.sessionId).catch(() => []);
        link.notify('wake', { sessionId: wish.sessionId, ...resumptionOf(messages) });
        return {};
      }
      default:
        return link.request('page', wish);
    }
  }

  connection.fetch.register({
    path: '/api/antigravity',
    methods: ['POST'],
    requestBody: 'buffered',
    async fetch(/** @type {Request} */ request) {
      const body = /** @type {any} */ (await request.json().catch(() => undefined));
      // The page uses DSH's own transport where it can, and that wraps each message.
      const isWrapped = body?.type === 'client-request';
      const wish = isWrapped ? body.payload : body;
      if (typeof wish?.intent !== 'string') return new Response(null, { status: 400 });
      const value = await answer(wish).catch(failed);
      const wrapped = { type: 'server-response', rpcId: body.rpcId, result: { ok: true, value } };
      return Response.json(isWrapped ? wrapped : value, {
        headers: { 'cache-control': 'no-store' },
      });
    },
  });
}

/** @param {{code?: string, message: string, zh?: string}} error */
function failed({ code = 'ACP_PLUGIN_BUG', message, zh = message }) {
  return { failure: { code, message, zh } };
}
