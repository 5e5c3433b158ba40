import http from 'node:http';
import net from 'node:net';
import { listen } from './server.mjs';

/**
 * A loopback proxy that passes requests and tunnels to the loopback `port` whatever they ask for, or refuses
 * them all when given none. `seen` lists them as `METHOD target`, and `credentials` their proxy credentials.
 */
export async function proxyServer(t, port) {
  const [seen, credentials] = [[], []];
  const record = ({ method, url, headers }) => {
    seen.push(`${method} ${url}`);
    credentials.push(headers['proxy-authorization']);
  };
  const proxy = http.createServer((request, response) => {
    record(request);
    if (!port) return void response.writeHead(502).end();
    const { method, headers, url } = request;
    const onward = http.request({
      host: '127.0.0.1',
      port,
      method,
      headers,
      path: new URL(url).pathname,
      agent: false,
    });
    onward.on('response', (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)));
    request.pipe(onward.on('error', () => response.destroy()));
  });
  proxy.on('connect', (request, socket) => {
    record(request);
    socket.on('error', () => socket.destroy());
    if (!port) return void socket.end('HTTP/1.1 502 Bad Gateway\r\n\r\n');
    const onward = net.connect(port, '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
    socket.on('close', () => onward.destroy());
    socket.pipe(onward.on('error', () => socket.destroy())).pipe(socket);
  });
  return { url: `http://127.0.0.1:${await listen(t, proxy)}`, seen, credentials };
}
