// The agent's running work in DSH's list of jobs. Nothing is carried out here.

/** @typedef {{status: string, detail?: string}} Outcome */
/** @typedef {{id?: string, owner: string, append: (text: string) => void, end: (outcome: Outcome) => void}} Job */

export class Jobs {
  #services;
  #link;
  /** @type {Map<number, Job>} */
  #running = new Map();

  /**
   * @param {import('./services.js').Services} services
   * @param {import('./link.js').Link} link
   */
  constructor(services, link) {
    this.#services = services;
    this.#link = link;
    link.on('job', ({ sessionId, job, event }) => {
      if (event.kind === 'started') this.#start(job, sessionId, event.label);
      if (event.kind === 'output') this.#running.get(job)?.append(event.text);
      if (event.kind === 'ended') void this.#end(job, event);
    });
    // Commands end with the sidecar.
    link.on('ended', () => {
      for (const job of this.#running.keys())
        void this.#end(job, { status: 'killed', staysListed: true });
    });
  }

  /**
   * If DSH refuses the job, as it does past ten, the command runs unlisted.
   * @param {number} number
   * @param {string} owner
   * @param {string} label
   */
  #start(number, owner, label) {
    const run = (/** @type {{id: string, append: (text: string) => void}} */ { id, append }) => ({
      done: new Promise((end) => this.#running.set(number, { id, owner, append, end })),
      cancel: () => this.#link.notify('stopJob', { job: number }),
    });
    this.#services.use('jobs', (jobs) => jobs.start({ kind: 'bash', label, owner, run }));
  }

  /**
   * @param {number} number
   * @param {Outcome & {staysListed: boolean}} ending
   */
  async #end(number, { status, detail, staysListed }) {
    const job = this.#running.get(number);
    this.#running.delete(number);
    job?.end({ status, ...(detail && { detail }) });
    if (!job || staysListed) return;
    await this.#services.use('jobs', async (jobs) => {
      await jobs.wait(job.id, 1000, job.owner);
      jobs.remove(job.id, job.owner);
    });
  }
}
