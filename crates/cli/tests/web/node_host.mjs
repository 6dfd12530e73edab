// DSH's side of the installed shim, for the tests that `shim.rs` runs under Node.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';

export const load = (name) => import(pathToFileURL(join(process.env.PLUGIN, name)));
const { createAdapter } = await load('adapter.js');

export function start(t, more) {
  const ignore = () => {};
  const host = {
    settings: () => ({}),
    staysUp: false,
    sessionHeader: ignore,
    modelsChanged: ignore,
    warn: assert.fail,
    ...more,
  };
  const adapter = createAdapter(class {}, host);
  t.after(() => adapter.dispose());
  return adapter;
}

export function ask(adapter, text, options) {
  const messages = [{ role: 'user', source: { kind: 'user' }, content: [{ type: 'text', text }] }];
  return adapter.stream({
    model: 'server-default',
    sessionId: crypto.randomUUID(),
    messages,
    ...options,
  });
}

export async function drain(stream) {
  const chunks = [];
  for await (const chunk of stream) chunks.push(chunk);
  assert.deepEqual(
    chunks.filter(({ type }) => type === 'finish'),
    chunks.slice(-1),
  );
  const text = chunks.map((chunk) => (chunk.type === 'text-delta' ? chunk.text : '')).join('');
  return { text, chunks, ...chunks.at(-1).reason };
}

export async function readToText(stream) {
  while ((await stream.next()).value.type !== 'text-delta');
}

/** Fails after a minute. */
export async function until(condition) {
  for (let tries = 0; !(await condition()); tries++) {
    assert.ok(tries < 2400, `it never happened: ${condition}`);
    await setTimeout(25);
  }
}
