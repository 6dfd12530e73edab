// Finds this platform's binary in the package.

import { accessSync, chmodSync, constants, existsSync, readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

export const REINSTALL = 'Remove the plugin and add the tarball of a release again.';

/**
 * Throws an error that names the cause and the cure.
 * @returns {string}
 */
export function findBinary() {
  const platform = `${process.platform}-${process.arch}`;
  const vendor = new URL('vendor/', import.meta.url);
  const name = process.platform === 'win32' ? 'dsh-antigravity-acp.exe' : 'dsh-antigravity-acp';
  const path = fileURLToPath(new URL(`${platform}/${name}`, vendor));
  if (!existsSync(path)) {
    const others = existsSync(vendor)
      ? readdirSync(vendor).filter((other) => other !== platform)
      : [];
    const has = others.length > 0 ? ` (it has ${others.join(', ')})` : '';
    throw new Error(
      `This copy of dsh-antigravity-acp has no binary for ${platform}${has}. ` +
        `Linux, macOS and Windows on x64 and arm64 are supported. ${REINSTALL}`,
    );
  }
  try {
    accessSync(path, constants.X_OK);
  } catch {
    // Some package managers drop the run bit.
    chmodSync(path, 0o755);
  }
  return path;
}
