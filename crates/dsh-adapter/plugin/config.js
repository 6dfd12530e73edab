// The plugin's row in DSH's configuration. The sidecar knows what its values mean.

import { readFileSync } from 'node:fs';
import z from '@deepseek-ai/schemastery';

/** @type {Record<string, unknown>} */
export const DEFAULTS = JSON.parse(readFileSync(new URL('settings.json', import.meta.url), 'utf8'));

// Every value passes, since a refusal would keep DSH from booting. None has a default, since the
// home's value applies where the row has none. Only a volatile field changes without a reload.
const field = (/** @type {string} */ name) =>
  name === 'provider' ? z.any() : (z.any().volatile?.() ?? z.any());
export const Config = z.object(
  Object.fromEntries(Object.keys(DEFAULTS).map((name) => [name, field(name)])),
);

// A slip in YAML makes `config` a text or a list. The schema's refusal would print the value, with
// any password, and unload the plugin. So that passes too, for the sidecar to explain.
const NOT_A_MAP = Symbol('config');
try {
  const standard = Config['~standard'];
  const validate = (/** @type {unknown} */ given) =>
    given === undefined || (typeof given === 'object' && !Array.isArray(given))
      ? standard.validate(given)
      : { value: { ...standard.validate({}).value, [NOT_A_MAP]: given } };
  Object.defineProperty(Config, '~standard', { value: { ...standard, validate } });
} catch {
  // This host's schemas are built another way, so it reports such a slip itself.
}

/** @typedef {Record<string | symbol, any>} Row */

/**
 * The row's `config` as the user has written it.
 * @param {Row} config
 * @returns {unknown}
 */
export function valuesOf(config) {
  const current = (/** @type {any} */ value) =>
    typeof value?.get === 'function' ? value.get() : value;
  const entries = Object.entries(config).map(([name, value]) => [name, current(value)]);
  return config[NOT_A_MAP] ?? Object.fromEntries(entries);
}

/**
 * Writes `changes` into the user's patch, where null removes a value. Resolves to whether it could.
 * @param {import('./services.js').Services} services
 * @param {any} entry The row in DSH's loader.
 * @param {Row} config
 * @param {Record<string, unknown>} changes
 */
export async function saveRow(services, entry, config, changes) {
  const entries = Object.entries(changes);
  try {
    if (NOT_A_MAP in config) {
      // DSH's `mutate` would take the text for a map, and keep each character as a key.
      const clean = Object.fromEntries(entries.filter(([, value]) => value !== null));
      await services.get('configEditor').edit(entry, () => clean);
    } else if (entries.length > 0) {
      const operations = entries.map(([name, value]) =>
        value === null ? { op: 'unset', path: [name] } : { op: 'set', path: [name], value },
      );
      await services.get('settings').mutate(entry.options.id, operations);
    }
    return true;
  } catch {
    return false;
  }
}
