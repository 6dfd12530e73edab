#!/usr/bin/env node
// The package's `bin`: runs the binary with the same arguments and exit status.

import { spawn } from 'node:child_process';
import { constants } from 'node:os';

import { findBinary } from './binary.js';

/** @param {Error} error */
function fail(error) {
  process.stderr.write(`error: ${error.message}\n`);
  process.exit(1);
}

try {
  const child = spawn(findBinary(), process.argv.slice(2), { stdio: 'inherit' });
  for (const signal of /** @type {const} */ (['SIGINT', 'SIGTERM', 'SIGHUP'])) {
    process.on(signal, () => child.kill(signal));
  }
  child.on('error', fail);
  child.on('exit', (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
} catch (error) {
  fail(/** @type {Error} */ (error));
}
