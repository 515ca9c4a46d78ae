import type { Caller } from "../../../core/authority/request.ts";
import { printableLine } from "../../../core/errors/printable.ts";
import { renderDiagnostic } from "../../../core/errors/render.ts";
import { asText } from "../../../core/json/as_text.ts";
import { type Identity, may } from "../../../host/rights.ts";
import type { RunService } from "../../../host/run_service.ts";
import type { Scheduler } from "../../../host/scheduler/scheduler.ts";
import { EventStream } from "../../../platform/http/event_stream.ts";
import { headerSays, paramHeadersAgree } from "../../../platform/mcp/param_headers.ts";
import {
  HANDSHAKE_REVISIONS,
  hasTooManyValues,
  HEADER_MISMATCH,
  INVALID_REQUEST,
  isMessage,
  MAX_VALUES,
  type Message,
  META,
  METHOD_NOT_FOUND,
  objectOf,
  PARSE_ERROR,
  STATELESS_REVISION,
  UNSUPPORTED_REVISION,
} from "../../../platform/mcp/protocol.ts";
import { type Exchange, NAMED_METHODS } from "../serve/exchange.ts";
import { Gateway } from "../serve/gateway.ts";
import type { GatewayOptions, Operator } from "../serve/operator.ts";
import { readClientJson } from "../serve/read_client_json.ts";
import { Session } from "../serve/session.ts";

export interface EndpointOptions extends Omit<GatewayOptions, "operator"> {
  log(line: string): void;
  /** Reads a request's body, or throws if it is too large. */
  readBody(request: Request): Promise<string>;
}

/** A request that the server has authenticated. */
export interface AuthenticatedRequest {
  request: Request;
  identity: Identity;
  conversation: Caller["conversation"];
  /** Throws once the identity's token is no longer valid. A stream calls it before each message. */
  checkAccess(): unknown;
  /** Resolves once the response has been written, and rejects if the connection closed meanwhile. */
  completed: Promise<void>;
}

interface Client {
  session: Session;
  stream?: EventStream;
}

/** A slower answer is sent as a stream, whose keep-alives detect a connection that has silently died. */
const STREAM_AFTER_MS = 250;
/** The limit for each identity. Clients seldom end their sessions, so the least recently used idle one is evicted. */
const MAX_SESSIONS = 1000;
const SESSION_HEADER = "mcp-session-id";
const JSON_TYPE = { "content-type": "application/json" };
const TOKEN_LAPSED = {
  code: INVALID_REQUEST,
  message: "Unauthenticated: the token stopped being valid during this call, which may have acted. " +
    "Repeat the call with a new token to get its result.",
};

/** MCP over Streamable HTTP, for callers that the server has already authenticated. */
export class McpEndpoint {
  readonly gateway: Gateway;
  /**
   * Keyed by the credential that opened the session, so that no other can use it, and then by session id. Requests that
   * name no session share the one with the empty id.
   */
  readonly #clients = new Map<string, Map<string, Client>>();

  /** Throws if it cannot offer the entries and servers in `options`. */
  constructor(service: RunService, runs: Scheduler, private readonly options: EndpointOptions) {
    const { log } = options;
    const operator: Operator = {
      report: (diagnostics) => diagnostics.forEach((each) => log(renderDiagnostic(each))),
      note: (line) => log(printableLine(line)),
      onRun: ({ errors }) => operator.report(errors),
    };
    this.gateway = new Gateway(service, runs, { ...options, operator });
  }

  get sessionCount(): number {
    return this.#clients.values().reduce((count, own) => count + own.size, 0);
  }

  async fetch(visit: AuthenticatedRequest): Promise<Response> {
    const { request, identity } = visit;
    const revision = request.headers.get("mcp-protocol-version");
    if (revision !== null && revision !== STATELESS_REVISION && !HANDSHAKE_REVISIONS.includes(revision)) {
      const data = { supported: [STATELESS_REVISION, ...HANDSHAKE_REVISIONS], requested: revision };
      return refuse(400, UNSUPPORTED_REVISION, "Unsupported protocol version", data);
    }
    const text = request.method === "POST" ? await this.options.readBody(request) : undefined;
    if (text && hasTooManyValues(text)) return refuse(413, INVALID_REQUEST, `A message may hold ${MAX_VALUES} values`);
    const body = text === undefined ? undefined : readClientJson(text);
    const messages = [body].flat();
    if (text !== undefined && (messages.length === 0 || !messages.every(isMessage))) {
      return refuse(400, body === undefined ? PARSE_ERROR : INVALID_REQUEST, "The body is not a JSON-RPC message");
    }
    const opens = isMessage(body) && body.method === "initialize";
    const id = opens ? crypto.randomUUID() : request.headers.get(SESSION_HEADER) ?? "";
    const client = this.#clientOf(identity, id, opens || id === "");
    if (!client) return refuse(404, INVALID_REQUEST, "Session not found");

    if (text === undefined) {
      if (id === "" || !["GET", "DELETE"].includes(request.method)) {
        return new Response(null, { status: 405, headers: { allow: "POST" } });
      }
      if (request.method === "GET") return openStream(client, visit);
      this.#end(client, id);
      return new Response(null, { status: 200 });
    }
    if (isMessage(body) && disagrees(request.headers, body, this.gateway.inputSchemaOf(body.params?.name, identity))) {
      return refuse(400, HEADER_MISMATCH, "The headers and the body disagree");
    }
    // Clients without a session reuse request ids, so one could cancel another's request. They cancel by disconnecting.
    const taken = (messages as Message[]).filter(({ method }) => id !== "" || method !== "notifications/cancelled");
    const response = await post(client.session, taken, Array.isArray(body), visit);
    if (opens) response.headers.set(SESSION_HEADER, id);
    return response;
  }

  /** Gives the calls under way `graceMs` to end, and then cancels them. */
  async close(graceMs = 0): Promise<void> {
    this.gateway.stopWaiting();
    const clients = [...this.#clients.values()].flatMap((own) => [...own.values()]);
    for (const { stream } of clients) stream?.close();
    const gracePeriod = setTimeout(() => clients.forEach(({ session }) => session.cancelAll()), graceMs);
    await Promise.all(clients.map(({ session }) => session.endInput()));
    clearTimeout(gracePeriod);
    await this.gateway.close();
  }

  /** Refreshes each session's identity, and ends the sessions whose identity may no longer start runs. */
  reidentify(identityOf: (credential: string) => Identity | undefined): void {
    for (const [credential, own] of this.#clients) {
      if (credential === "") continue;
      const identity = identityOf(credential);
      for (const [id, client] of own) {
        const stands = identity && identity.subject_ref === client.session.identity.subject_ref &&
          may(identity, "start");
        if (stands) this.gateway.reidentify(client.session, identity);
        else this.#end(client, id, { cancels: false });
      }
    }
  }

  #clientOf(identity: Identity, id: string, mayOpen: boolean): Client | undefined {
    const { credential = "" } = identity;
    const own = this.#clients.get(credential) ?? new Map<string, Client>();
    const client = own.get(id) ??
      (mayOpen ? { session: new Session(this.gateway, identity, id || undefined) } : undefined);
    if (!client) return undefined;
    own.delete(id);
    const idle = own.size >= MAX_SESSIONS ? own.entries().find(([, { session }]) => !session.isBusy) : undefined;
    if (idle) this.#end(idle[1], idle[0]);
    this.#clients.set(credential, own.set(id, client));
    return client;
  }

  #end({ session, stream }: Client, id: string, { cancels = true } = {}): void {
    this.#clients.get(session.identity.credential ?? "")!.delete(id);
    stream?.close();
    if (cancels) session.cancelAll();
    void session.endInput();
  }
}

/** A quick answer is plain JSON, which costs a client far less to read than a stream. */
function post(
  session: Session,
  messages: Message[],
  isBatch: boolean,
  visit: AuthenticatedRequest,
): Promise<Response> {
  const { checkAccess } = visit;
  const written = wasWritten(visit);
  const requests = messages.filter(({ id, method }) => method !== undefined && id !== undefined && id !== null);
  const { promise, resolve } = Promise.withResolvers<Response>();
  const exchanges: Exchange[] = [];
  const answered = new Set<unknown>();
  let unanswered = requests.length;
  let stream: EventStream | undefined;

  function asStream(): EventStream {
    clearTimeout(slow);
    stream ??= new EventStream({
      checkAccess,
      // A client goes on waiting for a request whose stream ends without an answer.
      onRefused: () =>
        requests.filter(({ id }) => !answered.has(id))
          .map(({ id }) => ({ event: "message", data: { jsonrpc: "2.0", id, error: TOKEN_LAPSED } })),
      onGone: () => exchanges.forEach(leave),
    });
    resolve(stream.response);
    return stream;
  }
  function send(message: Message): Promise<boolean> {
    const isAnswer = message.method === undefined;
    if (isAnswer && !stream && !isBatch) {
      clearTimeout(slow);
      unanswered = 0;
      resolve(new Response(JSON.stringify(message), { status: statusOf(message, requests[0]!), headers: JSON_TYPE }));
      return written;
    }
    if (unanswered === 0) return session.send?.(message) ?? Promise.resolve(false);
    const sending = sendOn(asStream(), message);
    if (isAnswer) answered.add(message.id);
    if (isAnswer && --unanswered === 0) stream!.close();
    return sending;
  }

  const slow = unanswered > 0 ? setTimeout(asStream, STREAM_AFTER_MS) : undefined;
  for (const message of messages) {
    const exchange = session.receive(message, send, visit.conversation);
    if (!exchange) continue;
    exchanges.push(exchange);
    exchange.onCancel = () => unanswered > 0 && --unanswered === 0 && asStream().close();
  }
  written.then((isWritten) => !isWritten && unanswered > 0 && exchanges.forEach(leave));
  if (requests.length === 0) resolve(new Response(null, { status: 202 }));
  return promise;
}

/** Deno completes a response even if its client had already disconnected. Only the request's signal reveals that. */
function wasWritten({ request: { signal }, completed }: AuthenticatedRequest): Promise<boolean> {
  if (signal.aborted) return Promise.resolve(false);
  const left = new Promise((_, reject) => signal.addEventListener("abort", reject));
  return Promise.race([completed, left]).then(() => true, () => false);
}

/** Under the stateless revision, closing the connection cancels the request. */
function leave(exchange: Exchange): void {
  if (exchange.isStateless) exchange.cancel();
  else exchange.drop();
}

/** A session has one stream for messages that belong to no request. Opening another replaces it. */
function openStream(client: Client, { checkAccess }: AuthenticatedRequest): Response {
  client.stream?.close();
  const stream: EventStream = client.stream = new EventStream({
    checkAccess,
    onGone: () => {
      if (client.stream === stream) client.session.disconnect();
    },
  });
  client.session.send = (message) => sendOn(stream, message);
  return stream.response;
}

/** Notifications are dropped for a client that has stopped reading. Answers never are. */
function sendOn(stream: EventStream, message: Message): Promise<boolean> {
  if (message.id === undefined && stream.isBehind) return Promise.resolve(false);
  return stream.send({ event: "message", data: message });
}

/** Under the stateless revision a proxy may route by these headers, so they must agree with the body. */
function disagrees(headers: Headers, { id, method, params }: Message, inputSchema: unknown): boolean {
  const revision = objectOf(params?._meta)[META.revision];
  if (id === undefined || revision === undefined) return false;
  return headers.get("mcp-protocol-version") !== revision || headers.get("mcp-method") !== method ||
    (NAMED_METHODS.includes(method!) && !headerSays(headers.get("mcp-name"), asText(params!.name ?? params!.uri))) ||
    (method === "tools/call" && !paramHeadersAgree(inputSchema, params!.arguments, headers));
}

function statusOf({ error }: Message, { params }: Message): number {
  if (!error || !(META.revision in objectOf(params?._meta))) return 200;
  if (error.code === METHOD_NOT_FOUND) return 404;
  return error.code === UNSUPPORTED_REVISION ? 400 : 200;
}

function refuse(status: number, code: number, message: string, data?: unknown): Response {
  return Response.json({ jsonrpc: "2.0", id: null, error: { code, message, data } }, { status });
}
