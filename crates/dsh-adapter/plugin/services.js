// DSH's services. Any but `llm` may be absent, renamed or throw, which costs only its own feature.

export class Services {
  #ctx;
  /** @type {Set<string>} Those that threw when they were last used. */
  #failing = new Set();

  /** @param {any} ctx */
  constructor(ctx) {
    this.#ctx = ctx;
  }

  /**
   * For a caller that has its own answer to a throw.
   * @param {string} name
   * @returns {any}
   */
  get(name) {
    try {
      return this.#ctx.get(name);
    } catch {
      return undefined;
    }
  }

  /**
   * Gives undefined if the service is absent, or if `use` throws or rejects.
   * @template T
   * @param {string} name
   * @param {(service: any) => T} use
   * @returns {T | undefined}
   */
  use(name, use) {
    const service = this.get(name);
    return service ? this.#guard(name, () => use(service)) : undefined;
  }

  /**
   * Calls `use` whenever the service appears. What it registers in `scope` goes with the service.
   * @param {string} name
   * @param {(service: any, scope: any) => unknown} use
   */
  whenPresent(name, use) {
    this.#guard(name, () =>
      this.#ctx.inject([name], (/** @type {any} */ scope) => {
        this.#guard(name, () => use(scope[name], scope));
      }),
    );
  }

  /** @param {string[]} expected */
  missing(expected) {
    return expected.filter((name) => !this.get(name) || this.#failing.has(name));
  }

  /**
   * @param {string} name
   * @param {() => any} work
   */
  #guard(name, work) {
    const fail = () => void this.#failing.add(name);
    try {
      const result = work();
      return result instanceof Promise ? result.catch(fail) : result;
    } catch {
      return fail();
    }
  }
}
