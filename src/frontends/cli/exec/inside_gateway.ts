import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { maskError } from "../../../core/authority/leaks/leaks.ts";
import type { Caller } from "../../../core/authority/request.ts";
import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import type { OpenHost } from "../../../host/open_host.ts";
import type { Identity } from "../../../host/rights.ts";
import type { RunService } from "../../../host/run_service.ts";
import type { Scheduler } from "../../../host/scheduler/scheduler.ts";
import { absolutePath } from "../../../platform/files/absolute_path.ts";
import { realPath } from "../../../platform/files/paths.ts";
import {
  FOLDER_PREFIX,
  type Hello,
  type Link,
  SOCKET_NAME,
  type Welcome,
} from "../../../platform/sandbox/supervisor/gateway/link.ts";
import { TemporaryFolder } from "../../../platform/sandbox/temporary_folder.ts";
import { Gateway } from "../../mcp/serve/gateway.ts";
import type { Operator } from "../../mcp/serve/operator.ts";
import { Session } from "../../mcp/serve/session.ts";
import { serveStreams, type Streams } from "../../mcp/serve/stdio.ts";
import { type Command, type FlagValues, usageError } from "../command.ts";
import { GATEWAY_FLAGS, gatewayOptions } from "../commands/mcp_flags.ts";
import { parseCommandLine } from "../parse_command_line.ts";
import { HOST_FLAGS } from "../running/flags.ts";

/** A Unix socket's whole path has room for about a hundred bytes. */
const MAX_TEMPORARY_PATH = 60;
const MAX_CONNECTIONS = 256;
const MAX_HELLO_BYTES = 64 * 1024;
const NEWLINE = 10;

/**
 * The client's identity. It may not decide, so it is never prompted for an approval. It has no name, like a client
 * outside the sandbox, so its servers get the same home folders.
 */
const INSIDE: Identity = { may: ["start"] };

/** The flags that an adopted entry passes. Its journal and secrets are ignored in favour of those of `touba exec`. */
const { manifest, secrets, state } = HOST_FLAGS;
const ENTRY_FLAGS = { ...GATEWAY_FLAGS, manifest, secrets, state };
const ENTRY: Command = { operands: [], flags: ENTRY_FLAGS, example: "", run(): void {} };

/** Serves each `touba mcp serve` that a client starts inside its sandbox. All of them are one conversation. */
export class InsideGateway {
  readonly link: Link;
  readonly #folder = new TemporaryFolder(FOLDER_PREFIX, tmpdir().length > MAX_TEMPORARY_PATH ? "/tmp" : undefined);
  readonly #server = createServer({ allowHalfOpen: true });
  /** Keyed by what they offer, so that a client which reconnects still hears from the servers that it started. */
  readonly #gateways = new Map<string, Gateway>();
  readonly #sockets = new Set<Socket>();
  readonly #closing = new AbortController();

  constructor(
    private readonly service: RunService,
    private readonly runs: Scheduler,
    private readonly conversation: Caller["conversation"],
    private readonly operator: Operator,
  ) {
    this.link = { folder: realPath(this.#folder.path), token: crypto.randomUUID() };
    this.#server.maxConnections = MAX_CONNECTIONS;
    this.#server.on("error", () => {}).on("connection", (socket) => {
      this.#sockets.add(socket.on("error", () => {}).on("close", () => this.#sockets.delete(socket)));
      this.#serve(socket).then(() => socket.end(), () => socket.destroy());
    });
  }

  async listen(): Promise<void> {
    await once(this.#server.listen({ path: join(this.link.folder, SOCKET_NAME) }), "listening");
  }

  /** Calls `Gateway.prepareFor` on each gateway. */
  prepareFor(host: OpenHost): () => void {
    const changes = [...this.#gateways.values()].map((gateway) => gateway.prepareFor(host));
    return () => changes.forEach((change) => change());
  }

  async close(): Promise<void> {
    this.#server.close();
    this.#closing.abort();
    for (const socket of this.#sockets) socket.destroy();
    await Promise.all([...this.#gateways.values()].map((gateway) => gateway.close()));
    this.#folder.close();
  }

  async #serve(socket: Socket): Promise<void> {
    const hello: Hello = JSON.parse(await firstLine(socket));
    // The token is needed because an MCP server may be able to reach the socket too.
    if (hello.token !== this.link.token) return;
    const answer = (welcome: Welcome): unknown => socket.write(`${JSON.stringify(welcome)}\n`);
    let gateway: Gateway;
    try {
      gateway = await this.#gatewayFor(hello);
    } catch (thrown) {
      const { diagnostics } = maskError(this.service.host.secrets.current().guard, asToubaError(thrown));
      this.operator.report(diagnostics);
      return void answer({ refusal: `error[${diagnostics[0]!.code}]: ${diagnostics[0]!.message}` });
    }
    answer({});
    const session = new Session(gateway, INSIDE, crypto.randomUUID(), this.conversation);
    const openInput: Streams["openInput"] = (take) => socket.on("data", (chunk: Uint8Array) => take(chunk)).resume();
    await serveStreams(gateway, session, { openInput, output: socket }, this.#closing.signal);
  }

  async #gatewayFor({ args, cwd }: Hello): Promise<Gateway> {
    const [, given] = await parseCommandLine("mcp serve, inside touba exec,", ENTRY, args);
    const flags = given as unknown as FlagValues<typeof ENTRY_FLAGS>;
    const { file, value } = this.service.host.bound!.manifest;
    if (flags.manifest !== undefined && realPath(resolve(cwd, flags.manifest)) !== realPath(absolutePath(file))) {
      throw usageError(
        `this entry names another manifest, and touba exec serves only ${absolutePath(file)}`,
        "adopt the server from this folder",
      );
    }
    const options = { ...gatewayOptions(flags), startUntrusted: value.untrusted_data !== undefined };
    const key = JSON.stringify(options);
    if (!this.#gateways.has(key)) {
      if (this.#gateways.size === MAX_CONNECTIONS) {
        throw usageError("too many different entries were started", "start touba exec again");
      }
      this.#gateways.set(
        key,
        new Gateway(this.service, this.runs, {
          ...options,
          entries: [],
          budgets: { limits: {} },
          operator: this.operator,
        }),
      );
    }
    return this.#gateways.get(key)!;
  }
}

/** Reads the hello. The client sends nothing more until it has been answered. */
function firstLine(socket: Socket): Promise<string> {
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  return new Promise((resolve, reject) => {
    function take(chunk: Uint8Array<ArrayBuffer>): void {
      chunks.push(chunk);
      if (socket.bytesRead > MAX_HELLO_BYTES) socket.destroy();
      else if (chunk.at(-1) === NEWLINE) {
        socket.off("data", take).pause();
        resolve(new Blob(chunks).text());
      }
    }
    socket.on("data", take).once("end", reject).once("close", reject);
  });
}
