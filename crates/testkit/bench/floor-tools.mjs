// The least MCP server that lets the floor take a tool call.

import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/**
 * Returns its address.
 * @param {{name: string, description: string, parameters: object}[]} tools
 * @param {(respond: (content: object[]) => void) => void} onCall
 */
export async function serveTools(tools, onCall) {
  const server = createServer(async (request, response) => {
    if (request.method !== 'POST')
      return response.writeHead(request.url === '/mcp' ? 405 : 404).end();
    const { id, method, params } = /** @type {any} */ (await json(request));
    /** @param {object} outcome */
    const reply = (outcome) =>
      response
        .setHeader('content-type', 'application/json')
        .end(JSON.stringify({ jsonrpc: '2.0', id, ...outcome }));
    if (id === undefined) return response.writeHead(202).end();
    switch (method) {
      case 'initialize':
        return reply({
          result: {
            protocolVersion: params.protocolVersion,
            capabilities: { tools: {} },
            serverInfo: { name: 'floor', version: '1' },
          },
        });
      case 'tools/list':
        return reply({
          result: {
            tools: tools.map(({ name, description, parameters }) => ({
              name: `dsh_${name}`,
              description,
              inputSchema: parameters,
            })),
          },
        });
      case 'tools/call':
        return onCall((content) => reply({ result: { content } }));
      default:
        return reply({ error: { code: -32601, message: 'Method not found' } });
    }
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `http://127.0.0.1:${/** @type {import('node:net').AddressInfo} */ (server.address()).port}/mcp`;
}
