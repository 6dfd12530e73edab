// What processes and folders take up. The processes' figures come from Linux's /proc.

import assert from 'node:assert/strict';
import { readFileSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

/**
 * Each thread lists only those that it started, and may end at any moment.
 * @param {number} pid
 */
export function children(pid) {
  return readdirSync(`/proc/${pid}/task`).flatMap((thread) => {
    try {
      const listed = readFileSync(`/proc/${pid}/task/${thread}/children`, 'utf8');
      return listed.split(' ').filter(Boolean).map(Number);
    } catch (error) {
      if (thread === String(pid)) throw error;
      return [];
    }
  });
}

/** The pid of the one sidecar that is running. */
export function sidecar() {
  const found = children(process.pid).filter((pid) =>
    readFileSync(`/proc/${pid}/cmdline`, 'utf8').endsWith('sidecar\0'),
  );
  assert.equal(found.length, 1);
  return found[0];
}

/**
 * Resident memory in bytes: `VmRSS` is that of now, and `VmHWM` the most so far.
 * @param {number} pid
 * @param {'VmRSS' | 'VmHWM'} field
 */
export function resident(pid, field) {
  return 1024 * parseInt(readFileSync(`/proc/${pid}/status`, 'utf8').split(`${field}:`)[1]);
}

/**
 * Processor time so far, in the kernel's steps of 10 ms.
 * @param {number} pid
 */
export function cpuMs(pid) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8')
    .split(') ')[1]
    .split(' ')
    .slice(11, 13);
  return 10 * (Number(user) + Number(system));
}

/** @param {number} pid */
export function descriptors(pid) {
  return readdirSync(`/proc/${pid}/fd`).length;
}

/**
 * The size of each file and folder below `folder`, which may be changing.
 * @param {string} folder
 * @param {string} skipped A path to leave out, with all below it.
 * @returns {number[]}
 */
export function sizes(folder, skipped) {
  try {
    return readdirSync(folder).flatMap((name) => {
      const path = join(folder, name);
      const stats = path !== skipped && statSync(path, { throwIfNoEntry: false });
      return stats ? [stats.size, ...(stats.isDirectory() ? sizes(path, skipped) : [])] : [];
    });
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code === 'ENOENT') return [];
    throw error;
  }
}
