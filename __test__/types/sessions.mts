import { Agent, db, mcp, type DbAdapter, type SessionMessage } from 'praisonai';

const kept: SessionMessage[] = await db('memory:').getMessages('ada', 50);
const own: DbAdapter = { getMessages: () => kept, saveMessages() {}, async deleteMessages() {} };

await using server = await mcp({ command: 'node', env: { TOKEN: process.env.TOKEN } });
await new Agent({ db: own, sessionId: 'ada', tools: server.tools }).clearHistory();

// @ts-expect-error: a URL goes through db().
new Agent({ db: 'memory:' });
// @ts-expect-error: the variable may be unset.
db(process.env.DATABASE_URL);
