// What DSH loads into a conversation in agent mode: tools that only show what the agent does.

export const name = 'antigravity-cards';
export const inject = ['tools'];

/** DSH picks a card by the tool's name. `card.rs` makes the calls. */
const TOOLS = [
  ...['bash', 'read', 'read_image', 'edit', 'write'],
  ...['web_search', 'ask_user_question', 'todo_write', 'exit_plan_mode', 'antigravity'],
];
const ANY_OBJECT = { type: 'object', properties: {}, additionalProperties: true };

/** @param {any} ctx */
export function apply(ctx) {
  /** @returns {{mode: import('./agent.js').AgentMode, daily: import('./daily.js').Daily, actions: import('./actions.js').Actions}} */
  const plugin = () => ctx.get('antigravityAgent');

  for (const tool of TOOLS) {
    ctx.tools.register({
      name: tool,
      description: "Shows an action of Google's agent.",
      parameters: ANY_OBJECT,
      output: {
        schema: ANY_OBJECT,
        render: (/** @type {unknown} */ _, /** @type {any} */ value) => value.blocks,
        presentationMeta: (/** @type {unknown} */ _, /** @type {any} */ value) => value.meta,
      },
      execute: (/** @type {any} */ call, /** @type {any} */ execution) =>
        plugin().actions.run(execution, plugin().daily.panels, call.command),
    });
  }

  ctx.inject(['jobs'], (/** @type {any} */ scope) => scope.jobs.attachController('antigravity'));

  // The agent is offered none of DSH's tools, so DSH must find no change in them to announce.
  ctx.on(
    'system-prompt/assemble',
    async (
      /** @type {unknown} */ _,
      /** @type {any} */ { agent },
      /** @type {Function} */ next,
    ) => {
      const assembly = await next();
      return { ...assembly, tools: agent?.session.requestHeader()?.tools ?? assembly.tools };
    },
  );
  // Nor is it sent a conversation that the person mentions, so DSH must not show one as sent.
  ctx.on(
    'agent/pre-step',
    async (/** @type {unknown} */ _, /** @type {Function} */ next) => {
      const decision = await next();
      const isKept = (/** @type {any} */ { source }) => source?.kind !== 'session-reference';
      return decision.messages
        ? { ...decision, messages: decision.messages.filter(isKept) }
        : decision;
    },
    { prepend: true },
  );

  let stopAllowing = () => {};
  ctx.on(
    'agent/request',
    async (/** @type {unknown} */ _, /** @type {() => Promise<any>} */ next) => {
      // Auto review would call a model for each card. The listener that was added last comes first.
      stopAllowing();
      stopAllowing = ctx.on('tools/pre-execute', () => ({ kind: 'allow' }), { prepend: true });
      const route = await next();
      plugin().mode.checkRoute(route.provider);
      return route;
    },
    { prepend: true },
  );
  // Nothing is tried again by itself, since the agent may have acted already.
  ctx.on('agent/request-error', () => undefined, { prepend: true });
}
