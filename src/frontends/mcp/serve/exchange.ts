import type { Caller } from "../../../core/authority/request.ts";
import { canonicalJson } from "../../../core/json/canonical_digest.ts";
import { callerOf, type Identity } from "../../../host/rights.ts";
import type { Delivered } from "../../../host/scheduler/client_calls.ts";
import {
  type ErrorBody,
  INVALID_PARAMS,
  type Json,
  type Message,
  META,
  noAnswer,
  objectOf,
  type RequestId,
  RESOURCE_NOT_FOUND,
} from "../../../platform/mcp/protocol.ts";

/** Resolves to whether the message was written to a connection that was still open. */
export type Send = (message: Message) => Promise<boolean>;

/** What an exchange needs of its session. */
export interface Peer {
  /** Absent for the shared session that stands for all the clients without one. */
  readonly id: string | undefined;
  readonly identity: Identity;
  /** The conversation of the requests that do not name their own. */
  readonly conversation: Caller["conversation"];
  readonly capabilities: Json;
  readonly logLevel: string | undefined;
  readonly serverInfo: Json;
  /** Whether the client has a connection open besides those of its requests. */
  readonly isConnected: boolean;
  ask(method: string, params: Json, signal?: AbortSignal, send?: Send): Promise<unknown>;
  park(exchange: Exchange): string;
  onAnswered(id: RequestId, exchange: Exchange): void;
}

export type RpcOutcome = { result: Json } | { error: ErrorBody };

/** A request as it was received, with the way to answer it. */
export interface Received {
  id: RequestId;
  method: string;
  params: Json;
  send: Send;
  /** The conversation that an application named in an HTTP header. */
  conversation?: Caller["conversation"];
}

interface Input {
  request: { method: string; params: Json };
  resolve(response: unknown): void;
}

export const LOG_LEVELS = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

/**
 * The requests that name a tool, a prompt or a resource. Under the stateless revision only these may end in
 * `input_required`.
 */
export const NAMED_METHODS = ["tools/call", "prompts/get", "resources/read"];

const CACHEABLE = /\/(list|read|discover)$/;
/** Progress must always increase. Touba's heartbeats use a tiny step, to stay below the server's next real value. */
const PROGRESS_STEP = 1e-6;

/**
 * One request of a client, from its arrival to its answer.
 *
 * Under the stateless revision, a question to the client ends the request with `input_required`, and the client sends a
 * new request with a ticket. The exchange spans both, so the code that serves it can simply await `ask` in either
 * revision.
 */
export class Exchange {
  readonly method: string;
  readonly params: Json;
  readonly meta: Json;
  readonly isStateless: boolean;
  /** Names the client's session, or this request alone if it has none. */
  readonly sessionId: string;
  readonly caller: Caller;
  /** Tells the transport that no answer will come. */
  onCancel: (() => void) | undefined;
  /** When the server last sent progress of its own. */
  progressAt: number | undefined;

  readonly #abort = new AbortController();
  readonly #unheard = new AbortController();
  readonly #delivery = Promise.withResolvers<Delivered>();
  readonly #inputs = new Map<string, Input>();
  /** Absent while the client is away answering a question, and after the end. */
  #request: Received | undefined;
  #outcome: RpcOutcome | undefined;
  #questions = 0;
  #progress = -Infinity;

  constructor(readonly session: Peer, request: Received) {
    ({ method: this.method, params: this.params } = this.#request = request);
    this.meta = objectOf(request.params._meta);
    this.isStateless = META.revision in this.meta;
    this.sessionId = session.id ?? request.conversation ?? crypto.randomUUID();
    this.caller = { ...callerOf(session.identity), conversation: request.conversation ?? session.conversation };
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  /** Aborts once the answer can no longer reach the client. */
  get unheard(): AbortSignal {
    return this.#unheard.signal;
  }

  get delivery(): Promise<Delivered> {
    return this.#delivery.promise;
  }

  get isOpen(): boolean {
    return this.#outcome === undefined && !this.signal.aborted;
  }

  /** Whether a question can reach the client in the course of this request. */
  get mayAsk(): boolean {
    return this.isOpen && (!this.isStateless || NAMED_METHODS.includes(this.method));
  }

  get capabilities(): Json {
    return this.isStateless ? objectOf(this.meta[META.capabilities]) : this.session.capabilities;
  }

  get logLevel(): string | undefined {
    return this.isStateless ? LOG_LEVELS.find((level) => level === this.meta[META.logLevel]) : this.session.logLevel;
  }

  get wantsProgress(): boolean {
    return this.meta.progressToken !== undefined;
  }

  /** Cancels the request. The client gets no answer. */
  cancel(): void {
    this.#delivery.resolve({ isWritten: false, isConnected: this.session.isConnected });
    this.#unheard.abort();
    if (this.#request) this.onCancel?.();
    this.#request = undefined;
    this.#abort.abort();
  }

  /** Call this when the connection that was to carry the answer has closed. The request's work continues. */
  drop(): void {
    this.#delivery.resolve({ isWritten: false, isConnected: false });
    this.#unheard.abort();
  }

  notify(method: string, params: Json): void {
    this.#request?.send({ jsonrpc: "2.0", method, params });
  }

  /** Sends a progress notification. Without a number, it only shows that the call is alive. */
  progress(params: Json): void {
    const progressToken = objectOf(this.#request?.params._meta).progressToken;
    if (progressToken === undefined) return;
    const least = this.#progress === -Infinity ? 0 : this.#progress + PROGRESS_STEP;
    const { progress } = params;
    this.#progress = typeof progress === "number" && progress > this.#progress ? progress : least;
    this.notify("notifications/progress", { ...params, progress: this.#progress, progressToken });
  }

  /** Rejects with an `RpcError`. */
  ask(method: string, params: Json, signal?: AbortSignal): Promise<unknown> {
    const stop = signal ? AbortSignal.any([signal, this.signal]) : this.signal;
    if (!this.isStateless) return this.session.ask(method, params, stop, this.#request?.send);
    return new Promise((resolve, reject) => {
      const key = `input-${++this.#questions}`;
      const giveUp = (): void => {
        this.#inputs.delete(key);
        reject(noAnswer());
      };
      if (!this.mayAsk || stop.aborted) return giveUp();
      stop.addEventListener("abort", giveUp);
      this.#inputs.set(key, { request: { method, params }, resolve });
      this.#flush();
    });
  }

  /** Whether a request that carries this exchange's ticket repeats the same call. If not, its answers are ignored. */
  isContinuedBy({ method, params }: Received): boolean {
    const subjectOf = (each: Json): string => canonicalJson([each.name, each.uri, each.arguments ?? {}]);
    return method === this.method && subjectOf(params) === subjectOf(this.params);
  }

  continueWith(request: Received): void {
    this.#request = request;
    const responses = objectOf(request.params.inputResponses);
    for (const [key, { resolve }] of this.#inputs) {
      if (!(key in responses)) continue;
      this.#inputs.delete(key);
      resolve(responses[key]);
    }
    this.#flush();
  }

  finish(outcome: RpcOutcome): void {
    this.#outcome = outcome;
    // The client is away answering a question, and may never come back.
    if (!this.#request) this.#delivery.resolve({ isWritten: false, isConnected: this.session.isConnected });
    this.#flush();
  }

  #flush(): void {
    const request = this.#request;
    if (!request || (!this.#outcome && this.#inputs.size === 0)) return;
    this.#request = undefined;
    const outcome = this.#outcome ?? { result: this.#inputRequired() };
    this.session.onAnswered(request.id, this);
    const sending = request.send({
      jsonrpc: "2.0",
      id: request.id,
      ...this.isStateless ? this.#stateless(outcome) : outcome,
    });
    if (!this.#outcome) return;
    sending.then((isWritten) =>
      this.#delivery.resolve({ isWritten, isConnected: isWritten && this.session.isConnected })
    );
  }

  #inputRequired(): Json {
    const inputRequests = Object.fromEntries([...this.#inputs].map(([key, { request }]) => [key, request]));
    return { resultType: "input_required", inputRequests, requestState: this.session.park(this) };
  }

  #stateless(outcome: RpcOutcome): RpcOutcome {
    if ("error" in outcome) {
      const { error } = outcome;
      return { error: error.code === RESOURCE_NOT_FOUND ? { ...error, code: INVALID_PARAMS } : error };
    }
    const { result } = outcome;
    // What one identity is offered must not reach another through a shared cache.
    const caching = CACHEABLE.test(this.method) && { ttlMs: result.ttlMs ?? 0, cacheScope: "private" };
    const _meta = { ...objectOf(result._meta), [META.serverInfo]: this.session.serverInfo };
    return { result: { resultType: "complete", ...result, ...caching, _meta } };
  }
}
