// What of a conversation's history it takes to resume its session before a request comes.

/** @typedef {{role: string, source?: any, content: {text?: string}[]}} Message */

/**
 * @param {{get: (name: string) => any}} services
 * @param {string} sessionId
 * @returns {Promise<Message[]>}
 */
export async function historyOf(services, sessionId) {
  const loaded = services.get('sessions').get(sessionId);
  if (loaded) return loaded.deriveMessages();
  // After a restart, DSH shows a conversation without loading it.
  const stored = await services
    .get('sessionQuery')
    .observeSession(sessionId, { projectionMode: 'none' });
  try {
    const events = [...stored.events].filter(({ data }) => data?.message);
    // DSH replaces the first system prompt with a text, and the later ones with nothing.
    const opening = events.findLast(
      ({ surfaceOp, data: { message } }) =>
        surfaceOp?.op === 'replace' && message.role === 'system' && message.content.length > 0,
    );
    return (opening ? [opening, ...events] : events).map(({ data }) => data.message);
  } finally {
    stored[Symbol.dispose]();
  }
}

/**
 * A session keeps the system prompt that it was opened with. Later ones are messages to it.
 * @param {Message[]} messages
 */
export function resumptionOf(messages) {
  const answer = messages.findLast(({ source }) => source?.replayState);
  const prompt = messages.find(({ role }) => role === 'system');
  const system = prompt?.content.map(({ text }) => text ?? '').join('\n');
  return { replayState: answer?.source.replayState, system };
}
