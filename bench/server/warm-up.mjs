import { once } from 'node:events';
import { connect } from 'node:net';
import { promptFor } from './script.mjs';

const CONNECTIONS = 1200;
const REQUESTS_EACH = 5;

/** Warms the server's code and grows its descriptor table, or the first contestant would pay. */
export async function warmUp({ address, port }) {
  const body = promptFor(0);
  const request = `POST /whole/1/v1/chat/completions HTTP/1.1\r\nContent-Length: ${body.length}\r\n\r\n${body}`;
  const sockets = Array.from({ length: CONNECTIONS }, () => connect(port, address));
  for (let round = 0; round < REQUESTS_EACH; round++) {
    for (const socket of sockets) socket.write(request);
    await Promise.all(sockets.map((socket) => once(socket, 'data')));
  }
  for (const socket of sockets) socket.destroy();
}
