import { Agent, db, mcp, type DbAdapter, type SessionMessage } from 'praisonai';

const kept: SessionMessage[] = await db('memory:').getMessages('ada', 50);
const own: DbAdapter = { getMessages: () => kept, saveMessages() {}, async deleteMessages() {} };

await using server = await mcp({ command: 'node', env: { TOKEN: process.env.TOKEN } });
await new Agent({ db: own, sessionId: 'ada', tools: server.tools }).clearHistory();

// @ts-expect-error: a URL goes through db().
new Agent({ db: 'memory:' });
// @ts-expect-error: the variable may be unset.
db(process.env.DATABASE_URL);

const teller = new Agent({ maxSessions: 10, maxHistoryTokens: 4000, summarizeHistory: true });
for await (const piece of teller.stream('Hi', { sessionId: 'ann', context: { id: 1 } })) piece.trim();
for await (const event of teller.stream('Hi', { events: true })) {
  if (event.type === 'usage') event.usage.totalTokens.toFixed();
  // @ts-expect-error: only some events have text.
  else event.text.trim();
}
await teller.loadHistory({ sessionId: 'ann' });
// @ts-expect-error: the id goes in an object.
teller.getHistory('ann');
