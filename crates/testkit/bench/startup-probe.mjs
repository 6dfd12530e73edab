// Stands in for the plugin's entry point in real DSH: prints what loading and applying it cost, and ends DSH.

import { createRequire } from 'node:module';

// DSH loads these two for itself.
import '@deepseek-ai/dsh-llm';
import '@deepseek-ai/schemastery';

const began = performance.now();
// Unlike `import`, this lets no other plugin's work into the time.
const plugin = createRequire(import.meta.url)('./index.js');
const loadMs = performance.now() - began;

export const { name, inject, Config } = plugin;

/**
 * @param {unknown} ctx
 * @param {unknown} config
 */
export function apply(ctx, config) {
  const began = performance.now();
  plugin.apply(ctx, config);
  console.log(JSON.stringify({ loadMs, applyMs: performance.now() - began }));
  process.exit();
}
