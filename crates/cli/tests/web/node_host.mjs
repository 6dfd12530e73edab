// DSH's side of the installed shim, for the tests that `shim.rs` runs under Node.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';

export const load = (name) => import(pathToFileURL(join(process.env.PLUGIN, name)));
const modules = ['adapter', 'agent', 'board', 'commands', 'host', 'link', 'services'];
const { createAdapter, AgentMode, Board, Commands, Host, Link, Services } = Object.assign(
  {},
  ...(await Promise.all(modules.map((name) => load(`${name}.js`)))),
);

/** The shim's parts, in a host that has a page and no other service. */
export function start(t) {
  const services = new Services({ get: (name) => name === 'connection' && {}, inject() {} });
  const host = Object.assign(new Host(services, 'test'), { warn() {} });
  const link = new Link(host, { provider: 'p', values: () => ({ openBrowser: false }) });
  const parts = { host, link, board: new Board() };
  const [commands, cards] = [new Commands(services, parts), []];
  const showSignIn = (text, _sessionId, done) => cards.push({ text, done });
  const mode = new AgentMode(services, parts, { provider: 'p' });
  const adapter = createAdapter(class {}, { ...parts, mode, callingSession() {}, showSignIn });
  t.after(() => link.dispose());
  return Object.assign(adapter, { ...parts, cards, command: commands.run.bind(commands) });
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
