// The plugin as DSH loads it: registration, and DSH's services in the shape that the adapter needs.

import { readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';

import * as llm from '@deepseek-ai/dsh-llm';
import z from '@deepseek-ai/schemastery';

import { DISPLAY_NAME, createAdapter } from './adapter.js';
import { preformatted, showCard } from './cards.js';
import { historyOf } from './history.js';
import { serveThePage } from './routes.js';
import { provideSearch } from './search.js';

export const name = 'llm-antigravity-acp';
export const inject = ['llm'];

const PASTE_HINT =
  "If your browser is on another machine, its last page will fail to load: paste that page's address here.";
/** DSH's credentials appear seconds after this plugin, unless they fail to load. */
const CREDENTIALS_WAIT_MS = 30_000;

/** @type {Record<string, unknown>} */
const DEFAULTS = JSON.parse(readFileSync(new URL('settings.json', import.meta.url), 'utf8'));

// Every value passes here, since a refusal would keep DSH from booting; the sidecar checks them.
const fields = Object.fromEntries(
  Object.entries(DEFAULTS).map(([key, value]) => [key, z.any().default(value)]),
);
// The page can save only a volatile field, which changes without a reload. DSH 0.1 has none.
for (const [key, field] of Object.entries(fields))
  if (key !== 'provider') fields[key] = field.volatile?.() ?? field;
export const Config = z.object(fields);

// A slip in YAML makes `config` a text or a list. DSH's settings need an object's schema, whose
// refusal would print the value and unload the plugin. So that passes too, beside the defaults.
const NOT_A_MAP = Symbol('config');
const standard = Config['~standard'];
Object.defineProperty(Config, '~standard', {
  value: {
    ...standard,
    validate: (/** @type {unknown} */ given) =>
      given === undefined || (typeof given === 'object' && !Array.isArray(given))
        ? standard.validate(given)
        : { value: { ...standard.validate({}).value, [NOT_A_MAP]: given } },
  },
});

/**
 * @param {any} ctx
 * @param {Record<string | symbol, any>} config
 */
export function apply(ctx, config) {
  const provider =
    (typeof config.provider === 'string' && config.provider.trim()) || DEFAULTS.provider;
  const rows = [...(ctx.get('loader')?.entries() ?? [])];
  const isHeadless = rows.some((row) => row.options.id === 'headless-runner');
  const credentialsAppear = new Promise((resolve) => {
    ctx.inject(['credentials'], () => resolve(undefined));
    const isComing = rows.some((row) => row.options.id === 'credentials' && !row.disabled);
    void setTimeout(isComing ? CREDENTIALS_WAIT_MS : 0, null, { ref: false }).then(resolve);
  });
  /** @type {Set<string>} */
  const keysInUse = new Set();
  /** @param {string} text */
  const print = (text) => process.stderr.write(`dsh-antigravity-acp: ${text}\n`);

  /**
   * @param {string} text
   * @param {string | undefined} sessionId
   * @param {string} kind
   */
  function showNotice(text, sessionId, kind) {
    if (adapter.board.isWatched) return adapter.board.update(sessionId, { notice: { kind, text } });
    const onTyped = async (/** @type {string} */ input) =>
      (await adapter.command(input, sessionId)).text;
    void showCard(ctx, sessionId, { title: DISPLAY_NAME, markdown: preformatted(text), onTyped });
  }

  const adapter = createAdapter(llm.LlmAdapter, {
    settings: () =>
      config[NOT_A_MAP] ??
      Object.fromEntries(
        Object.entries(config).map(([key, value]) => [
          key,
          typeof value?.get === 'function' ? value.get() : value,
        ]),
      ),
    staysUp: !isHeadless,
    version: llm.APP_IDENTITY?.version,
    savedModel: () => ctx.get('agentDefaultModel')?.currentSelection?.(),
    isChosen() {
      const chosen = this.savedModel?.();
      return chosen && chosen.provider === provider;
    },
    sessionHeader(sessionId) {
      const session = ctx.get('sessions')?.get(sessionId);
      // The header keeps the directory in which the conversation began.
      return (
        session && {
          ...session.header,
          cwd: ctx.get('workingDirectory')?.get(session) ?? session.header.cwd,
        }
      );
    },
    readImage: async (attachment) => (await ctx.get('attachments').readImage(attachment)).data,
    async credential(key) {
      keysInUse.add(key);
      await credentialsAppear;
      return (await ctx.get('credentials')?.resolve(key))?.value;
    },
    showSignIn(text, sessionId, done) {
      // Plain headless output already shows it, as reasoning.
      if (!isHeadless || ctx.get('headlessStartup')?.json) print(text);
      if (adapter.board.isWatched) return;
      const markdown = [...text.split('\n'), PASTE_HINT].join('\n\n');
      const onTyped = async (/** @type {string} */ address) =>
        (await adapter.command(`login ${address}`)).text;
      void showCard(ctx, sessionId, { title: 'Sign in with Google', markdown, onTyped, done });
    },
    showNotice,
    modelsChanged: () => registration.replace([provider]),
    warn: print,
  });
  const registration = ctx.llm.registerAdapter([provider], adapter);
  ctx.effect(() => () => adapter.dispose());
  ctx.on('session/disposed', (/** @type {{id: string}} */ session) =>
    adapter.closeConversation(session.id),
  );
  function reload() {
    keysInUse.clear();
    adapter.reload();
  }
  ctx.on('loader/volatile-update', reload);
  // A running server keeps the key that it was started with.
  ctx.on('credentials/reference-updated', (/** @type {string} */ key) => {
    if (keysInUse.has(key)) reload();
  });
  ctx.inject(['connection'], (/** @type {any} */ { connection }) =>
    serveThePage(connection, adapter, { provider, defaults: DEFAULTS }, (id) => historyOf(ctx, id)),
  );

  ctx.inject(['web'], (/** @type {any} */ { web }) => {
    const isOurs = () => {
      const asker = ctx.get('agents')?.currentInitiator?.()?.session.requestContext?.();
      return (asker ?? ctx.get('agentDefaultModel')?.currentSelection?.())?.provider === provider;
    };
    provideSearch(web, isOurs, adapter.search);
  });

  const settingsNs = ctx.fiber.entry?.options.id ?? name;
  ctx.llm.registerConfigurableProviders([
    { provider, displayName: DISPLAY_NAME, settingsNs, settingsPath: [] },
  ]);
  ctx.inject(['commands'], (/** @type {any} */ { commands }) => {
    commands.register({
      name: 'antigravity',
      description: 'Google Antigravity: status, quota, sign-in and models',
      input: { hint: 'status | usage | login | logout | models | restart | doctor | report' },
      // The address after `login` holds a code, which must stay out of the session's log.
      recordInput: false,
      async handler(/** @type {{rawInput: string, agent: any}} */ { rawInput, agent }) {
        const { kind, text, signIn } = await adapter.command(rawInput, agent.id);
        // Until its first turn, a conversation shows the start page and no command's result.
        const isBlank = ctx
          .get('sessionProjections')
          ?.stateOf(agent.session, 'sessionListMetadata')?.blank;
        if (isBlank && !signIn) showNotice(text, agent.id, kind);
        return { kind, text: signIn && adapter.board.isWatched ? 'Sign-in started.' : text };
      },
    });
  });
  adapter.warm();
}
