// DSH's own places for what the agent sends: the title, the to-do panel and the plan review.

/** @typedef {{en: string, zh: string}} Text */
/** @typedef {{plan: string, question: Text, approve: Text, message: Text}} Review */
/** @typedef {(agent: any, text: string, attachments?: object[]) => void} SendAsPerson */

export class Panels {
  #services;
  #board;
  #send;
  /** @type {Map<string, string>} DSH takes a title of ours for the person's, so we keep it apart. */
  #titles = new Map();
  /** @type {Map<string, {agent: any, callId: string, review: Review, shown?: AbortController}>} */
  #reviews = new Map();

  /**
   * @param {import('./services.js').Services} services
   * @param {import('./adapter.js').Core} parts
   * @param {SendAsPerson} send
   */
  constructor(services, { link, board }, send) {
    this.#services = services;
    this.#board = board;
    this.#send = send;
    link.on('title', ({ sessionId, title }) => this.offerTitle(sessionId, title));
  }

  /**
   * A name that the person has given stays.
   * @param {string} sessionId
   * @param {string} title
   */
  offerTitle(sessionId, title) {
    const session = this.#services.use('sessions', (it) => it.get(sessionId));
    if (!session) return;
    this.#services.use('sessionTitle', (titles) => {
      const now = titles.get(session);
      const isNamed = now?.source.kind === 'user' && now.title !== this.#titles.get(sessionId);
      if (!isNamed && now?.title !== title)
        this.#titles.set(sessionId, titles.rename(session, title).title);
    });
  }

  /**
   * @param {import('./actions.js').Execution} execution
   * @param {{todos?: object[], review?: Review}} result Its card's.
   */
  noteCard({ agent, callId }, { todos, review }) {
    if (todos) this.#services.use('sessions', () => agent.session.append('todo/write', { todos }));
    if (review) this.#reviews.set(agent.id, { agent, callId, review });
  }

  /**
   * A plan is put to the person between turns, until they answer it or write something else.
   * @param {string} sessionId
   * @param {{type?: string, data?: any}} event
   */
  noteEvent(sessionId, { type, data }) {
    const open = this.#reviews.get(sessionId);
    if (!open) return;
    if (type === 'turn/start') open.shown?.abort();
    if (type === 'turn/end' && data?.reason?.kind === 'completed') void this.#review(sessionId);
    else if (type === 'turn/end' || (type === 'user/message' && data?.source?.kind === 'user'))
      this.#reviews.delete(sessionId);
  }

  /** @param {string} sessionId */
  forget(sessionId) {
    this.#reviews.get(sessionId)?.shown?.abort();
    this.#reviews.delete(sessionId);
    this.#titles.delete(sessionId);
  }

  /** @param {string} sessionId */
  async #review(sessionId) {
    const open = this.#reviews.get(sessionId);
    if (!open) return;
    const { agent, callId, review } = open;
    const { signal } = (open.shown = new AbortController());
    const approve = this.#board.inUsersLanguage(review.approve);
    const question = {
      id: 'plan-review',
      question: this.#board.inUsersLanguage(review.question),
      detail: review.plan,
      options: [{ label: approve }],
      intent: { kind: 'plan-review', approve, callId },
    };
    try {
      await agent.whenIdle();
      const asked = { agent, signal, questions: [question] };
      const [answer] = (await this.#services.get('userQuestions').ask(asked)).answers;
      // A host without the review draws a question, in which the person can also type.
      const approval = this.#board.inUsersLanguage(review.message);
      const words = answer.custom || (answer.selected.includes(approve) && approval);
      if (words) this.#send(agent, words);
    } catch {
      // "Request changes" hands the composer back.
    }
    if (!signal.aborted) this.#reviews.delete(sessionId);
  }
}
