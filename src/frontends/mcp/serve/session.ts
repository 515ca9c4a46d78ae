import type { Caller } from "../../../core/authority/request.ts";
import type { Identity } from "../../../host/rights.ts";
import {
  errorBodyOf,
  HANDSHAKE_REVISIONS,
  INVALID_PARAMS,
  isErrorBody,
  type Json,
  type Message,
  META,
  noAnswer,
  objectOf,
  type RequestId,
  RpcError,
  STATELESS_REVISION,
  UNSUPPORTED_REVISION,
} from "../../../platform/mcp/protocol.ts";
import { Exchange, LOG_LEVELS, type Peer, type Received, type Send } from "./exchange.ts";
import type { Greeting } from "./offered_servers.ts";

/** What a session needs of the gateway. */
export interface SessionHost {
  open(session: Session): void;
  /** The session's client has no connection left, and perhaps will not be back. */
  onDisconnected(session: Session): void;
  onEnded(session: Session): void;
  greeting(identity: Identity): Greeting;
  /** Rejects with what `asRpcError` takes. */
  answer(exchange: Exchange): Promise<Json>;
  /** Subscribes a stateless client to the changes that it asks for, and returns the part that was granted. */
  subscribe(exchange: Exchange, wanted: Json): Promise<Json>;
  onRootsChanged(identity: Identity): void;
  asRpcError(thrown: unknown, identity: Identity): RpcError;
}

/** How many calls may wait for their client to come back with an answer. Past that, the oldest is cancelled. */
const MAX_PARKED = 256;

/** One client's side of the protocol, over any transport. */
export class Session implements Peer {
  capabilities: Json = {};
  logLevel: string | undefined;
  /** Reaches the client outside any request, where the transport has a way. */
  send: Send | undefined;

  readonly #requests = new Map<unknown, Exchange>();
  /**
   * Keyed by ticket. A ticket is unguessable and single-use, so a call cannot supply an answer that nobody asked for.
   */
  readonly #parked = new Map<unknown, Exchange>();
  readonly #listens = new Map<Exchange, { id: RequestId; filter: Json }>();
  readonly #asked = new Map<unknown, (answer: Pick<Message, "result" | "error">) => void>();
  readonly #underWay = new Map<Exchange, Promise<void>>();
  #hasHandshake = false;
  #hasInputEnded = false;
  #lastId = 0;

  constructor(
    private readonly gateway: SessionHost,
    public identity: Identity,
    readonly id: string | undefined,
    readonly conversation: Caller["conversation"] = id === undefined ? undefined : `session:${id}`,
  ) {
    gateway.open(this);
  }

  get serverInfo(): Json {
    return this.gateway.greeting(this.identity).info;
  }

  get isConnected(): boolean {
    return this.send !== undefined && !this.#hasInputEnded;
  }

  /** The `subscriptions/listen` requests that are open. */
  get openListens(): Iterable<Exchange> {
    return this.#listens.keys();
  }

  get isBusy(): boolean {
    return this.#underWay.size > 0;
  }

  /** Call this when the channel for messages outside any request has closed. */
  disconnect(): void {
    this.send = undefined;
    this.gateway.onDisconnected(this);
  }

  /** Takes one message. For a request it gives the exchange, whose messages go to `send`. */
  receive(message: Message, send: Send, conversation?: Caller["conversation"]): Exchange | undefined {
    const { id, method } = message;
    const params = message.params ?? {};
    if (method !== undefined && id !== undefined && id !== null) {
      return this.#onRequest({ id, method, params, send, conversation });
    }
    if (method === undefined) this.#asked.get(id)?.(message);
    else if (method === "notifications/cancelled") this.#requests.get(params.requestId)?.cancel();
    else if (method === "notifications/roots/list_changed") this.gateway.onRootsChanged(this.identity);
    return undefined;
  }

  /** Tells the client of something that belongs to no request. */
  notify(method: string, params: Json): void {
    if (this.#hasHandshake) this.send?.({ jsonrpc: "2.0", method, params });
    const list = /^notifications\/(\w+)\/list_changed$/.exec(method)?.[1];
    for (const [exchange, { id, filter }] of this.#listens) {
      const isWanted = list ? filter[`${list}ListChanged`] : method === "notifications/resources/updated" &&
        (filter.resourceSubscriptions as unknown[] | undefined)?.some((uri) => isAtOrBelow(params.uri, uri));
      if (isWanted) {
        exchange.notify(method, { ...params, _meta: { ...objectOf(params._meta), [META.subscriptionId]: id } });
      }
    }
  }

  /** Sends a request under the handshake revisions. Rejects with an `RpcError`. */
  ask(method: string, params: Json, signal?: AbortSignal, send = this.send): Promise<unknown> {
    if (!send || !this.#hasHandshake || signal?.aborted) return Promise.reject(noAnswer());
    const id = ++this.#lastId;
    return new Promise((resolve, reject) => {
      const withdraw = (): void => {
        send({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: id } });
        this.#asked.get(id)?.({});
      };
      signal?.addEventListener("abort", withdraw);
      this.#asked.set(id, ({ result, error }) => {
        this.#asked.delete(id);
        signal?.removeEventListener("abort", withdraw);
        if (result === undefined) reject(isErrorBody(error) ? new RpcError(error) : noAnswer());
        else resolve(result);
      });
      send({ jsonrpc: "2.0", id, method, params });
    });
  }

  /** Keeps an exchange until its client comes back with the ticket that this gives. */
  park(exchange: Exchange): string {
    const ticket = crypto.randomUUID();
    this.#parked.set(ticket, exchange);
    if (this.#hasInputEnded || this.#parked.size > MAX_PARKED) {
      this.#unpark(this.#hasInputEnded ? ticket : this.#parked.keys().next().value)!.cancel();
    }
    return ticket;
  }

  onAnswered(id: RequestId, exchange: Exchange): void {
    if (this.#requests.get(id) === exchange) this.#requests.delete(id);
  }

  /** The client will send no more. Resolves once each request that it did send has been answered or cancelled. */
  async endInput(): Promise<void> {
    [this.#hasHandshake, this.#hasInputEnded] = [false, true];
    for (const settle of this.#asked.values()) settle({});
    for (const exchange of [...this.#parked.values(), ...this.#listens.keys()]) exchange.cancel();
    this.gateway.onDisconnected(this);
    await Promise.all(this.#underWay.values());
    this.gateway.onEnded(this);
  }

  /** Cancels the exchanges under way, except those for which `isSpared` returns true. */
  cancelAll(isSpared?: (exchange: Exchange) => boolean): void {
    for (const exchange of this.#underWay.keys()) if (!isSpared?.(exchange)) exchange.cancel();
  }

  /** Call this when no answer can reach the client any more. The work of its requests continues. */
  dropAll(): void {
    for (const exchange of this.#underWay.keys()) exchange.drop();
  }

  #unpark(ticket: unknown): Exchange | undefined {
    const exchange = this.#parked.get(ticket);
    this.#parked.delete(ticket);
    return exchange;
  }

  #onRequest(request: Received): Exchange {
    const parked = this.#unpark(request.params.requestState);
    const continued = parked?.isContinuedBy(request) ? parked : undefined;
    if (!continued) parked?.cancel();
    const exchange = continued ?? new Exchange(this, request);
    this.#requests.set(request.id, exchange);
    if (continued) continued.continueWith(request);
    else this.#underWay.set(exchange, this.#serve(exchange, request.id));
    return exchange;
  }

  async #serve(exchange: Exchange, id: RequestId): Promise<void> {
    try {
      exchange.finish({ result: await this.#answer(exchange, id) });
    } catch (thrown) {
      exchange.finish({ error: errorBodyOf(this.gateway.asRpcError(thrown, this.identity)) });
    }
    if (exchange.signal.aborted) this.onAnswered(id, exchange);
    this.#underWay.delete(exchange);
  }

  async #answer(exchange: Exchange, id: RequestId): Promise<Json> {
    const { method, params, meta } = exchange;
    if (exchange.isStateless && meta[META.revision] !== STATELESS_REVISION) {
      const data = { supported: [STATELESS_REVISION], requested: meta[META.revision] };
      throw new RpcError({ code: UNSUPPORTED_REVISION, message: "Unsupported protocol version", data });
    }
    switch (method) {
      case "ping":
        return {};
      case "initialize": {
        this.#hasHandshake = true;
        this.capabilities = objectOf(params.capabilities);
        const protocolVersion = HANDSHAKE_REVISIONS.find((each) => each === params.protocolVersion) ??
          HANDSHAKE_REVISIONS[0];
        const { info: serverInfo, ...greeting } = this.gateway.greeting(this.identity);
        return { protocolVersion, serverInfo, ...greeting };
      }
      case "server/discover": {
        const { info: _info, ...greeting } = this.gateway.greeting(this.identity);
        return { supportedVersions: [STATELESS_REVISION], ...greeting };
      }
      case "logging/setLevel":
        if (!LOG_LEVELS.includes(params.level as string)) {
          throw new RpcError({ code: INVALID_PARAMS, message: "Unknown level" });
        }
        this.logLevel = params.level as string;
        return {};
      case "subscriptions/listen":
        return await this.#listen(exchange, id);
      default:
        return await this.gateway.answer(exchange);
    }
  }

  async #listen(exchange: Exchange, id: RequestId): Promise<Json> {
    const filter = await this.gateway.subscribe(exchange, objectOf(exchange.params.notifications));
    const _meta = { [META.subscriptionId]: id };
    exchange.notify("notifications/subscriptions/acknowledged", { notifications: filter, _meta });
    if (Object.keys(filter).length > 0 && exchange.isOpen) {
      this.#listens.set(exchange, { id, filter });
      await new Promise((resolve) => exchange.signal.addEventListener("abort", resolve));
      this.#listens.delete(exchange);
    }
    return { _meta };
  }
}

/** A server may announce a change to a part of what was subscribed to, such as a file of a folder. */
function isAtOrBelow(uri: unknown, subscribed: unknown): boolean {
  if (typeof uri !== "string" || typeof subscribed !== "string" || !uri.startsWith(subscribed)) return false;
  return subscribed.endsWith("/") || /^([/?#]|$)/.test(uri.slice(subscribed.length));
}
