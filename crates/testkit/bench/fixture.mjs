// What `src/bin/bench.rs` and `cargo xtask bench` have prepared.

import assert from 'node:assert/strict';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** @param {'PLUGIN' | 'SIM' | 'ENGINE' | 'DSH'} name */
export function pathOf(name) {
  const path = process.env[`BENCH_${name}`];
  assert(path, 'Start the benchmark with `cargo xtask bench`.');
  return path;
}

/** The temp folder is the fixture's own, and is deleted with it. */
export function scratchFolder() {
  return mkdtempSync(join(tmpdir(), 'b'));
}
