// An agent with a child that shares its pipes and ignores SIGTERM. A prompt makes it crash.
// Usage: family.mjs <port> <temper>
//   polite    exits at the end of stdin
//   daemon    the same, and its child leaves the process group
//   deaf      exits only on SIGTERM
//   stubborn  reads nothing and ignores SIGTERM
import { spawn } from 'node:child_process';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';

const [script, port, temper] = process.argv.slice(1);

process.on('SIGTERM', () => temper === 'deaf' && process.exit(15));
// The test sees this connection end when we die. If it hangs up first, nothing is left behind.
connect(Number(port), '127.0.0.1')
  .on('close', () => process.exit(9))
  .resume();

if (temper !== 'child') {
  // On Windows, Node itself kills any child that isn't detached.
  const detached = temper === 'daemon' || process.platform === 'win32';
  spawn(process.execPath, [script, port, 'child'], { stdio: 'inherit', detached });
}
if (temper === 'polite' || temper === 'daemon') {
  createInterface({ input: process.stdin })
    .on('line', (line) => answer(JSON.parse(line)))
    .on('close', () => process.exit(0));
}

function send(message, done) {
  process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`, done);
}

function answer({ id, method }) {
  if (method === 'session/new') {
    send({ id, result: { sessionId: 's' } });
  } else if (method === 'session/prompt') {
    for (let index = 0; index < 2000; index++) {
      const content = { type: 'text', text: String(index) };
      const params = { sessionId: 's', update: { sessionUpdate: 'agent_message_chunk', content } };
      send({ method: 'session/update', params }, () => index === 1999 && process.exit(3));
    }
  }
}
