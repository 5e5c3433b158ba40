// The loopback model server. It prints its origin, and lives until its standard input closes.
import { anthropic } from './anthropic.mjs';
import { chatCompletions } from './chat-completions.mjs';
import { gemini } from './gemini.mjs';
import { createHttpServer, refusal } from './http.mjs';
import { createHttp2Server } from './http2.mjs';
import { limited } from './limits.mjs';
import { prepareReplies } from './replies.mjs';
import { responses } from './responses.mjs';
import { shaped } from './shapes.mjs';
import { warmUp } from './warm-up.mjs';

const FORMATS = [chatCompletions, responses, anthropic, gemini].map((format) => ({
  ...format,
  replies: prepareReplies(format),
}));
const ROUTE = /^\/(whole|streamed|tools)\/(\d+)(\/.*)$/;

function answer(request, send) {
  const [, mode, latencyMs, path] = ROUTE.exec(request.path) ?? [];
  const format = path && FORMATS.find(({ serves }) => serves(path));
  if (!format) return send(refusal('No wire format serves this path.'));
  // A stream costs many times a whole answer, so a contestant in the wrong mode voids the table.
  if (format.isStreamed(request) !== (mode === 'streamed')) {
    return send(refusal(`This scenario measures ${mode === 'streamed' ? mode : 'whole'} answers.`));
  }
  const reply = format.replies[mode](request.body);
  if (latencyMs === '0') send(reply);
  else setTimeout(send, Number(latencyMs), reply);
}

// Given a key and its certificate, it speaks HTTP/2.
const { TLS_KEY: key, TLS_CERT: cert } = process.env;
const handle = limited(shaped(answer));
const server = key ? createHttp2Server(handle, { key, cert }) : createHttpServer(handle);

// With Node's default backlog of 511, a burst loses connections and waits a second to retry them.
server.listen({ host: '127.0.0.1', port: 0, backlog: 8192 }, async () => {
  if (!key) await warmUp(server.address());
  console.log(`${key ? 'https' : 'http'}://127.0.0.1:${server.address().port}`);
});
process.stdin.on('end', () => process.exit(0)).resume();
