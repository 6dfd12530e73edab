// Whether anything grows over 1,000 turns in 200 conversations, none of which DSH closes.

import { join } from 'node:path';

import { Plugin } from '../plugin.mjs';
import { megabytes, table } from '../report.mjs';
import { CALL, Simulator } from '../server.mjs';
import { children, descriptors, resident, sidecar, sizes } from '../usage.mjs';
import { sourceCode } from '../workload.mjs';

const CONVERSATIONS_PER_QUARTER = 50;
const TURNS = 5;
/** Transcripts are kept up to a size. The default is too large to reach here. */
const TRANSCRIPT_BYTES = 1_000_000;
const TOLERANCE = 0.1;

/** @type {{name: string, read: (home: string) => number, show: (value: number) => string}[]} */
const GAUGES = [
  { name: "sidecar's child processes", read: () => children(sidecar()).length, show: String },
  { name: "sidecar's descriptors", read: () => descriptors(sidecar()), show: String },
  { name: "sidecar's memory", read: () => resident(sidecar(), 'VmRSS'), show: megabytes },
  { name: 'files and folders', read: (home) => files(home).length, show: String },
  {
    name: 'their size',
    read: (home) => files(home).reduce((sum, size) => sum + size),
    show: megabytes,
  },
];

/** @returns {Promise<import('../report.mjs').Findings>} */
export async function endurance() {
  const server = new Simulator();
  const plugin = new Plugin(server, { transcriptMaxBytes: TRANSCRIPT_BYTES });
  const quarters = [1, 2, 3, 4].map(() => GAUGES.map(() => 0));
  for (const peaks of quarters) {
    for (let conversation = 0; conversation < CONVERSATIONS_PER_QUARTER; conversation++) {
      await converse(plugin);
      GAUGES.forEach(
        ({ read }, gauge) => (peaks[gauge] = Math.max(peaks[gauge], read(plugin.home))),
      );
    }
  }
  await plugin.close();
  server.assertClean();

  const growth = Math.max(
    ...GAUGES.map(
      (_, gauge) => quarters[3][gauge] / Math.max(quarters[0][gauge], quarters[1][gauge]) - 1,
    ),
  );
  const measured = `${(100 * growth).toFixed(0)} % at most`;
  const header = quarters.map(
    (_, index) =>
      `to turn ${((index + 1) * CONVERSATIONS_PER_QUARTER * TURNS).toLocaleString('en')}`,
  );
  const rows = GAUGES.map(({ name, show }, gauge) => [
    name,
    ...quarters.map((peaks) => show(peaks[gauge])),
  ]);
  const method =
    "The peak of each quarter; growth is that of the last over the first half. Files are all under DSH's home but the log: records,\n" +
    `transcripts and temp folders. Transcripts grow until \`transcriptMaxBytes\`, here ${megabytes(TRANSCRIPT_BYTES)}.`;
  return {
    targets: [
      {
        measure: 'growth of processes, descriptors, memory and disk over 1,000 turns',
        target: `flat, within ${100 * TOLERANCE} %`,
        measured,
        isMet: growth <= TOLERANCE,
      },
    ],
    details: ['## 1,000 turns over 200 conversations', method, table(['', ...header], rows)],
  };
}

/**
 * The log is left out: it has a bound of its own, 10 MB, and grows until then.
 * @param {string} home
 */
function files(home) {
  return sizes(home, join(home, 'cache', 'antigravity-acp', 'logs'));
}

/** @param {Plugin} plugin */
async function converse(plugin) {
  const chat = await plugin.chat();
  await chat.begin('Hello.');
  for (let turn = 1; turn < TURNS; turn++) {
    await chat.ask(CALL);
    await chat.giveResult(sourceCode(5000));
  }
}
