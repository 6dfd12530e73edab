// Run by `shim.rs`, on a simulated server that is signed out until the last test.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { ask, drain, start, until } from './node_host.mjs';

async function readToCard(stream, cards) {
  while (!(await stream.next()).value.text?.includes('Sign in with Google'));
  await until(() => cards.length > 0);
  return cards[0];
}

test('where no page draws the progress, the card stays until its turn goes on', async (t) => {
  const adapter = start(t);
  const stream = ask(adapter, 'Hello');
  const { done } = await readToCard(stream, adapter.cards);
  assert.equal(done.aborted, false);
  await stream.return();
  assert.equal(done.aborted, true);
});

test('a sign-in is shown only where it was last asked for', async (t) => {
  const adapter = start(t);
  adapter.board.isWatched = true;
  for (const sessionId of ['first', 'second', 'second']) {
    await adapter.command('login', sessionId);
    assert.deepEqual(Object.keys(adapter.board.toJSON()), [sessionId]);
  }
});

test('a turn that outlasts a save takes the pasted address', async (t) => {
  const adapter = start(t);
  const stream = ask(adapter, 'Hello');
  const { text } = await readToCard(stream, adapter.cards);
  await adapter.link.configure();
  const { searchParams } = new URL(text.split(' ').at(-1));
  const address = `${searchParams.get('redirect_uri')}?state=${searchParams.get('state')}&code=c`;
  assert.match((await adapter.command('login mistyped')).text, /Paste the whole address/);
  assert.equal((await adapter.command(`login ${address}`)).kind, 'success');
  assert.equal((await drain(stream)).text, 'ACP_OK');
});
