// The floor, the baseline and the plugin, on a server as slow as the real one is reported to be.

import { setTimeout as sleep } from 'node:timers/promises';

import { Floor } from '../floor.mjs';
import { Plugin } from '../plugin.mjs';
import { median, table } from '../report.mjs';
import { CALL, Simulator } from '../server.mjs';

/** @import { Answer, Client } from '../answer.mjs' */
/** @typedef {(client: Client, slowDown: () => void) => Promise<Answer>} Scenario Until `slowDown`, the server takes no time. */

// The times that other clients report from Windows and from macOS.
const PROFILES = {
  slow: { start: 8000, session: 5000, model: 5000 },
  quick: { start: 1300, session: 3000, model: 3000 },
};
const RUNS = 3;
const PAUSE_MS = 15_000;
/** Runs mostly sleep, so they overlap. This keeps their moments of work apart. */
const STAGGER_MS = 170;

/** @type {Record<string, (server: Simulator) => Client>} */
const CLIENTS = {
  floor: (server) => new Floor(server),
  baseline: (server) => new Plugin(server, { reuseSessions: false }),
  plugin: (server) => new Plugin(server),
};

/** @type {{name: string, limit?: number, play: Scenario}[]} The longest come first. */
const SCENARIOS = [
  {
    name: 'the ninth conversation, which needs a new process',
    limit: 1.05,
    play: newConversation(9),
  },
  { name: 'a new conversation in a running DSH', limit: 1.05, play: newConversation(2) },
  {
    name: 'a new conversation with another system prompt',
    play: newConversation(2, 'You are someone else.'),
  },
  {
    name: 'a follow-up after a restart that took 15 s to type',
    limit: 1.05,
    async play(client, slowDown) {
      const chat = await conversation(client, 'Hello.');
      slowDown();
      await client.restart();
      chat.startTyping?.();
      await sleep(PAUSE_MS);
      return chat.ask('Go on.');
    },
  },
  {
    name: 'a follow-up at the moment that DSH restarts',
    async play(client, slowDown) {
      const chat = await conversation(client, 'Hello.');
      slowDown();
      await client.restart();
      return chat.ask('Go on.');
    },
  },
  {
    name: 'a follow-up turn',
    limit: 1.02,
    async play(client, slowDown) {
      const chat = await conversation(client, 'Hello.');
      slowDown();
      return chat.ask('Go on.');
    },
  },
  {
    name: 'a tool round',
    limit: 1.02,
    async play(client, slowDown) {
      const chat = await conversation(client, CALL);
      slowDown();
      return chat.giveResult('a.txt');
    },
  },
];

/** @returns {Promise<import('../report.mjs').Findings>} */
export async function latency() {
  let started = 0;
  const measured = await Promise.all(
    SCENARIOS.map(async (scenario) => {
      const profiles = Object.entries(PROFILES).map(async ([profile, delays]) => {
        const times = Object.values(CLIENTS).map(async (connect) => {
          const run = () =>
            sleep(STAGGER_MS * started++).then(() => firstTextMs(scenario.play, connect, delays));
          return median(await Promise.all(Array.from({ length: RUNS }, run)));
        });
        const [floor, baseline, plugin] = await Promise.all(times);
        return { profile, times: [floor, baseline, plugin], ratio: plugin / floor };
      });
      return { ...scenario, profiles: await Promise.all(profiles) };
    }),
  );
  measured.reverse();

  const targets = measured.flatMap(({ name, limit, profiles }) => {
    if (limit === undefined) return [];
    const ratio = Math.max(...profiles.map(({ ratio }) => ratio));
    return {
      measure: `first text of ${name}`,
      target: `at most ${limit} × the floor`,
      measured: `${ratio.toFixed(3)} ×`,
      isMet: ratio <= limit,
    };
  });
  const profiles = Object.entries(PROFILES).map(
    ([name, { start, session, model }]) =>
      `The ${name} profile takes ${start / 1000} s to start, ${session / 1000} s to open or resume a session and ${model / 1000} s for a model call.`,
  );
  const header = Object.keys(PROFILES).flatMap((profile) =>
    Object.keys(CLIENTS).map((client, index) => (index === 0 ? `${profile}: ${client}` : client)),
  );
  const rows = measured.map(({ name, profiles }) => [
    name,
    ...profiles.flatMap(({ times }) => times.map((time) => (time / 1000).toFixed(2))),
  ]);
  const method = `Median of ${RUNS}; the targets take the worse profile. A new conversation comes ${PAUSE_MS / 1000} s after the last, with its title call.`;
  return {
    targets,
    details: [
      '## Seconds to the first text, simulated',
      [...profiles, method].join('\n'),
      table(['', ...header], rows),
    ],
  };
}

/**
 * @param {Scenario} play
 * @param {(server: Simulator) => Client} connect
 * @param {typeof PROFILES.quick} delays
 */
async function firstTextMs(play, connect, delays) {
  const server = new Simulator();
  const client = connect(server);
  const answer = await play(client, () => server.setLatency(delays));
  await client.close();
  server.assertClean();
  return answer.firstTextMs;
}

/**
 * @param {number} ordinal
 * @param {string} [systemPrompt]
 * @returns {Scenario}
 */
function newConversation(ordinal, systemPrompt) {
  return async (client, slowDown) => {
    for (let earlier = 2; earlier < ordinal; earlier++) await conversation(client, 'Hello.');
    slowDown();
    await conversation(client, 'Hello.');
    await sleep(PAUSE_MS);
    return (await client.chat({ systemPrompt })).begin('Hello.');
  };
}

/**
 * @param {Client} client
 * @param {string} words
 */
async function conversation(client, words) {
  const chat = await client.chat();
  await chat.begin(words);
  return chat;
}
