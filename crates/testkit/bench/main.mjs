// Runs the sections named on the command line, or all, and prints their tables as Markdown.

import { readFileSync, writeFileSync } from 'node:fs';
import os from 'node:os';
import { parseArgs } from 'node:util';

import { table } from './report.mjs';
import { endurance } from './sections/endurance.mjs';
import { engine } from './sections/engine.mjs';
import { latency } from './sections/latency.mjs';
import { memory } from './sections/memory.mjs';
import { scaling } from './sections/scaling.mjs';
import { search } from './sections/search.mjs';
import { startup } from './sections/startup.mjs';
import { steps } from './sections/steps.mjs';
import { stream } from './sections/stream.mjs';

/** @type {Record<string, () => Promise<import('./report.mjs').Findings>>} */
const SECTIONS = { latency, steps, search, stream, scaling, startup, memory, endurance, engine };
const MARKER = '<!-- `cargo xtask bench --write` replaces all below. -->\n';

const { values, positionals } = parseArgs({
  options: { page: { type: 'string' } },
  allowPositionals: true,
});
const unknown = positionals.find((name) => !Object.hasOwn(SECTIONS, name));
if (unknown !== undefined) {
  console.error(
    `error: there is no section "${unknown}". Choose from ${Object.keys(SECTIONS).join(', ')}.`,
  );
  process.exit(1);
}

const load = os.loadavg()[0];
const findings = [];
for (const name of positionals.length > 0 ? positionals : Object.keys(SECTIONS)) {
  console.error(`Measuring ${name}`);
  findings.push(await SECTIONS[name]());
}

const targets = findings.flatMap(({ targets = [] }) => targets);
const rows = targets.map(({ measure, target, measured, isMet }) => [
  measure,
  target,
  measured,
  isMet ? 'met' : '**missed**',
]);
const report = [
  `Machine: ${os.cpus()[0].model}, ${os.availableParallelism()} cores, ${Math.round(os.totalmem() / 2 ** 30)} GiB, ` +
    `${os.type()} ${os.arch()}, Node ${process.versions.node}, load ${load.toFixed(1)} at the start.`,
  ...(rows.length > 0
    ? ['## Targets', table(['measure', 'target', 'measured', 'verdict'], rows)]
    : []),
  ...findings.flatMap(({ details = [] }) => details),
].join('\n\n');

console.log(report);
if (values.page)
  writeFileSync(
    values.page,
    `${readFileSync(values.page, 'utf8').split(MARKER)[0]}${MARKER}\n${report}\n`,
  );
