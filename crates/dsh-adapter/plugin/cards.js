// What the web UI would fold away or leave out, shown as one of its question cards.

/**
 * @typedef {object} Card
 * @property {string} title
 * @property {string} markdown
 * @property {(typed: string) => Promise<string>} onTyped Every card has a text box. Returns the reply.
 * @property {AbortSignal} [done] Takes the card away.
 */

/**
 * Resolves when the card has gone, and at once in a host that has no cards.
 * @param {import('./services.js').Services} services
 * @param {string | undefined} sessionId
 * @param {Card} card
 */
export async function showCard(services, sessionId, { title, markdown, onTyped, done }) {
  const question = {
    id: 'antigravity',
    question: title,
    detail: markdown,
    options: [{ label: 'Hide' }],
  };
  try {
    for (let questions = [question]; ;) {
      const { answers } = await services
        .get('userQuestions')
        .ask({ questions, agent: services.get('agents').get(sessionId), signal: done });
      if (!answers[0].custom) return;
      questions = [
        { ...question, detail: `${preformatted(await onTyped(answers[0].custom))}\n\n${markdown}` },
      ];
    }
  } catch {
    // It was dismissed or taken away, or there is nobody to ask.
  }
}

/** @param {string} text */
export function preformatted(text) {
  return text.replace(/^/gm, '    ');
}
