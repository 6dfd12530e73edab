// An agent on the official SDK, which validates all that it receives.
// Usage: sdk.mjs <folder that holds node_modules>
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { pathToFileURL } from 'node:url';

const entry = createRequire(resolve(process.argv[2], 'any.js')).resolve('@agentclientprotocol/sdk');
const { agent, ndJsonStream, PROTOCOL_VERSION } = await import(pathToFileURL(entry));

const settings = { model: 'small' };
let cancelTurn = () => {};

async function prompt({ params: { sessionId, prompt }, client }) {
  const cancelled = new Promise((resolve) => (cancelTurn = resolve));
  const say = (text) =>
    client.notify('session/update', {
      sessionId,
      update: { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } },
    });

  await say(`${settings.model}: ${prompt[0].text}`);
  if (prompt[0].text === 'wait') {
    await cancelled;
    return { stopReason: 'cancelled' };
  }
  const { outcome } = await client.request('session/request_permission', {
    sessionId,
    toolCall: { toolCallId: 'call-1', title: 'Write a file?' },
    options: [{ optionId: 'allow', name: 'Allow', kind: 'allow_once' }],
  });
  const halfAnEmoji = '😀'[0];
  await say(`chose ${outcome.optionId} ${halfAnEmoji}`);
  return { stopReason: 'end_turn' };
}

agent({ name: 'echo' })
  .onRequest('initialize', () => ({ protocolVersion: PROTOCOL_VERSION }))
  .onRequest('session/new', () => ({ sessionId: 'session-1' }))
  .onRequest('session/set_config_option', ({ params }) => {
    settings[params.configId] = params.value;
    return { configOptions: [] };
  })
  .onRequest('session/prompt', prompt)
  .onNotification('session/cancel', () => cancelTurn())
  .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
