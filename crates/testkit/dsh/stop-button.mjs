// A DSH plugin that gives the `sdk` profile what its protocol lacks: the web UI's Stop button.
// A file that appears in the watched folder stops the session that it is named after.
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';

export const name = 'testkit-stop-button';
export const inject = ['agents'];

/**
 * @param {{
 *   agents: { get(id: string): { cancel(reason: { kind: string }): void } | undefined },
 *   effect(start: () => () => void): void,
 * }} ctx
 * @param {{ folder: string }} config
 */
export function apply(ctx, { folder }) {
  const stopRequested = () => {
    for (const session of readdirSync(folder)) {
      rmSync(join(folder, session));
      ctx.agents.get(session)?.cancel({ kind: 'user' });
    }
  };
  ctx.effect(() => {
    const timer = setInterval(stopRequested, 25).unref();
    return () => clearInterval(timer);
  });
}
