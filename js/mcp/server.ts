import type { Client, Tool as Listed } from '@modelcontextprotocol/client';
import { version } from '../../package.json';
import { PraisonError } from '../errors';
import { describeWithout } from '../secrets';
import { tool, type Tool } from '../tools/tool';
import { resultText } from './content';
import { httpLink } from './http';
import { loadClient, type Link } from './link';
import { isHttp, mcpOptions, type McpOptions } from './options';
import { stdioLink } from './stdio';

const CONNECT_TIMEOUT_MS = 60_000;
const CALL_TIMEOUT_MS = 600_000;
const MOST_PAGES = 1000;
/** Hiding a shorter value, such as `DEBUG=1`, would only garble the message. */
const SHORTEST_SECRET = 6;

/** A connection to an MCP server. While idle, it does not keep the process alive. */
export interface McpServer {
  /** The tools that the server listed on connecting, for an agent's or a task's `tools`. */
  readonly tools: Tool[];
  /** Ends the connection, and a child process with it. Calls under way fail. */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/** Connects to an MCP server, given its options, URL or command line. It needs `@modelcontextprotocol/client`. */
export async function mcp(server: string | URL | McpOptions): Promise<McpServer> {
  const options = mcpOptions(server);
  const connection = new Connection(
    isHttp(options) ? httpLink(options) : stdioLink(options),
    options.timeout,
  );
  const tools = (await connection.open()).map((listed) =>
    tool({
      name: (options.prefix ?? '') + listed.name,
      description: listed.description ?? listed.title,
      parameters: listed.inputSchema,
      execute: (args: Record<string, unknown>, context) =>
        connection.call(listed.name, args, context?.signal),
    }),
  );
  const close = (): Promise<void> => connection.close();
  return { tools, close, [Symbol.asyncDispose]: close };
}

class Connection {
  readonly #link: Link;
  readonly #client: Client;
  readonly #timeout: number | undefined;
  #closing: Promise<void> | undefined;

  constructor(link: Link, timeout: number | undefined) {
    const { Client } = loadClient();
    this.#link = link;
    this.#client = new Client(
      { name: 'praisonai', version },
      { listMaxPages: MOST_PAGES, ...link.clientOptions },
    );
    this.#timeout = timeout;
  }

  async open(): Promise<Listed[]> {
    const timeout = this.#timeout ?? CONNECT_TIMEOUT_MS;
    try {
      await this.#client.connect(this.#link.transport, { timeout });
      // Given no cursor, the client reads every page.
      return (await this.#client.listTools(undefined, { timeout })).tools;
    } catch (error) {
      await this.close();
      throw this.#failure(error, this.#link.log?.());
    }
  }

  async call(name: string, args: Record<string, unknown>, signal: AbortSignal | undefined): Promise<string> {
    if (this.#closing) throw this.#failure('The connection is closed.');
    const timeout = this.#timeout ?? CALL_TIMEOUT_MS;
    // A server reports progress only if someone listens.
    const options = { signal, timeout, resetTimeoutOnProgress: true, onprogress() {} };
    const result = await this.#client.callTool({ name, arguments: args }, options).catch((error: unknown) => {
      throw signal?.aborted ? signal.reason : this.#failure(error);
    });
    if (result.isError)
      throw new PraisonError('MCP_FAILED', resultText(result) || 'The tool gave no reason.');
    return resultText(result);
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#disconnect());
  }

  async #disconnect(): Promise<void> {
    // Neither the child nor the client's timers would keep the process alive until this ends.
    const alive = setInterval(() => {}, CALL_TIMEOUT_MS);
    try {
      // A server that is gone needs no goodbye.
      await this.#link.leave?.().catch(() => {});
      await this.#client.close();
    } finally {
      clearInterval(alive);
    }
  }

  #failure(error: unknown, log?: string): PraisonError {
    const secrets = this.#link.secrets.filter(({ length }) => length >= SHORTEST_SECRET);
    const { status } = error as { status?: number };
    const reason = describeWithout(secrets, error).slice(0, 1000) + (status ? ` (HTTP ${status})` : '');
    const printed = log ? `\nIt printed: ${describeWithout(secrets, log)}` : '';
    return new PraisonError('MCP_FAILED', `MCP server "${this.#link.label}": ${reason}${printed}`, {
      status,
    });
  }
}
