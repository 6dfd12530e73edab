// Run by `shim.rs`, which names the installed package and scripts the simulated server.

import assert from 'node:assert/strict';
import { getEventListeners, once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { test } from 'node:test';
import { runInNewContext } from 'node:vm';

import { ask, drain, load, readToText, start, until } from './node_host.mjs';

const { MAX_UNREAD } = await load('generation.js');
const { historyOf, resumptionOf } = await load('history.js');
const { Sidecar, onLines } = await load('sidecar.js');

const AWKWARD = '你好 😀 \u2028 \u2029 \0 \r\n é';

/** Every scripted turn that this is used on goes on until it is cancelled. */
async function untilIdle(adapter) {
  await until(async () => (await adapter.command('status')).text.includes(' 0 busy'));
}

async function linesOf(pieces) {
  const [input, lines] = [Readable.from(pieces, { objectMode: false }), []];
  onLines(input, (line) => lines.push(line));
  await once(input, 'end');
  return lines;
}

test('a consumer that returns early ends the turn', async (t) => {
  const adapter = start(t);
  const { signal } = new AbortController();
  const stream = ask(adapter, 'Hold on', { signal });
  await readToText(stream);
  assert.match((await adapter.command('status')).text, / 1 busy/);
  await stream.return();
  await untilIdle(adapter);
  assert.deepEqual(getEventListeners(signal, 'abort'), []);
});

test('a consumer that stops reading ends the turn, and little is kept for it', async (t) => {
  const adapter = start(t);
  const stream = ask(adapter, 'Flood');
  await readToText(stream);
  await untilIdle(adapter);
  const { text, chunks, failure } = await drain(stream);
  assert.match(failure.message, /stopped reading/);
  assert.equal(chunks.at(-2).type, 'block-end');
  assert.ok(text.length < MAX_UNREAD + 200_000, `${text.length} characters were kept`);
  assert.equal((await drain(ask(adapter, 'Hello'))).kind, 'stop');
});

test('a stop while the tool runs reaches the finished call', async (t) => {
  const adapter = start(t);
  const stop = new AbortController();
  const tools = [{ name: 'bash', description: 'Runs a command.', parameters: { type: 'object' } }];
  assert.equal(
    (await drain(ask(adapter, 'Use a tool', { tools, signal: stop.signal }))).kind,
    'tool-calls',
  );
  assert.equal(getEventListeners(stop.signal, 'abort').length, 1);
  stop.abort();
  await untilIdle(adapter);
});

test('text comes back as it went, and a lone surrogate fails nothing', async (t) => {
  const { text, kind } = await drain(ask(start(t), `${AWKWARD.repeat(5000)}<\ud83d>`));
  assert.equal(kind, 'stop');
  assert.ok(text.includes(`${AWKWARD.repeat(5000)}<\ufffd>`));
});

test('lines survive a split at any byte', async () => {
  const lines = [JSON.stringify(AWKWARD), '', '😀'];
  const bytes = Buffer.from(`${lines.join('\n')}\n`);
  for (let at = 1; at < bytes.length; at++) {
    assert.deepEqual(await linesOf([bytes.subarray(0, at), bytes.subarray(at)]), lines);
  }
});

// Looking at the whole line again at each read would mean terabytes, and never end.
test('a line of 64 MiB can come in half a million reads', async () => {
  const pieces = [...Array(2 ** 19).fill(Buffer.alloc(128, 'x')), Buffer.from('\n')];
  assert.deepEqual(
    (await linesOf(pieces)).map((line) => line.length),
    [2 ** 26],
  );
});

test('a sidecar that is closing no longer reaches DSH', async () => {
  // Node, given the argument `sidecar`, runs this file.
  const late = JSON.stringify({ jsonrpc: '2.0', method: 'modelsChanged' });
  writeFileSync('sidecar', `process.stdin.resume().on('end', () => console.log('${late}'))`);
  let calls = 0;
  await new Sidecar(process.execPath, {}, { modelsChanged: () => calls++ }).close();
  assert.equal(calls, 0);
});

test('an unsupported platform is named, and the model still resolves', async (t) => {
  const real = Object.getOwnPropertyDescriptor(process, 'arch');
  Object.defineProperty(process, 'arch', { value: 'riscv64' });
  t.after(() => Object.defineProperty(process, 'arch', real));
  const adapter = start(t);
  assert.equal((await adapter.prepareCall('p', 'saved-model')).model.id, 'saved-model');
  const { failure } = await drain(ask(adapter, 'Hello'));
  assert.equal(failure.code, 'ACP_LAUNCH_FAILED');
  assert.ok(failure.message.includes(`no binary for ${process.platform}-riscv64`), failure.message);
  assert.deepEqual(await adapter.command('status'), { kind: 'error', text: failure.message });
});

test('a stored conversation is woken with the system prompt that is in force', async () => {
  const replace = { op: 'replace', startSeq: 0, endSeq: 0 };
  const system = (text, surfaceOp = 'append') => ({
    surfaceOp,
    data: { message: { role: 'system', content: text ? [{ type: 'text', text }] : [] } },
  });
  const inSections = ({ data: { message }, ...event }) => ({
    ...event,
    data: { message: { ...message, source: { sections: [] } } },
  });
  for (const [events, opening] of [
    [[system('First'), system('Planning')], 'Planning'],
    [[inSections(system('First')), inSections(system('Amended'))], 'First'],
    [[system('First'), system('Planning'), system('', replace), system('New', replace)], 'New'],
    [[system('First'), system('New', replace), system('Planning')], 'Planning'],
  ]) {
    const observeSession = () => ({ events: [{}, ...events], [Symbol.dispose]() {} });
    const ctx = new Map(Object.entries({ sessions: new Map(), sessionQuery: { observeSession } }));
    assert.equal(resumptionOf(await historyOf(ctx, 'chat')).system, opening);
  }
});

test('every text of the page is in both languages, and every setting has a label', async () => {
  const read = (name) => readFileSync(join(process.env.PLUGIN, name), 'utf8');
  const script = read('client.js').replace(
    'return { inject, apply };',
    'return [ENGLISH, CHINESE];',
  );
  let texts;
  const __ModuleLoader__ = { load: ({ factory }) => (texts = factory(() => ({}))) };
  runInNewContext(script, { window: { __ModuleLoader__ } });
  const [english, chinese] = texts;
  assert.deepEqual(Object.keys(chinese).sort(), Object.keys(english).sort());
  const isName = (key) =>
    /^(language|menu|megabytes.*|auth\.(oauth-business|agent-platform))$/.test(key);
  const untranslated = Object.keys(chinese).filter(
    (key) => !isName(key) && !/\p{Script=Han}/u.test(chinese[key]),
  );
  assert.deepEqual(untranslated, []);
  const placeholders = (text) => [...text.matchAll(/{\w+}/g)].flat().sort();
  for (const key of Object.keys(english))
    assert.deepEqual(placeholders(chinese[key]), placeholders(english[key]), key);

  const hasOwnControl = (name) => ['provider', 'auth', 'personalAsProvider'].includes(name);
  const fields = Object.keys(JSON.parse(read('settings.json'))).filter(
    (name) => !hasOwnControl(name),
  );
  const used = [...script.matchAll(/\bt\('([^']+)'/g)].map(([, key]) => key);
  const needed = [...used, ...fields.flatMap((name) => [`field.${name}`, `hint.${name}`])];
  assert.deepEqual(
    needed.filter((key) => !(key in english)),
    [],
  );
});
