// A DSH plugin with tools whose result and timing are a test's to decide.
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';

import { defineTool } from '@deepseek-ai/dsh-tools';

export const name = 'testkit-tools';
export const inject = ['tools'];

const output = {
  schema: { type: 'string' },
  render: (/** @type {unknown} */ _, /** @type {string} */ text) => [{ type: 'text', text }],
};

/**
 * @param {{ file: string, fail?: boolean }} args
 * @param {{ signal: AbortSignal }} call
 */
async function deliver({ file, fail }, { signal }) {
  appendFileSync(`${file}.runs`, 'run\n');
  while (!existsSync(file)) await setTimeout(25, undefined, { signal });
  const text = readFileSync(file, 'utf8');
  if (fail) throw new Error(text);
  return text;
}

/** @param {any} ctx */
export function apply(ctx) {
  const parameters = { file: { type: 'string', required: true }, fail: { type: 'boolean' } };
  ctx.tools.register(
    defineTool({
      name: 'deliver',
      description: 'Waits for a file.',
      parameters,
      output,
      isConcurrencySafe: () => true,
      execute: deliver,
    }),
  );
  const execute = async (/** @type {object} */ args) => `called with ${JSON.stringify(args)}`;
  for (const name of ['odd.name/工具', 'mcp__github__list_pull_request_review_comments_for_repo']) {
    const tool = { name, description: 'Takes nothing.', parameters: {}, output, execute };
    ctx.tools.register(defineTool(tool));
  }
}
