// What only the shim sees of each conversation: which answer or command is awaited, and since when.
// The sidecar holds all else that the panel above the composer shows, and the page has the words.

/**
 * @typedef {object} Entry
 * @property {{progress?: {step: string}, heardAt: number}} [turn] The answer that is awaited.
 * @property {{retryAt?: number}} [failed] The last answer or command has failed.
 * @property {boolean} [isWorking] A command runs, or the sign-in that one began.
 */

/** A shorter silence is not worth a line. */
const LONG_SILENCE_MS = 30_000;
/** Conversations that were left after a failure must not pile up. */
const MAX_ENTRIES = 200;

export class Board {
  /** Whether a page has drawn it. Until then, the same goes out as text and question cards. */
  isWatched = false;
  /** Whether that page is in Chinese. DSH shows our errors and results as they are. */
  isChinese = false;
  /** @type {Map<string, Entry>} */
  #entries = new Map();

  /**
   * @param {string | undefined} sessionId
   * @param {Entry} change
   */
  update(sessionId, change) {
    if (!sessionId || !this.isWatched) return;
    const entry = { ...this.#entries.get(sessionId), ...change };
    this.#entries.delete(sessionId);
    if (Object.values(entry).some(Boolean)) this.#entries.set(sessionId, entry);
    if (this.#entries.size > MAX_ENTRIES) this.remove([...this.#entries.keys()][0]);
  }

  /**
   * DSH waits to send a failed request again, which may have been another provider's.
   * @param {string} sessionId
   * @param {number} delayMs
   */
  noteRetry(sessionId, delayMs) {
    if (this.#entries.get(sessionId)?.failed)
      this.update(sessionId, { failed: { retryAt: Date.now() + delayMs } });
  }

  /** @param {string} sessionId */
  remove(sessionId) {
    this.#entries.delete(sessionId);
  }

  /** @param {{en: string, zh: string}} text */
  inUsersLanguage({ en, zh }) {
    return this.isChinese ? zh : en;
  }

  toJSON() {
    const shown = [...this.#entries].map(([sessionId, { turn, ...rest }]) => {
      const silence = turn ? Date.now() - turn.heardAt : 0;
      const silent = { step: 'silent', seconds: Math.floor(silence / 1000) };
      const wait = (rest.failed?.retryAt ?? 0) - Date.now();
      const retry = wait > 0 ? { step: 'dshRetries', seconds: Math.ceil(wait / 1000) } : undefined;
      const progress = turn?.progress ?? (silence > LONG_SILENCE_MS ? silent : retry);
      return [sessionId, { ...rest, progress, isAnswering: Boolean(turn) }];
    });
    return Object.fromEntries(shown);
  }
}
