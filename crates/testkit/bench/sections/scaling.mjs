// A tool round as the request grows. DSH sends the whole history and every tool each time.

import { randomBytes } from 'node:crypto';

import { Floor } from '../floor.mjs';
import { Plugin } from '../plugin.mjs';
import { medians, megabytes, ms, table } from '../report.mjs';
import { CALL, Simulator } from '../server.mjs';
import { cpuMs, resident, sidecar } from '../usage.mjs';

/** @returns {Promise<import('../report.mjs').Findings>} */
export async function scaling() {
  const rounds = {
    'no history': await toolRound({}),
    '500 KB of history': await toolRound({ historyBytes: 500_000 }),
    '5 MB of history': await toolRound({ historyBytes: 5_000_000 }),
    '500 tools': await toolRound({ toolCount: 500 }),
    '500 tools, on 1.3.0': await toolRound({ toolCount: 500, shape: '1.3.0' }),
    'a 20 MB image in the result': await toolRound({ image: randomBytes(20_000_000), count: 5 }),
  };
  const { addedMs } = rounds['500 KB of history'];
  const growth = rounds['5 MB of history'].addedMs / addedMs;
  const rows = Object.entries(rounds).map(([name, { floorMs, pluginMs, sidecarMs, peakBytes }]) => [
    name,
    ms(floorMs),
    ms(pluginMs),
    ms(sidecarMs),
    megabytes(peakBytes),
  ]);
  return {
    targets: [
      {
        measure: 'added delay per tool round, with 500 KB of history',
        target: 'under 10 ms',
        measured: ms(addedMs),
        isMet: addedMs < 10,
      },
      {
        measure: 'the same with ten times the history',
        target: 'at most 10 × that',
        measured: `${growth.toFixed(1)} ×`,
        isMet: growth <= 10,
      },
    ],
    details: [
      '## A tool round at scale',
      "From one call's result to the next call, at zero latency; medians, and the mean processor time.\nThe floor is the time of the simulator, a dev build, which swamps the image's row.",
      table(['with', 'floor', 'plugin', "sidecar's processor time", 'its peak memory'], rows),
    ],
  };
}

/** @param {import('../answer.mjs').ChatOptions & {shape?: string, image?: Buffer, count?: number}} options */
async function toolRound({ shape, image, count = 51, ...options }) {
  const server = new Simulator(shape);
  const clients = [new Floor(new Simulator(shape)), new Plugin(server)];
  const chats = await Promise.all(clients.map((client) => client.chat(options)));
  for (const chat of chats) await chat.ask(CALL);
  const cpuBefore = cpuMs(sidecar());
  const [floorMs, pluginMs] = await medians(
    count,
    chats.map((chat) => async () => (await chat.giveResult(CALL, image)).totalMs),
  );
  const sidecarMs = (cpuMs(sidecar()) - cpuBefore) / count;
  for (const chat of chats) await chat.giveResult('Done.');
  const peakBytes = resident(sidecar(), 'VmHWM');
  await Promise.all(clients.map((client) => client.close()));
  server.assertClean();
  return { floorMs, pluginMs, addedMs: pluginMs - floorMs, sidecarMs, peakBytes };
}
