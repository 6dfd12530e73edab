// What crosses the plugin in a long conversation: the bytes of a turn, and the chunks of its answer.

import { Floor } from '../floor.mjs';
import { Plugin } from '../plugin.mjs';
import { ms, percentile } from '../report.mjs';
import { STREAM, Simulator } from '../server.mjs';

const ANSWERS = 10;
const WORDS = 'Go on to the next file.';

/** @returns {Promise<import('../report.mjs').Findings>} */
export async function stream() {
  const server = new Simulator();
  const [floor, plugin] = [new Floor(new Simulator()), new Plugin(server)];
  const [floorChat, chat] = [await floor.chat(), await plugin.chat()];

  for (let turn = 1; turn < 100; turn++) await chat.ask(WORDS);
  const before = server.logged('received').length;
  await chat.ask(WORDS);
  const lines = server.logged('received').slice(before);
  const extraBytes = lines.reduce((sum, line) => sum + line.bytes + 1, 0) - WORDS.length;

  const [floorDelays, delays] = /** @type {number[][]} */ ([[], []]);
  for (let answer = 0; answer < ANSWERS; answer++) {
    floorDelays.push(...(await chunkDelays(floorChat)));
    delays.push(...(await chunkDelays(chat)));
  }
  const addedMs = percentile(delays, 0.99) - percentile(floorDelays, 0.99);
  await Promise.all([floor.close(), plugin.close()]);
  server.assertClean();

  return {
    targets: [
      {
        measure: 'bytes sent to the server on turn 100, beyond the new message',
        target: 'at most 300',
        measured: String(extraBytes),
        isMet: extraBytes <= 300,
      },
      {
        measure: `added delay per chunk, shim included: p99 of ${delays.length.toLocaleString('en')}`,
        target: 'under 1 ms',
        measured: ms(addedMs),
        isMet: addedMs < 1,
      },
    ],
  };
}

/**
 * Each chunk's text is the time of its sending, in microseconds.
 * @param {import('../answer.mjs').Chat} chat
 */
async function chunkDelays(chat) {
  const { chunks } = await chat.ask(STREAM);
  return chunks.map(({ text, at }) => performance.timeOrigin + at - Number(text) / 1000);
}
