// Requests of the size and texture of DSH's.

/** @param {number} bytes */
export function sourceCode(bytes) {
  return ''.padEnd(
    bytes,
    '    if (entry.kind === "file") console.log(`${entry.name} → ${size}`);\n',
  );
}

export const SYSTEM_PROMPT = ''.padEnd(5700, 'You are a careful coding agent. ');

/**
 * DSH's web profile has 31, of about 800 bytes each.
 * @param {number} count
 */
export function tools(count = 31) {
  const field = { type: 'string', description: ''.padEnd(90, 'What to work on. ') };
  return Array.from({ length: count }, (_, index) => ({
    name: index === 0 ? 'bash' : `tool_${index}`,
    description: ''.padEnd(200, 'Does one thing. '),
    parameters: {
      type: 'object',
      properties: { command: field, path: field, pattern: field, reason: field },
      required: ['command'],
    },
  }));
}

/**
 * @param {string} role
 * @param {object} source
 * @param {object[]} content
 * @returns {Record<string, unknown>}
 */
export function message(role, source, content) {
  return frozen({ role, source, content, id: crypto.randomUUID() });
}

/**
 * Through and through, as DSH's messages are.
 * @template T
 * @param {T} value
 */
function frozen(value) {
  if (typeof value === 'object') Object.values(value ?? {}).forEach(frozen);
  return Object.freeze(value);
}

/** @param {string} words */
export const text = (words) => ({ type: 'text', text: words });

/**
 * @param {string} callId
 * @param {object[]} content
 */
export function toolResult(callId, content) {
  return frozen({
    ...message('tool', { kind: 'tool', callId }, content),
    toolCallId: callId,
    isError: false,
  });
}

/**
 * Tool rounds with results of 2 KB, which come to `bytes` of JSON.
 * @param {number} bytes
 */
export function pastRounds(bytes) {
  const round = () => {
    const id = crypto.randomUUID();
    const call = {
      type: 'tool-call',
      id,
      name: 'bash',
      arguments: '{"command":"cat src/main.js"}',
    };
    const source = { kind: 'model', replayState: { response: { version: 1, session: 'gone' } } };
    return [
      message('assistant', source, [text('Let me look.'), call]),
      toolResult(id, [text(sourceCode(2000))]),
    ];
  };
  return Array.from(
    { length: Math.ceil(bytes / Buffer.byteLength(JSON.stringify(round()))) },
    round,
  ).flat();
}
