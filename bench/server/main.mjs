// The loopback model server. It prints its origin, and lives until its standard input closes.
import { chatCompletions } from './chat-completions.mjs';
import { createHttpServer, json } from './http.mjs';
import { warmUp } from './warm-up.mjs';

const FORMATS = [chatCompletions];
const ROUTE = /^\/(whole|streamed)\/(\d+)\/v1(\/.*)$/;

const refusal = (message) => [json(JSON.stringify({ error: { message } }), '400 Bad Request')];

const server = createHttpServer((request, send) => {
  const [, mode, latencyMs, path] = ROUTE.exec(request.path) ?? [];
  const format = path && FORMATS.find(({ serves }) => serves(path));
  if (!format) return send(refusal('No wire format serves this path.'));
  // A stream costs many times a whole answer, so a contestant in the wrong mode voids the table.
  if (format.isStreamed(request) !== (mode === 'streamed')) {
    return send(refusal(`This scenario measures ${mode} answers.`));
  }
  const reply = format[mode](request);
  if (latencyMs === '0') send(reply);
  else setTimeout(send, Number(latencyMs), reply);
});

// With Node's default backlog of 511, a burst loses connections and waits a second to retry them.
server.listen({ host: '127.0.0.1', port: 0, backlog: 8192 }, async () => {
  await warmUp(server.address());
  console.log(`http://127.0.0.1:${server.address().port}`);
});
process.stdin.on('end', () => process.exit(0)).resume();
