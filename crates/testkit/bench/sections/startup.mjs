// What the plugin adds to real DSH's start-up. That takes seconds and varies by more than the
// target, so the plugin's share is timed inside the host.

import { execFileSync } from 'node:child_process';
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { pathOf } from '../fixture.mjs';
import { median, ms } from '../report.mjs';
import { Simulator } from '../server.mjs';

const STARTS = 7;

/** @returns {Promise<import('../report.mjs').Findings>} */
export async function startup() {
  const manifest = join(pathOf('PLUGIN'), 'package.json');
  copyFileSync(
    new URL('../startup-probe.mjs', import.meta.url),
    join(pathOf('PLUGIN'), 'probe.mjs'),
  );
  const plugin = JSON.parse(readFileSync(manifest, 'utf8'));
  plugin.exports['.'] = './probe.mjs';
  writeFileSync(manifest, JSON.stringify(plugin));

  const env = { ...process.env, AGY_ACP_BIN: new Simulator().command };
  const start = () =>
    JSON.parse(
      execFileSync(pathOf('DSH'), ['--profile', 'headless', 'Hello.'], { env, encoding: 'utf8' }),
    );
  const starts = Array.from({ length: STARTS }, start);
  const [loadMs, applyMs] = ['loadMs', 'applyMs'].map((part) =>
    median(starts.map((times) => times[part])),
  );
  const measured = `${ms(loadMs + applyMs)}, ${ms(loadMs)} of it to load`;
  return {
    targets: [
      {
        measure: "added to DSH's start-up",
        target: 'under 20 ms',
        measured,
        isMet: loadMs + applyMs < 20,
      },
    ],
  };
}
