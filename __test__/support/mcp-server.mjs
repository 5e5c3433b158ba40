// A stdio MCP server with the habits that the reference server lacks. It lists one tool to a page.

import { createInterface } from 'node:readline';

const text = (text) => ({ content: [{ type: 'text', text }] });
const cancelled = [];

const tools = {
  'about.me': () =>
    text(JSON.stringify({ pid: process.pid, cwd: process.cwd(), args: process.argv.slice(2) })),
  fail: () => ({ ...text('The disk is full.'), isError: true }),
  wait: () => undefined,
  cancelled: () => text(String(cancelled.length)),
  crash: () => process.exit(1),
  summary: () => ({ ...text('Found 1.'), structuredContent: { rows: [7] } }),
  sound: () => ({ content: [{ type: 'audio', mimeType: 'audio/wav', data: 'AAAA' }] }),
};
const names = Object.keys(tools);

const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'test', version: '1' },
  }),
  'tools/list': ({ cursor = names[0] } = {}) => ({
    tools: [{ name: cursor, inputSchema: { type: 'object' } }],
    nextCursor: names[names.indexOf(cursor) + 1],
  }),
  'tools/call': ({ name }) => tools[name](),
  'notifications/cancelled': ({ requestId }) => void cancelled.push(requestId),
};

// Like many real servers, it does not end when its input does.
if (process.argv.includes('--linger')) setTimeout(() => {}, 60_000);

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  const result = methods[method]?.(params);
  if (result) console.log(JSON.stringify({ jsonrpc: '2.0', id, result }));
}
