// The plugin as DSH loads it: registration, and DSH's services in the shape that the adapter needs.

import { readFileSync } from 'node:fs';

import { LlmAdapter } from '@deepseek-ai/dsh-llm';
import z from '@deepseek-ai/schemastery';

import { DISPLAY_NAME, createAdapter } from './adapter.js';

export const name = 'llm-antigravity-acp';
export const inject = ['llm'];

/** @type {Record<string, unknown>} */
const DEFAULTS = JSON.parse(readFileSync(new URL('settings.json', import.meta.url), 'utf8'));

// Every value passes here, since a refusal would keep DSH from booting; the sidecar checks them.
const fields = Object.fromEntries(Object.entries(DEFAULTS).map(([key, value]) => [key, z.any().default(value)]));
// Settings > Models lists only a provider with a volatile field, which DSH 0.1 does not have.
fields.defaultModel = fields.defaultModel.volatile?.() ?? fields.defaultModel;
export const Config = z.object(fields);

/**
 * @param {any} ctx
 * @param {Record<string, any>} config
 */
export function apply(ctx, config) {
  const provider = (typeof config.provider === 'string' && config.provider.trim()) || DEFAULTS.provider;
  const isHeadless = [...(ctx.get('loader')?.entries() ?? [])].some((entry) => entry.options.id === 'headless-runner');
  /** @param {string} text */
  const print = (text) => process.stderr.write(`dsh-antigravity-acp: ${text}\n`);

  const adapter = createAdapter(LlmAdapter, {
    settings: () => ({ ...config, defaultModel: config.defaultModel?.get ? config.defaultModel.get() : config.defaultModel }),
    staysUp: !isHeadless,
    sessionHeader: (sessionId) => ctx.get('sessions')?.get(sessionId)?.header,
    readImage: async (attachment) => (await ctx.get('attachments').readImage(attachment)).data,
    credential: async (key) => (await ctx.get('credentials')?.resolve(key))?.value,
    showSignIn(text, sessionId, done) {
      // Plain headless output already shows it, as reasoning.
      if (!isHeadless || ctx.get('headlessStartup')?.json) print(text);
      // A host that has no way to ask still shows the link in the ways above.
      showCard(ctx, text, sessionId, done).catch(() => {});
    },
    modelsChanged: () => registration.replace([provider]),
    warn: print,
  });
  const registration = ctx.llm.registerAdapter([provider], adapter);
  ctx.effect(() => () => adapter.dispose());
  ctx.on('session/disposed', (/** @type {{id: string}} */ session) => adapter.closeConversation(session.id));
  ctx.on('loader/volatile-update', () => void adapter.restart());

  const settingsNs = ctx.fiber.entry?.options.id ?? name;
  ctx.llm.registerConfigurableProviders([{ provider, displayName: DISPLAY_NAME, settingsNs, settingsPath: [] }]);
  ctx.inject(['commands'], (/** @type {any} */ { commands }) => {
    commands.register({
      name: 'antigravity',
      description: 'Google Antigravity: status, quota, sign-in and models',
      input: { hint: 'status | usage | login | logout | models | restart' },
      handler: (/** @type {{rawInput: string}} */ { rawInput }) => adapter.command(rawInput),
    });
  });
  adapter.warm();
}

/**
 * The web UI folds reasoning away, so the sign-in link gets a card until the sign-in is over.
 * @param {any} ctx
 * @param {string} text
 * @param {string | undefined} sessionId
 * @param {AbortSignal} signal
 */
async function showCard(ctx, text, sessionId, signal) {
  const question = { id: 'sign-in', question: 'Sign in with Google', detail: text, options: [{ label: 'Hide' }] };
  await ctx.get('userQuestions').ask({ questions: [question], agent: ctx.get('agents').get(sessionId), signal });
}
