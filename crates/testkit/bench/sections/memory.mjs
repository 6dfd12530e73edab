// The sidecar at rest and under load, and the servers that it keeps meanwhile.

import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';

import { Plugin } from '../plugin.mjs';
import { megabytes } from '../report.mjs';
import { CALL, Simulator } from '../server.mjs';
import { children, resident, sidecar } from '../usage.mjs';
import { sourceCode } from '../workload.mjs';

const BUSY = 16;
const REST_MS = 3000;
/** What Google's server is reported to take. */
const SERVER_BYTES = 300 * 2 ** 20;
const SESSION_BYTES = 150 * 2 ** 20;

/** @returns {Promise<import('../report.mjs').Findings>} */
export async function memory() {
  const server = new Simulator();
  // Slow enough for the conversations to overlap.
  server.setLatency({ start: 50, session: 50, model: 100 });
  const plugin = new Plugin(server);
  const idleBytes = () => sleep(REST_MS).then(() => resident(pid, 'VmRSS'));
  await work(plugin);
  const pid = sidecar();
  const idle = await idleBytes();

  /** @type {{atMs: number, pids: number[]}[]} */
  const samples = [];
  const sampler = setInterval(() => samples.push({ atMs: Date.now(), pids: children(pid) }), 5);
  await Promise.all(Array.from({ length: BUSY }, () => work(plugin)));
  const idleAgain = await idleBytes();
  clearInterval(sampler);
  const peak = resident(pid, 'VmHWM');
  await plugin.close();
  server.assertClean();

  const [launches, sessions] = [server.logged('launch'), server.logged('session')];
  const serversBytes = samples.map(({ atMs, pids }) => {
    const servers = launches.filter((launch) => pids.includes(launch.pid));
    const opened = sessions.filter((session) => session.atMs <= atMs && pids.includes(session.pid));
    return servers.length * SERVER_BYTES + opened.length * SESSION_BYTES;
  });
  assert(Math.max(...serversBytes) > 0, 'no server was seen');
  const tree = peak + Math.max(...serversBytes);
  return {
    targets: [
      under(15, 'sidecar memory, idle after a conversation', idle),
      under(60, `sidecar memory at its peak, with ${BUSY} busy conversations of 500 KB`, peak),
      under(15, 'sidecar memory, idle after those', idleAgain),
      {
        measure: 'the whole tree meanwhile, counting 300 MiB a server and 150 a session',
        target: 'under 2.5 GB',
        measured: `${(tree / 1e9).toFixed(2)} GB`,
        isMet: tree < 2.5e9,
      },
    ],
  };
}

/** @param {Plugin} plugin */
async function work(plugin) {
  const chat = await plugin.chat({ historyBytes: 500_000 });
  const title = plugin.title('Hello.');
  await chat.ask(CALL);
  for (let round = 0; round < 10; round++) await chat.giveResult(CALL + sourceCode(2000));
  await chat.giveResult('Done.');
  await title;
}

/**
 * @param {number} limit In megabytes.
 * @param {string} measure
 * @param {number} bytes
 */
function under(limit, measure, bytes) {
  return {
    measure,
    target: `under ${limit} MB`,
    measured: megabytes(bytes),
    isMet: bytes < limit * 1e6,
  };
}
