// The simulated server, with the benchmark's model and the queries on its log.

import assert from 'node:assert/strict';
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { pathOf, scratchFolder } from './fixture.mjs';

/** @typedef {{command: string, args: string[]}} Server */

/** The model answers in text, unless its input holds one of these cues. */
export const CALL = '[call]';
export const FAIL = '[fail]';
export const STREAM = '[stream]';
export const SHAPES = ['1.5.2', '1.3.0'];

/** How long Google's own search takes. */
export const SEARCH_MS = 500;

const FOUND = 'It is so.\n\nSources:\n[1] [site.test](http://site.test/)';
const ANSWER = { text: 'The answer.' };
const RULES = [
  { when: CALL, steps: [ANSWER, { call: { tool: 'bash', arguments: { command: 'ls' } } }] },
  {
    when: FAIL,
    steps: [
      {
        error: {
          text: 'Overloaded.',
          stderr: 'Error 503, Message: Overloaded., Status: UNAVAILABLE, Details: []',
        },
      },
    ],
  },
  { when: STREAM, steps: [{ chunks: { count: 500, interval_ms: 1 } }] },
  {
    when: 'Call `search_web`',
    steps: [{ search: { query: 'otters', ms: SEARCH_MS, outcome: { Ok: FOUND } } }],
  },
  { steps: [ANSWER] },
];

export class Simulator {
  #folder = scratchFolder();
  #script = join(this.#folder, 'script.json');
  #shape;
  command = pathOf('SIM');
  args = ['--script', this.#script];

  constructor(shape = SHAPES[0]) {
    this.#shape = shape;
    this.setLatency({ start: 0, session: 0, model: 0 });
  }

  /**
   * Reaches running servers too.
   * @param {{start: number, session: number, model: number}} latency In milliseconds.
   */
  setLatency({ start, session, model }) {
    const latency = {
      start_ms: start,
      new_session_ms: session,
      resume_ms: session,
      model_call_ms: model,
    };
    const draft = `${this.#script}.draft`;
    writeFileSync(
      draft,
      JSON.stringify({
        version: 1,
        shape: this.#shape,
        rules: RULES,
        latency,
        log_holdings: false,
      }),
    );
    renameSync(draft, this.#script);
  }

  /**
   * The log's events of one kind, such as `model_call`, each with its `pid` and its time in `atMs`.
   * @param {string} kind
   * @returns {any[]}
   */
  logged(kind) {
    const lines = readFileSync(join(this.#folder, 'log.jsonl'), 'utf8').split('\n').slice(0, -1);
    const records = lines
      .filter((line) => line.includes(`"event":{"${kind}":`))
      .map((line) => JSON.parse(line));
    return records.map(({ event, pid, at_micros }) => ({
      ...event[kind],
      pid,
      atMs: at_micros / 1000,
    }));
  }

  /** A figure counts for nothing if the server had to cut a message to give it. */
  assertClean() {
    assert.deepEqual(this.logged('violation'), []);
  }
}
