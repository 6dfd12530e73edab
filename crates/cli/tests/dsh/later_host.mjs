// Loads the plugin as a later DSH might: with its services gone or throwing, and with the shapes of
// that DSH's requests. A renamed service is gone under the name that the plugin knows.

import * as plugin from './node_modules/dsh-antigravity-acp/index.js';

export const { name, inject, Config } = plugin;

const fail = () => {
  throw new Error('This service has changed.');
};
const throwing = new Proxy({}, { get: (_, key) => (key === 'then' ? undefined : fail) });

function inLaterShapes(options) {
  const change = (message) =>
    message.role === 'system'
      ? { ...message, source: { ...message.source, sections: ['all'] } }
      : { ...message, source: message.source?.kind === 'user' ? { kind: 'im' } : message.source };
  const [first, ...rest] = options.messages.map(change);
  const content = [{ type: 'text', text: 'A changed section.' }];
  const amendment = { role: 'system', source: { sections: ['one'] }, content };
  const isResult = ({ role }) => role === 'tool';
  // The tools vary from step to step.
  const tools = options.tools?.filter(({ name }) => name === 'read' || !rest.some(isResult));
  return { ...options, tools, messages: [first, amendment, ...rest] };
}

export function apply(ctx, config) {
  const service = process.env.LATER_SERVICES === 'throwing' ? throwing : undefined;
  const llm = {
    registerAdapter(providers, adapter) {
      const stream = adapter.stream.bind(adapter);
      adapter.stream = (options) => stream(options.purpose ? options : inLaterShapes(options));
      return ctx.llm.registerAdapter(providers, adapter);
    },
  };
  const later = {
    llm,
    get: (wanted) => (wanted === 'llm' ? llm : service),
    inject: ([wanted], use) => service && use({ [wanted]: service }),
    effect: (effect) => ctx.effect(effect),
    on: (event, listener) => ctx.on(event, listener),
  };
  plugin.apply(later, config);
}
