// The floor and the plugin on Google's real engine, whose scripted model answers at once.

import { setTimeout as sleep } from 'node:timers/promises';

import { pathOf } from '../fixture.mjs';
import { Floor } from '../floor.mjs';
import { Plugin } from '../plugin.mjs';
import { medians, ms, table } from '../report.mjs';
import { CALL } from '../server.mjs';

const CONVERSATIONS = 5;
const TURNS = 21;
/** Lets the last turn's work end, and the spare open. */
const PAUSE_MS = 500;

/** @returns {Promise<import('../report.mjs').Findings>} */
export async function engine() {
  const server = { command: pathOf('ENGINE'), args: [] };
  const clients = [new Floor(server), new Plugin(server)];
  const chats = await Promise.all(clients.map((client) => client.chat()));
  for (const chat of chats) await chat.ask('Hello.');

  const times = {
    'a follow-up turn': await medians(
      TURNS,
      chats.map((chat) => async () => (await chat.ask('Go on.')).firstTextMs),
    ),
    'a tool round': await medians(
      TURNS,
      chats.map((chat) => () => toolRoundMs(chat)),
    ),
    'a new conversation': await medians(
      CONVERSATIONS,
      clients.map((client) => () => newConversationMs(client)),
    ),
  };
  await Promise.all(clients.map((client) => client.close()));

  const method =
    "Google's engine behind the testkit's ACP front, with a scripted model that answers at once; medians.";
  const rows = Object.entries(times).map(([name, pair]) => [name, ...pair.map(ms)]);
  return {
    details: ['## On the real engine', method, table(['first text of', 'floor', 'plugin'], rows)],
  };
}

/** @param {import('../answer.mjs').Chat} chat */
async function toolRoundMs(chat) {
  await chat.ask(CALL);
  return (await chat.giveResult('a.txt')).firstTextMs;
}

/** @param {import('../answer.mjs').Client} client */
async function newConversationMs(client) {
  const chat = await client.chat();
  await sleep(PAUSE_MS);
  return (await chat.ask('Hello.')).firstTextMs;
}
