// The plugin as DSH loads it: its parts, and their registration.

import * as llm from '@deepseek-ai/dsh-llm';
import { Actions } from './actions.js';
import { DISPLAY_NAME, createAdapter } from './adapter.js';
import { AgentMode } from './agent.js';
import { Board } from './board.js';
import { Commands } from './commands.js';
import { DEFAULTS, saveRow, valuesOf } from './config.js';
import { Daily } from './daily.js';
import { DefaultModel } from './default-model.js';
import { historyOf } from './history.js';
import { Host } from './host.js';
import { Jobs } from './jobs.js';
import { Link } from './link.js';
import { serveThePage } from './routes.js';
import { provideSearch } from './search.js';
import { Services } from './services.js';

export { Config } from './config.js';
export const name = 'llm-antigravity-acp';
export const inject = ['llm'];

/**
 * @param {any} ctx
 * @param {import('./config.js').Row} config
 */
export function apply(ctx, config) {
  const named = typeof config.provider === 'string' && config.provider.trim();
  const provider = named || String(DEFAULTS.provider);
  const entry = ctx.fiber?.entry;
  const services = new Services(ctx);
  const host = new Host(services, llm.APP_IDENTITY?.version);
  const link = new Link(host, { provider, values: () => valuesOf(config) });
  const parts = { host, link, board: new Board() };
  const commands = new Commands(services, parts);
  const mode = new AgentMode(services, parts, {
    provider,
    createUserMessage: llm.createUserMessage,
  });
  const actions = new Actions(services, parts);
  new Jobs(services, link);
  const defaultModel = new DefaultModel(services, parts, {
    provider,
    values: () => valuesOf(config),
    save: (changes) => saveRow(services, entry, config, changes),
  });
  const daily = new Daily(
    services,
    { ...parts, mode, defaultModel },
    { provider, createUserMessage: llm.createUserMessage },
  );
  const callingSession = () => services.use('agents', (it) => it.currentInitiator?.()?.id);
  const adapter = createAdapter(llm.LlmAdapter, {
    ...parts,
    mode,
    callingSession,
    showSignIn: commands.showSignIn,
  });

  const registration = ctx.llm.registerAdapter([provider], adapter);
  const listModelsAgain = () => services.use('llm', () => registration.replace([provider]));
  services.use('llm', (it) => {
    const settingsNs = entry?.options.id ?? name;
    it.registerConfigurableProviders([
      { provider, displayName: DISPLAY_NAME, settingsNs, settingsPath: [] },
    ]);
  });
  link.on('modelsChanged', listModelsAgain);

  ctx.effect(() => () => link.dispose());
  ctx.on('session/disposed', (/** @type {{id: string}} */ { id }) => adapter.closeConversation(id));
  ctx.on('session/event', (/** @type {{id: string}} */ { id }, /** @type {any} */ event) => {
    if (event?.type === 'llm/retry') parts.board.noteRetry(id, event.data?.delayMs ?? 0);
    if (event?.type === 'agent-preset/selected')
      defaultModel.notePreset(id, event.data?.agentPreset);
    if (event?.type === 'turn/end' && mode.isIn(id)) mode.noteTurnEnd(id, event.data?.reason);
    if (event?.type === 'agent/inbox/spliced' && mode.isIn(id)) mode.noteInbox(id, event.data);
  });
  ctx.on('loader/volatile-update', () => void link.configure().then(listModelsAgain));
  ctx.on('credentials/reference-updated', (/** @type {string} */ key) =>
    link.notify('credentialChanged', { name: key }),
  );

  services.whenPresent('agentDefaultModel', (it, scope) => defaultModel.attach(it, scope));
  if (host.servesAnEditor) {
    defaultModel.attachToEditor();
    ctx.on('internal/status', () => defaultModel.attachToEditor());
  }

  const wasAttended = host.isAttended;
  services.whenPresent('connection', (connection) => {
    if (!wasAttended) void link.configure();
    serveThePage(connection, parts, {
      provider,
      defaults: DEFAULTS,
      daily,
      saveRow: (changes) => saveRow(services, entry, config, changes),
      history: (sessionId) => historyOf(services, sessionId),
      approval: (callId) => actions.approval(callId),
      hasAgentMode: () => Boolean(services.get('agentPresets')),
      listNamesAgain() {
        listModelsAgain();
        // The mode menu is read again only after this event.
        services.use('agentPresets', () =>
          ctx.emit('settings/document-updated', 'agent-preset-registry', 0),
        );
      },
      async useAgent(sessionId) {
        const wasIn = mode.isIn(sessionId);
        await mode.adopt(sessionId);
        await daily.describeSetUp(sessionId);
        if (!wasIn) adapter.handToAgent(sessionId);
      },
    });
  });
  services.whenPresent('agentPresets', (presets, scope) => {
    scope.provide('antigravityAgent', { mode, daily, actions });
    scope.on('agent/pre-step', (/** @type {any} */ event, /** @type {() => unknown} */ next) => {
      mode.noteStep(event);
      return next();
    });
    scope.on('agent/inbox/discarded', (/** @type {any} */ { agent, message }) =>
      link.notify('withdrawn', { sessionId: agent?.id, id: message?.id }),
    );
    daily.listen(scope);
    return mode.offer(presets, scope);
  });
  services.whenPresent('commands', (service) => commands.register(service));
  services.whenPresent('web', (web, scope) => {
    const asker = () =>
      services.use(
        'agents',
        (it) => it.currentInitiator?.()?.session.requestContext?.()?.provider,
      ) ?? host.savedModel()?.provider;
    scope.effect(() => provideSearch(web, link, provider, asker));
  });

  void link.configure();
}
