// A DSH plugin that gives the `sdk` profile what its protocol lacks, and the web UI has.
// It answers each `<n>.request` that appears in the watched folder with an `<n>.reply`.
import { readFileSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export const name = 'testkit-remote-control';
export const inject = ['agents'];

/**
 * Loaded on demand, since an older host may lack the module.
 * @param {string} suffix
 * @returns {Promise<any>}
 */
const hostModule = (suffix) => import(`@deepseek-ai/dsh-${suffix}`);

/** @type {WeakMap<object, {current?: object}>} */
const selections = new WeakMap();

/** @type {Map<string, string>} The answer text that each session has received so far. */
const streamed = new Map();

/** @type {Map<string, number>} When each session's latest typed message got its first text. */
const firstTexts = new Map();

/** @type {Map<string, {approvals: number, jobOutput: {time: number, text: string}[]}>} */
const attended = new Map();

/**
 * @param {string} text
 * @returns {Promise<object>} A message as the web UI makes it.
 */
async function typed(text) {
  const source = { kind: 'user', rpcId: crypto.randomUUID() };
  return (await hostModule('llm')).createUserMessage({ content: [{ type: 'text', text }], source });
}

/** @type {Record<string, (argument: any, agent: any, ctx: any) => unknown>} */
const ACTIONS = {
  stop: (_, agent) => agent.cancel({ kind: 'user' }),
  history: (_, agent) => agent.session.deriveMessages(),
  streamed: (_, agent) => streamed.get(agent.session.id) ?? '',
  async command(line, agent, ctx) {
    return (await ctx.get('commands').execute(agent, line, [], new AbortController().signal))
      .result;
  },
  async select(choice, agent) {
    const selection = selections.get(agent) ?? {};
    if (!selections.has(agent))
      (await hostModule('agent')).installModelSelection(agent.ctx, selection);
    selections.set(agent, Object.assign(selection, { current: choice }));
  },
  enterAgentMode: (_, agent, ctx) => ctx.get('agentPresets').recompose(agent.ctx, 'antigravity'),
  async typeTimed(text, agent) {
    const message = await typed(text);
    firstTexts.delete(agent.id);
    const began = performance.now();
    agent.followup(message);
    await agent.whenIdle();
    return [Number(firstTexts.get(agent.id)) - began, performance.now() - began];
  },
  typeOnly: async (text, agent) => agent.followup(await typed(text)),
  async steer(text, agent) {
    const [message, time] = [await typed(text), Date.now()];
    agent.steer(message);
    await agent.whenIdle();
    return time;
  },
  attend(_, agent, ctx) {
    const seen = { approvals: 0, jobOutput: /** @type {{time: number, text: string}[]} */ ([]) };
    attended.set(agent.id, seen);
    agent.ctx.on('approval/request', async () => (seen.approvals++, 'allowed-once'));
    const jobs = ctx.get('jobs');
    jobs.events.subscribe({ owner: agent.id }, (/** @type {any} */ { type, id }) => {
      for (const { text } of type === 'output' ? jobs.read(id, agent.id).chunks : [])
        seen.jobOutput.push({ time: Date.now(), text });
    });
  },
  attended: (_, agent) => attended.get(agent.id),
  stopJobs(_, agent, ctx) {
    for (const { id } of ctx.get('jobs').list(agent.id)) ctx.get('jobs').kill(id, agent.id);
  },
  async importTimed(wish, _, ctx) {
    const began = performance.now();
    await ctx.get('antigravityAgent').daily.importFromTerminal(wish);
    return performance.now() - began;
  },
  async admits({ manifest, version }) {
    return (
      (await hostModule('app-boot')).evaluatePluginCompatibility(manifest, {}, version) ===
      undefined
    );
  },
};

/**
 * @param {any} ctx
 * @param {{ folder: string }} config
 */
export function apply(ctx, { folder }) {
  /** @param {string} file */
  async function answer(file) {
    const { action, session, argument } = JSON.parse(readFileSync(file, 'utf8'));
    rmSync(file);
    let reply;
    try {
      reply = { result: await ACTIONS[action](argument, session && ctx.agents.get(session), ctx) };
    } catch (error) {
      reply = { error: String(error) };
    }
    writeFileSync(`${file}.partial`, JSON.stringify(reply));
    renameSync(`${file}.partial`, file.replace(/request$/, 'reply'));
  }
  /**
   * @param {{ sessionId: string }} options
   * @param {() => AsyncIterable<{ type: string, text?: string }>} next
   */
  async function* watch({ sessionId }, next) {
    for await (const chunk of next()) {
      yield chunk;
      if (chunk.type !== 'text-delta') continue;
      if (!firstTexts.has(sessionId)) firstTexts.set(sessionId, performance.now());
      streamed.set(sessionId, (streamed.get(sessionId) ?? '') + chunk.text);
    }
  }
  ctx.on('llm/stream', watch);

  const poll = () => {
    for (const file of readdirSync(folder))
      if (file.endsWith('.request')) void answer(join(folder, file));
  };
  ctx.effect(() => {
    const timer = setInterval(poll, 25).unref();
    return () => clearInterval(timer);
  });
}
