// What a web search costs beyond Google's own, once a session is ready.

import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';

import { Plugin } from '../plugin.mjs';
import { ms, percentile } from '../report.mjs';
import { SEARCH_MS, Simulator } from '../server.mjs';

const ROUNDS = 7;
const LATENCY = { start: 300, session: 600, model: 500 };

/** @returns {Promise<import('../report.mjs').Findings>} */
export async function search() {
  const server = new Simulator();
  server.setLatency(LATENCY);
  const plugin = new Plugin(server);
  await plugin.search('otters');
  const added = [];
  for (let round = 0; round < ROUNDS; round++) {
    await setTimeout(LATENCY.start);
    const start = performance.now();
    const [{ sources }] = await plugin.search('otters');
    added.push(performance.now() - start - LATENCY.model - SEARCH_MS);
    assert.equal(sources.length, 1);
  }
  await plugin.close();
  server.assertClean();
  const addedMs = percentile(added, 0.5);
  return {
    targets: [
      {
        measure: `a web search beyond one model call and Google's search, with no redirect to ask for: median of ${ROUNDS}`,
        target: 'under 100 ms',
        measured: ms(addedMs),
        isMet: addedMs < 100,
      },
    ],
  };
}
