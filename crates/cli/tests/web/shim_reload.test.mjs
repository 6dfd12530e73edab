// Run by `shim.rs`, on a simulated server that hangs at its first session.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { ask, drain, load, readToText, start, until } from './node_host.mjs';

const { Sidecar } = await load('sidecar.js');

test('a turn that has not reached the model starts again on the new settings', async (t) => {
  const adapter = start(t);
  adapter.board.isWatched = true;
  let answer;
  void drain(ask(adapter, 'Hello', { sessionId: 'chat' })).then((whole) => (answer = whole));
  await until(() => adapter.board.toJSON().chat?.progress?.step === 'opening');
  adapter.reload();
  await until(() => answer);
  assert.equal(answer.text, 'ACP_OK');
});

test('a turn that ends on the old settings keeps no other from its session', async (t) => {
  const adapter = start(t);
  const said = (role, text, source) => ({ role, source, content: [{ type: 'text', text }] });
  const options = { sessionId: 'idle', messages: [said('user', 'Hello')] };
  const { text, chunks } = await drain(ask(adapter, '', options));
  const { replayState } = chunks.at(-1);
  await readToText(ask(adapter, 'Hold on'));

  const notify = t.mock.method(Sidecar.prototype, 'notify');
  adapter.reload();
  const status = () => notify.mock.calls[0].this.request('command', { input: 'status' });
  await until(async () => (await status()).text.includes('1 open, 1 busy'));
  options.messages.push(said('assistant', text, { replayState }), said('user', 'Again'));
  assert.deepEqual((await drain(ask(adapter, '', options))).chunks.at(-1).replayState, replayState);
});
