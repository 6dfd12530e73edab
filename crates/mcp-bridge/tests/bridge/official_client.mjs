// Drives an endpoint with the official MCP client, and prints what it saw as one JSON object.
import { createRequire } from 'node:module';
import process from 'node:process';
import { URL } from 'node:url';

const { MCP_SDK_HOME, MCP_URL, MCP_AUTHORIZATION } = process.env;
const load = createRequire(`${MCP_SDK_HOME}/`);
const { Client } = load('@modelcontextprotocol/sdk/client/index.js');
const { StreamableHTTPClientTransport } = load(
  '@modelcontextprotocol/sdk/client/streamableHttp.js',
);
const { ToolListChangedNotificationSchema } = load('@modelcontextprotocol/sdk/types.js');

const client = new Client({ name: 'official-client', version: '1.0.0' });
const transport = new StreamableHTTPClientTransport(new URL(MCP_URL), {
  requestInit: { headers: { Authorization: MCP_AUTHORIZATION } },
});
const errors = [];
client.onerror = (error) => errors.push(String(error));
const changed = new Promise((resolve) => {
  client.setNotificationHandler(ToolListChangedNotificationSchema, resolve);
});
const toolNames = async () => (await client.listTools()).tools.map((tool) => tool.name);

await client.connect(transport);
const before = await toolNames();
const pending = client.callTool({ name: 'first', arguments: { text: '你好 🦀' } });
await changed;
const after = await toolNames();
const result = await pending;

// The test says on stdin when the second call is parked.
const stop = new globalThis.AbortController();
process.stdin.once('data', () => stop.abort(new Error('stopped')));
const cancelled = await client
  .callTool({ name: 'second' }, undefined, { signal: stop.signal })
  .catch((error) => error.message.includes('stopped'));

// It closes stdin once it has seen the cancellation.
if (!process.stdin.readableEnded)
  await new Promise((resolve) => process.stdin.once('end', resolve));
await client.ping();
const server = client.getServerVersion();
process.stdout.write(JSON.stringify({ server, before, after, result, cancelled, errors }));
await transport.terminateSession();
await client.close();
