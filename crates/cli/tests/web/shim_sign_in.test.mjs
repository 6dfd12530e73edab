// Run by `shim.rs`, on a simulated server that is signed out until the last test.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { ask, drain, start, until } from './node_host.mjs';

/** Returns the cards that it shows, too. */
function startWithCards(t) {
  const cards = [];
  const adapter = start(t, {
    settings: () => ({ openBrowser: false }),
    showSignIn: (text, _sessionId, done) => cards.push({ text, done }),
    showNotice: () => {},
  });
  return { adapter, cards };
}

async function readToCard(stream, cards) {
  while (!(await stream.next()).value.text?.includes('Sign in with Google'));
  await until(() => cards.length > 0);
  return cards[0];
}

test('where no page draws the progress, the card stays until its turn goes on', async (t) => {
  const { adapter, cards } = startWithCards(t);
  const stream = ask(adapter, 'Hello');
  const { done } = await readToCard(stream, cards);
  assert.equal(done.aborted, false);
  await stream.return();
  assert.equal(done.aborted, true);
});

test('a sign-in is shown only where it was last asked for', async (t) => {
  const { adapter } = startWithCards(t);
  adapter.board.isWatched = true;
  for (const sessionId of ['first', 'second', 'second']) {
    await adapter.command('login', sessionId);
    assert.deepEqual(Object.keys(adapter.board.toJSON()), [sessionId]);
  }
});

test('a turn that outlasts a reload takes the pasted address', async (t) => {
  const { adapter, cards } = startWithCards(t);
  const stream = ask(adapter, 'Hello');
  const { text } = await readToCard(stream, cards);
  adapter.reload();
  const { searchParams } = new URL(text.split(' ').at(-1));
  const address = `${searchParams.get('redirect_uri')}?state=${searchParams.get('state')}&code=c`;
  const { failure } = await adapter.askForPage({ intent: 'completeLogin', address: 'mistyped' });
  assert.match(failure.message, /Paste the whole address/);
  assert.equal((await adapter.command(`login ${address}`)).kind, 'success');
  assert.equal((await drain(stream)).text, 'ACP_OK');
});
