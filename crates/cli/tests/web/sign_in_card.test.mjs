// Run by `shim.rs`, on a simulated server that is signed out.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';

const { createAdapter } = await import(pathToFileURL(join(process.env.PLUGIN, 'adapter.js')));

test('where no page draws the progress, the card stays until its turn goes on', async (t) => {
  let showSignIn;
  const shown = new Promise((resolve) => (showSignIn = (_text, _chat, done) => resolve(done)));
  const adapter = createAdapter(class {}, {
    settings: () => ({ openBrowser: false }),
    staysUp: false,
    sessionHeader: () => {},
    showSignIn,
  });
  t.after(() => adapter.dispose());
  const messages = [{ role: 'user', content: [{ type: 'text', text: 'Hello' }] }];
  const stream = adapter.stream({ model: 'server-default', sessionId: 'chat', messages });

  while (!(await stream.next()).value.text?.includes('Sign in with Google'));
  const done = await shown;
  assert.equal(done.aborted, false);
  await stream.return();
  assert.equal(done.aborted, true);
});
