/** MCP clients written by hand, because an SDK decides for itself how a connection ends. */
import { spawn } from "node:child_process";
import { type ClientRequest, request } from "node:http";
import { createInterface } from "node:readline";
import { FILES } from "../../mcp/gateway.ts";
import { type RunningServer, TOKEN } from "../../server/running_server.ts";
import { type Folder, TOUBA } from "../../support/touba.ts";

const STATELESS = "2026-07-28";
const HELLO = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "test", version: "1" } };
const STATELESS_META = {
  "io.modelcontextprotocol/protocolVersion": STATELESS,
  "io.modelcontextprotocol/clientCapabilities": {},
};

export abstract class Client {
  isGone = false;
  /** By the id of its request: what settles each wait for an answer. */
  readonly #waits = new Map<number, (answer?: unknown) => void>();
  #lastId = 0;

  constructor(readonly isStateless: boolean) {}

  async connect() {
    await (this.isStateless ? this.#ask("server/discover", {}) : this.#ask("initialize", HELLO));
    return this;
  }

  /** Resolves to the answer, or to nothing if the client never gets one. */
  call(name: string, job: string) {
    return this.#ask("tools/call", { name, arguments: { job } });
  }

  /** Stops waiting, and says so. */
  timeOut(): void {
    for (const requestId of this.#waits.keys()) this.send({ method: "notifications/cancelled", params: { requestId } });
    this.stopWaiting();
  }

  /** Closes the connection that an answer would come on. */
  abstract drop(): void;
  abstract quit(): void;
  abstract killGateway(): Promise<unknown>;
  protected abstract send(message): void;

  protected receive(id: number, answer?: unknown): void {
    this.#waits.get(id)?.(answer);
    this.#waits.delete(id);
  }

  protected stopWaiting(): void {
    for (const id of this.#waits.keys()) this.receive(id);
  }

  #ask(method: string, params) {
    const id = ++this.#lastId;
    return new Promise((settle) => {
      this.#waits.set(id, settle);
      this.send({ id, method, params: this.isStateless ? { ...params, _meta: STATELESS_META } : params });
    });
  }
}

/** It starts a gateway of its own. */
export class StdioClient extends Client {
  readonly exited: Promise<unknown>;
  readonly child;

  constructor(folder: Folder, flags: string[], isStateless: boolean) {
    super(isStateless);
    const [program, ...args] = [...TOUBA, "mcp", "serve", ...FILES, ...flags];
    const child = this.child = spawn(program, args, { cwd: folder.root });
    child.stdin.on("error", () => {});
    child.stderr.resume();
    createInterface(child.stdout).on("line", (line) => this.receive(JSON.parse(line).id, JSON.parse(line)));
    this.exited = new Promise((resolve) => child.on("close", resolve)).then(() => this.stopWaiting());
  }

  drop(): void {
    this.quit();
  }

  quit(): void {
    this.isGone = true;
    this.child.stdout.destroy();
    this.child.stdin.destroy();
    this.stopWaiting();
  }

  /** What the gateway wrote before it died is still read. */
  killGateway() {
    this.isGone = true;
    this.child.kill("SIGKILL");
    return this.exited;
  }

  protected send(message): void {
    this.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }
}

/** Each request has a connection of its own. */
export class HttpClient extends Client {
  readonly #posts = new Set<ClientRequest>();
  #stream: ClientRequest | undefined;
  #session: string | undefined;

  constructor(readonly server: RunningServer, isStateless: boolean) {
    super(isStateless);
  }

  /** Opens the session's own stream, by which the gateway knows that the client is there between two calls. */
  async listen() {
    await new Promise((opened) => this.#stream = this.#open("GET").on("response", opened).end());
  }

  stopListening(): void {
    this.#stream?.destroy();
  }

  override timeOut(): void {
    if (this.isStateless) this.drop();
    else super.timeOut();
  }

  drop(): void {
    for (const post of this.#posts) post.destroy();
    this.stopWaiting();
  }

  quit(): void {
    this.isGone = true;
    this.stopListening();
    this.drop();
  }

  killGateway() {
    this.isGone = true;
    return this.server.stop("SIGKILL");
  }

  protected send(message): void {
    const { id, method, params } = message;
    const routing = { "mcp-protocol-version": STATELESS, "mcp-method": method, "mcp-name": params.name ?? "" };
    const post = this.#open("POST", this.isStateless ? routing : {});
    this.#posts.add(post);
    const end = () => (this.#posts.delete(post), this.receive(id));
    post.on("error", end).on("response", (response) => {
      this.#session ??= response.headers["mcp-session-id"];
      createInterface(response).on("error", () => {}).on("line", (line) => {
        const json = /^(?:data: )?(\{.*\})$/.exec(line)?.[1];
        if (json && !JSON.parse(json).method) this.receive(id, JSON.parse(json));
      });
      response.on("close", end);
    }).end(JSON.stringify({ jsonrpc: "2.0", ...message }));
  }

  #open(method: string, more = {}): ClientRequest {
    const headers = {
      "authorization": `Bearer ${TOKEN}`,
      "content-type": "application/json",
      "accept": "application/json, text/event-stream",
      ...this.#session && { "mcp-session-id": this.#session },
      ...more,
    };
    return request(`${this.server.url}/mcp`, { method, headers, agent: false }).on("error", () => {});
  }
}
