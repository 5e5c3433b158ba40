// Serves over HTTP/2 the whole replies that were written for HTTP/1.1.
import { createSecureServer } from 'node:http2';

/** As `createHttpServer`, with `tls` as `{ key, cert }`. Only a GET may come over HTTP/1.1. */
export function createHttp2Server(handle, tls) {
  const options = { ...tls, allowHTTP1: true, settings: { maxConcurrentStreams: 100 } };
  return createSecureServer(options, (request, response) => {
    if (request.httpVersionMajor < 2 && request.method !== 'GET') return response.writeHead(505).end();
    const send = (parts) => {
      const text = parts.map((part) => part.toString('latin1')).join('');
      const gap = text.indexOf('\r\n\r\n');
      const [status, ...lines] = text.slice(0, gap).split('\r\n');
      const headers = lines.map((line) => line.split(': ')).filter(([name]) => name !== 'Keep-Alive');
      response.writeHead(Number(status.split(' ')[1]), Object.fromEntries(headers));
      response.end(text.slice(gap + 4), 'latin1');
    };
    let body = '';
    request.setEncoding('latin1');
    request.on('data', (data) => (body += data)).on('end', () => handle({ path: request.url, body }, send));
  });
}
