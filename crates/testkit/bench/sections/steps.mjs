// What each planning step costs beyond the floor, on a server that takes no time.

import assert from 'node:assert/strict';

import { Floor } from '../floor.mjs';
import { Plugin } from '../plugin.mjs';
import { medians, ms, table } from '../report.mjs';
import { CALL, FAIL, SHAPES, Simulator } from '../server.mjs';
import { sourceCode } from '../workload.mjs';

/** @import { Answer, Chat } from '../answer.mjs' */
/** @import { Chat as PluginChat } from '../plugin.mjs' */

const ROUNDS = 11;

/**
 * `prepare` leads up to the step in a conversation that has had one turn, and returns the step.
 * `status` is the sidecar's own name for it.
 * @type {{name: string, status?: string, historyBytes?: number, floor?: typeof toolRound,
 *   prepare: (chat: PluginChat, plugin: Plugin) => Promise<() => Promise<Answer>>}[]}
 */
const STEPS = [
  { name: 'continue', status: 'continue', prepare: (chat) => toolRound(chat), floor: toolRound },
  {
    name: 'hand over 60 KB',
    status: 'hand over',
    prepare: (chat) => toolRound(chat, sourceCode(60_000)),
  },
  { name: 'extend', status: 'extend', prepare: followUp },
  {
    name: 'retry',
    status: 'retry',
    async prepare(chat) {
      await assert.rejects(chat.ask(FAIL), /SERVER/);
      return () => chat.run();
    },
  },
  {
    name: 'resume',
    status: 'resume',
    async prepare(chat, plugin) {
      await plugin.restart();
      // Another conversation waits for the process to start.
      await (await plugin.chat()).ask('Hello.');
      return followUp(chat);
    },
  },
  { name: 'rebuild 50 KB', status: 'new session', historyBytes: 50_000, prepare: edit },
  { name: 'rebuild 500 KB', status: 'new session', historyBytes: 500_000, prepare: edit },
  { name: 'one-shot', prepare: async (_, plugin) => () => plugin.title('Hello.') },
];

/** @returns {Promise<import('../report.mjs').Findings>} */
export async function steps() {
  const rows = [];
  for (const step of STEPS) {
    const row = [step.name];
    for (const shape of SHAPES) row.push(...(await measure(step, shape)));
    rows.push(row);
  }
  const header = SHAPES.flatMap((shape) => [`${shape}: added`, 'model calls', 'sessions']);
  const method =
    `Time to the first text beyond the floor's, at zero latency, with no spare; median of ${ROUNDS}.\n` +
    'On a real server each model call, and each session opened or resumed, takes seconds. The floor makes one call.\n' +
    'The one-shot is a title, which waits 100 ms so that it never gets ahead of its turn.\n' +
    "Hand over and rebuild include the simulator's reading of their longer prompts.";
  return { details: ['## Planning steps', method, table(['step', ...header], rows)] };
}

/**
 * @param {typeof STEPS[number]} step
 * @param {string} shape
 */
async function measure({ status, historyBytes, prepare, floor: prepareFloor = followUp }, shape) {
  const server = new Simulator(shape);
  const [floor, plugin] = [
    new Floor(new Simulator(shape)),
    new Plugin(server, { warmStart: false }),
  ];
  const counts = () => ['model_call', 'session'].map((kind) => server.logged(kind).length);
  const used = [0, 0];
  const [floorMs, pluginMs] = await medians(ROUNDS, [
    async () => {
      const chat = await floor.chat();
      await chat.ask('Hello.');
      return (await (await prepareFloor(chat))()).firstTextMs;
    },
    async () => {
      const chat = await plugin.chat({ historyBytes });
      await chat.ask('Hello.');
      const takeStep = await prepare(chat, plugin);
      const before = counts();
      const answer = await takeStep();
      counts().forEach((count, index) => (used[index] += count - before[index]));
      if (status) assert.match(await plugin.status(), new RegExp(`\\(${status}\\)`));
      return answer.firstTextMs;
    },
  ]);
  await Promise.all([floor.close(), plugin.close()]);
  server.assertClean();
  return [
    ms(pluginMs - floorMs),
    ...used.map((count) => String(Number((count / ROUNDS).toFixed(1)))),
  ];
}

/** @param {Chat} chat */
async function toolRound(chat, result = 'a.txt') {
  await chat.ask(CALL);
  return () => chat.giveResult(result);
}

/** @param {Chat} chat */
async function followUp(chat) {
  return () => chat.ask('Go on.');
}

/** @param {PluginChat} chat */
async function edit(chat) {
  chat.messages.splice(-2);
  return () => chat.ask('Hello again.');
}
