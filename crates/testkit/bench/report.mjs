// What a section hands back, and the arithmetic and Markdown that it is made with.

/**
 * @typedef {object} Findings
 * @property {{measure: string, target: string, measured: string, isMet: boolean}[]} [targets]
 * @property {string[]} [details] Blocks of Markdown.
 */

/**
 * @param {string[]} header
 * @param {(string | number)[][]} rows
 */
export function table(header, rows) {
  return [header, header.map(() => '---'), ...rows]
    .map((cells) => `| ${cells.join(' | ')} |`)
    .join('\n');
}

/**
 * @param {number[]} samples
 * @param {number} fraction
 */
export function percentile(samples, fraction) {
  return samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * fraction) - 1];
}

/** @param {number[]} samples */
export const median = (samples) => percentile(samples, 0.5);

/** @param {number} time */
export const ms = (time) =>
  `${time.toFixed(Math.abs(time) < 1 ? 2 : Math.abs(time) < 100 ? 1 : 0)} ms`;

/** @param {number} bytes */
export const megabytes = (bytes) => `${(bytes / 1e6).toFixed(1)} MB`;

/**
 * Takes the measurements in turns, so that a disturbance meets them alike, and returns the median of each.
 * @param {number} rounds
 * @param {(() => Promise<number>)[]} measurements
 */
export async function medians(rounds, measurements) {
  const samples = measurements.map(() => /** @type {number[]} */ ([]));
  for (let round = 0; round < rounds; round++) {
    for (const [index, measure] of measurements.entries()) samples[index].push(await measure());
  }
  return samples.map(median);
}
