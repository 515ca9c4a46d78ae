import { isObject } from "../../core/json/is_object.ts";
import { isTooDeep } from "../../core/json/is_too_deep.ts";
import { MAX_NESTING } from "../../core/limits.ts";
import type { Listener } from "../../core/runtime/ports/client.ts";
import { within } from "../../core/runtime/within.ts";
import { Deadline } from "../sandbox/deadline.ts";
import type { NoResult } from "./explain_error.ts";
import {
  errorBodyOf,
  INTERNAL_ERROR,
  isErrorBody,
  type Json,
  type Message,
  objectOf,
  ownId,
  type RequestId,
} from "./protocol.ts";
import type { Transport, TransportEvents } from "./transport.ts";

/** `text` is the whole message as it was written, where that is known. */
export type ServerAnswer = { kind: "result"; result: Json; text?: string } | NoResult;

export interface RequestOptions {
  /** The timeout is suspended while the server waits for its client. */
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Gets the request's progress, and what the server logs or asks meanwhile. */
  listener?: Listener;
  headers?: Record<string, string>;
}

interface Pending extends RequestOptions {
  wantsProgress: boolean;
  deadline: Deadline | undefined;
  settle(answer: ServerAnswer): void;
  giveUp(cause: NoResult): void;
}

/** How many of its own requests a server may have open. */
const MAX_OPEN_REQUESTS = 32;
/** How long a server's first call waits for its client's roots, and then for the server to take them in. */
const ROOTS_TIMEOUT_MS = 3000;
export const ROOTS_GRACE_MS = 50;

/** JSON-RPC with one server. It matches responses to requests, and routes the server's own messages to a listener. */
export class ServerChannel implements TransportEvents {
  /** Set once the server is of no more use. */
  ending: NoResult | undefined;

  readonly #ended = Promise.withResolvers<void>();
  readonly #pending = new Map<unknown, Pending>();
  readonly #asked = new Map<unknown, AbortController>();
  #roots: Promise<unknown> | undefined;
  #lastId = 0;

  constructor(private readonly send: Transport["send"], private readonly idleListener: Listener) {}

  /** Resolves once `ending` is set. */
  get ended(): Promise<void> {
    return this.#ended.promise;
  }

  /** Never rejects. Progress is asked for when `params` has a token, which is replaced by one of this channel's. */
  request(method: string, params: Json, options: RequestOptions): Promise<ServerAnswer> {
    const { signal, headers } = options;
    if (this.ending || signal?.aborted) return Promise.resolve(this.ending ?? { kind: "cancelled" });
    const id = ++this.#lastId;
    const meta = objectOf(params._meta);
    const wantsProgress = meta.progressToken !== undefined;
    if (wantsProgress) params = { ...params, _meta: { ...meta, progressToken: id } };
    return new Promise((resolve) => {
      const cancel = (): void => pending.giveUp({ kind: "cancelled" });
      const pending: Pending = {
        ...options,
        wantsProgress,
        deadline: undefined,
        settle: (answer) => {
          this.#pending.delete(id);
          pending.deadline?.clear();
          signal?.removeEventListener("abort", cancel);
          resolve(answer);
        },
        giveUp: (cause) => {
          pending.settle(cause);
          const params = { requestId: id, reason: cause.kind };
          if (method !== "initialize") this.send({ jsonrpc: "2.0", method: "notifications/cancelled", params });
        },
      };
      this.#pending.set(id, pending);
      this.send({ jsonrpc: "2.0", id, method, params }, headers);
      signal?.addEventListener("abort", cancel);
      startDeadline(pending);
    });
  }

  /** A server may ask for its client's roots as it starts. Its first call waits for them, as it would without Touba. */
  async whenRootsAreKnown(): Promise<void> {
    const roots = this.#roots;
    this.#roots = undefined;
    if (!roots) return;
    await within(ROOTS_TIMEOUT_MS, roots);
    await new Promise((resume) => setTimeout(resume, ROOTS_GRACE_MS));
  }

  onMessage(message: Message, text?: string): boolean {
    const { id, method, params, result, error } = message;
    // Each level of nesting takes two characters, so a short text cannot be too deep.
    if ((text?.length ?? Infinity) > 2 * MAX_NESTING && isTooDeep(message)) {
      if (method === undefined) this.#pending.get(ownId(id))?.settle({ kind: "too_deep" });
      return false;
    }
    if (method === undefined) {
      const pending = this.#pending.get(ownId(id));
      if (isObject(result)) pending?.settle({ kind: "result", result, text });
      else pending?.settle(isErrorBody(error) ? { kind: "refused", error } : { kind: "garbled" });
      return pending !== undefined;
    }
    if (id === undefined || id === null) this.#onNotification(method, params ?? {});
    else if (method === "roots/list") this.#roots = this.#onRequest(id, method, params ?? {});
    else void this.#onRequest(id, method, params ?? {});
    return false;
  }

  onFailure(id: RequestId, cause: NoResult): boolean {
    const pending = this.#pending.get(id);
    pending?.settle(cause);
    return pending !== undefined;
  }

  onEnd(cause: NoResult): void {
    this.ending ??= cause;
    this.#ended.resolve();
    for (const pending of this.#pending.values()) pending.settle(this.ending);
    for (const asked of this.#asked.values()) asked.abort();
  }

  #onNotification(method: string, params: Json): void {
    if (method === "notifications/cancelled") return this.#asked.get(params.requestId)?.abort();
    if (method === "notifications/progress") {
      const pending = this.#pending.get(params.progressToken);
      return pending?.wantsProgress ? pending.listener?.notify(method, params) : undefined;
    }
    const call = method === "notifications/message" ? this.#latestCall() : undefined;
    (call?.listener ?? this.idleListener).notify(method, params);
  }

  async #onRequest(id: RequestId, method: string, params: Json): Promise<void> {
    if (method === "ping") return this.send({ jsonrpc: "2.0", id, result: {} });
    if (this.#asked.size >= MAX_OPEN_REQUESTS || this.#asked.has(id)) {
      return this.send({ jsonrpc: "2.0", id, error: { code: INTERNAL_ERROR, message: "Too many open requests" } });
    }
    const cancel = new AbortController();
    this.#asked.set(id, cancel);
    const call = this.#latestCall();
    call?.deadline?.clear();
    const answer = await (call?.listener ?? this.idleListener).ask(method, params, cancel.signal)
      .then((result) => ({ result }), (thrown) => ({ error: errorBodyOf(thrown) }));
    this.#asked.delete(id);
    if (call && [...this.#pending.values()].includes(call)) startDeadline(call);
    if (!cancel.signal.aborted) this.send({ jsonrpc: "2.0", id, ...answer });
  }

  /**
   * Over stdio nothing says which call a message belongs to. Guessing is safe, since all the calls have one identity.
   */
  #latestCall(): Pending | undefined {
    return [...this.#pending.values()].findLast(({ listener }) => listener);
  }
}

function startDeadline(pending: Pending): void {
  const { timeoutMs: waitedMs } = pending;
  pending.deadline?.clear();
  if (waitedMs !== undefined) {
    pending.deadline = new Deadline(waitedMs, () => pending.giveUp({ kind: "timeout", waitedMs }));
  }
}
