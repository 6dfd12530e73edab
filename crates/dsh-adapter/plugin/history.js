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
 * The newest whole system prompt, as `request.rs` reads it. One with `sections` amends the first.
 * @param {Message[]} messages
 */
export function resumptionOf(messages) {
  const answer = messages.findLast(({ source }) => source?.replayState);
  const prompts = messages.filter(({ role, content }) => role === 'system' && content.length > 0);
  const prompt = prompts.findLast(({ source }) => !source?.sections) ?? prompts.at(0);
  const system = prompt?.content
    .map(({ text }) => text)
    .join(prompt.source?.sections ? '\n\n' : '\n');
  return { replayState: answer?.source.replayState, system };
}
