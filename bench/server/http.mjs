// Just enough HTTP/1.1. On two cores, node:http would take CPU that the contestant needs.
import { createServer } from 'node:net';

const head = (status, type, framing) =>
  `HTTP/1.1 ${status}\r\nContent-Type: ${type}\r\n${framing}\r\nKeep-Alive: timeout=120\r\n\r\n`;

/** Spells UTF-8 with one character for each byte, which is how `send` writes strings. */
export const asBytes = (text) => Buffer.from(text).toString('latin1');

/** `body` must be ASCII or come from `asBytes`: its length is taken for its size. */
export const json = (body, status = '200 OK') =>
  head(status, 'application/json', `Content-Length: ${body.length}`) + body;

export const refusal = (message) => [json(JSON.stringify({ error: { message } }), '400 Bad Request')];

export const STREAM_HEAD = head('200 OK', 'text/event-stream', 'Transfer-Encoding: chunked');
export const STREAM_END = '0\r\n\r\n';
export const chunk = (data) => `${data.length.toString(16)}\r\n${data}\r\n`;
export const namedEvent = (type, fields) =>
  `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;

/** Calls `handle({ path, body }, send)` for each request. `send` takes strings and buffers. */
export function createHttpServer(handle) {
  return createServer({ noDelay: true }, (socket) => {
    const send = (parts) => {
      socket.cork();
      for (const part of parts) socket.write(part, 'latin1');
      socket.uncork();
    };
    let pending = '';
    let awaited = 0;
    socket.on('data', (data) => {
      // Latin-1 keeps one character per byte, so Content-Length is an offset in the string.
      pending += data.toString('latin1');
      // A search copies the string, so a large body is left alone until it is all there.
      for (let gap; pending.length >= awaited && (gap = pending.indexOf('\r\n\r\n')) !== -1;) {
        const headers = pending.slice(0, gap);
        awaited = gap + 4 + Number(/^content-length: *(\d+)/im.exec(headers)?.[1] ?? 0);
        if (pending.length < awaited) return;
        handle({ path: headers.split(' ', 2)[1], body: pending.slice(gap + 4, awaited) }, send);
        pending = pending.slice(awaited);
        awaited = 0;
      }
    });
    // A trial exits with its connections open.
    socket.on('error', () => socket.destroy());
  });
}
