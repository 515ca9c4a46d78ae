import { setTimeout as sleep } from "node:timers/promises";
import { canonicalListing, isListed, type Listed } from "../../core/authority/servers/pins.ts";
import { mcpHandlerOf } from "../../core/authority/servers/server_refs.ts";
import { asToubaError } from "../../core/errors/as_touba_error.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { asText } from "../../core/json/as_text.ts";
import { isObject } from "../../core/json/is_object.ts";
import type { Listener } from "../../core/runtime/ports/client.ts";
import { VERSION } from "../../core/version.ts";
import { findDenial, withDenial } from "../handlers/explain_denial.ts";
import { explainError, type NoResult, serverLabel } from "./explain_error.ts";
import { paramHeaders } from "./param_headers.ts";
import {
  errorBodyOf,
  HANDSHAKE_REVISIONS,
  type Json,
  META,
  METHOD_NOT_FOUND,
  NOBODY,
  objectOf,
  STATELESS_REVISION,
} from "./protocol.ts";
import { reportFailedStart } from "./report_failed_start.ts";
import { type RequestOptions, type ServerAnswer, ServerChannel } from "./server_channel.ts";
import { ServerProcess } from "./server_process.ts";
import { type BoundServer, MIN_MESSAGE_BYTES, type Transport } from "./transport.ts";

export type ListName = "tools" | "prompts";
export type ListedByName = Map<string, Listed>;

interface Listing {
  catalogue: ListedByName;
  /** Under the stateless revision a list is valid for its `ttlMs`, and under the others until a change is announced. */
  staleAt: number;
}

/** What a server says of itself. */
export interface ServerGreeting {
  info: Json | undefined;
  capabilities: Json;
  instructions: string | undefined;
}

export interface ConnectionOptions {
  /** What the server is told that its client can do. */
  capabilities?: Json;
  /** Gets what the server says outside any call. */
  listener?: Listener;
}

/** A start is allowed at least this long, because `npx` may have the server to fetch first. */
const MIN_START_TIMEOUT_MS = 30_000;
/**
 * Caps the start's timeout, so that a server whose calls may take days is not awaited that long if it hangs at start.
 */
const MAX_START_TIMEOUT_MS = 300_000;
const PING_TIMEOUT_MS = 3000;
const MAX_PAGES = 1000;
const MAX_INPUT_ROUNDS = 100;
const FIRST_WAIT_MS = 50;
const MAX_POLL_WAIT_MS = 1000;
const MAX_LISTEN_WAIT_MS = 30_000;
const CLIENT_INFO = { name: "touba", version: VERSION };

/** A session with one server, in whichever revision it speaks. */
export class Connection {
  readonly channel: ServerChannel;
  /** Rejects with a `ToubaError`. */
  readonly greeting: Promise<ServerGreeting>;
  /** Set once the server has been started. */
  transport: Transport | undefined;
  /** Set once a call has been through it. */
  hasServed = false;

  readonly #capabilities: Json;
  readonly #startTimeoutMs: number;
  readonly #opening: Promise<Transport>;
  readonly #catalogues = new Map<ListName, { listing: Promise<Listing>; listed?: Listing }>();
  readonly #subscriptions = new Map<unknown, AbortController>();
  #isStateless = false;
  /** Under the stateless revision, the list that the latest call was checked against. */
  #lastTools: ListedByName | undefined;
  #logLevel: unknown;

  constructor(
    readonly bound: BoundServer,
    private readonly secrets: Record<string, string>,
    options: ConnectionOptions = {},
  ) {
    const { capabilities = {}, listener = NOBODY } = options;
    this.#capabilities = capabilities;
    this.#startTimeoutMs = Math.min(Math.max(MIN_START_TIMEOUT_MS, bound.binding.timeout_ms), MAX_START_TIMEOUT_MS);
    this.channel = new ServerChannel((message, headers) => this.transport!.send(message, headers), {
      ask: (...request) => listener.ask(...request),
      notify: (method, params) => {
        this.#catalogues.delete(/^notifications\/(\w+)\/list_changed$/.exec(method)?.[1] as ListName);
        listener.notify(method, params);
      },
    });
    this.#opening = mcpHandlerOf(bound.binding)!.url === undefined
      ? ServerProcess.start(bound, secrets, this.channel)
      // The SDK is slow to load, so only a remote server pays for it.
      : import("./remote/remote_server.ts").then(({ RemoteServer }) => new RemoteServer(bound, secrets, this.channel));
    this.greeting = this.#connect();
    // A failed start is reported to whoever awaits the server. This also handles it when the only caller has cancelled.
    this.greeting.catch((thrown) => this.channel.onEnd({ kind: "unsent", error: asToubaError(thrown) }));
  }

  /** Whether a call that has these secrets may use it. */
  isFit(secrets: Record<string, string>): boolean {
    if (this.channel.ending) return false;
    return this.transport?.isFit(secrets) ??
      Object.entries(secrets).every(([key, value]) => this.secrets[key] === value);
  }

  /** The cached list, if it is still valid. */
  listed(name: ListName): ListedByName | undefined {
    const listed = this.#catalogues.get(name)?.listed;
    return listed && performance.now() < listed.staleAt ? listed.catalogue : undefined;
  }

  /** The server's tools or prompts as they stand, by name. Rejects with a `ToubaError`. */
  async list(name: ListName): Promise<ListedByName> {
    const { capabilities } = await this.greeting;
    if (!capabilities[name]) return new Map();
    if (this.#catalogues.get(name)?.listed && !this.listed(name)) this.#catalogues.delete(name);
    const cached = this.#catalogues.getOrInsertComputed(name, () => ({ listing: this.#readList(name) }));
    try {
      const { catalogue } = cached.listed = await cached.listing;
      if (name === "tools") this.#lastTools = catalogue;
      return catalogue;
    } catch (thrown) {
      this.#catalogues.delete(name);
      throw thrown;
    }
  }

  /** Sends a request that is written for the handshake revisions, translating it if the server is stateless. */
  request(method: string, params: Json, options: RequestOptions): Promise<ServerAnswer> {
    return this.#isStateless
      ? this.#requestStateless(method, params, options)
      : this.channel.request(method, params, options);
  }

  /** Asks for log messages from this level up, unless that is asked already. */
  setLogLevel(level: string): void {
    if (level === this.#logLevel) return;
    this.#logLevel = level;
    if (!this.#isStateless) void this.request("logging/setLevel", { level }, { timeoutMs: PING_TIMEOUT_MS });
  }

  notify(method: string): void {
    if (this.transport && !this.#isStateless) this.transport.send({ jsonrpc: "2.0", method });
  }

  /** A server that does not implement `ping` still proves that it is alive, by answering "method not found". */
  async answersPing(): Promise<boolean> {
    const answer = await this.request(this.#isStateless ? "server/discover" : "ping", {}, {
      timeoutMs: PING_TIMEOUT_MS,
    });
    return answer.kind === "result" || (answer.kind === "refused" && answer.error.code === METHOD_NOT_FOUND);
  }

  async stop(options: { atOnce: boolean }): Promise<void> {
    const transport = await this.#opening.catch(() => undefined);
    await transport?.stop(options);
    this.channel.onEnd({ kind: "cancelled" });
  }

  async #connect(): Promise<ServerGreeting> {
    const transport = this.transport = await this.#opening;
    const options = { timeoutMs: this.#startTimeoutMs };
    const hello = {
      protocolVersion: HANDSHAKE_REVISIONS[0],
      capabilities: this.#capabilities,
      clientInfo: CLIENT_INFO,
    };
    let answer = await this.channel.request("initialize", hello, options);
    if (answer.kind === "refused") {
      this.#isStateless = true;
      const discovered = await this.request("server/discover", {}, { timeoutMs: PING_TIMEOUT_MS });
      if (discovered.kind === "result") answer = discovered;
    }
    if (answer.kind !== "result") throw this.#failure(answer, "start");
    const { protocolVersion, serverInfo, instructions, _meta } = answer.result;
    await transport.onConnected(this.#isStateless ? STATELESS_REVISION : asText(protocolVersion));
    const capabilities = objectOf(answer.result.capabilities);
    this.notify("notifications/initialized");
    const changes = (["tools", "prompts", "resources"] as const).filter((each) =>
      objectOf(capabilities[each]).listChanged
    );
    if (this.#isStateless && changes.length > 0) {
      this.#listen("lists", Object.fromEntries(changes.map((each) => [`${each}ListChanged`, true])));
    }
    const info = serverInfo ?? objectOf(_meta)[META.serverInfo];
    return {
      info: isObject(info) ? info : undefined,
      capabilities,
      instructions: typeof instructions === "string" ? instructions : undefined,
    };
  }

  async #readList(name: ListName): Promise<Listing> {
    const catalogue: ListedByName = new Map();
    const listing = { catalogue, staleAt: Infinity };
    const cursors = new Set<string>();
    const deadline = performance.now() + this.#startTimeoutMs;
    let length = 0;
    for (let page = 0, cursor: unknown; page < MAX_PAGES; page++) {
      const timeoutMs = Math.max(1, Math.round(deadline - performance.now()));
      const answer = await this.request(`${name}/list`, cursor === undefined ? {} : { cursor }, { timeoutMs });
      // An empty cursor is valid. But some servers use it to mean "no more", and then refuse it or start from the top.
      if (cursor === "" && answer.kind === "refused") return listing;
      if (answer.kind !== "result") throw this.#failure(answer, `list its ${name}`);
      const { [name]: given, nextCursor, ttlMs } = answer.result;
      // Go writes an empty list as null.
      const items = given === null ? [] : given;
      if (this.#isStateless) listing.staleAt = Math.min(listing.staleAt, performance.now() + (Number(ttlMs) || 0));
      if (!Array.isArray(items) || !items.every(isListed)) throw this.#badList(name, "is not valid MCP");
      if ((length += JSON.stringify(items).length) > MIN_MESSAGE_BYTES) throw this.#badList(name, "is too large");
      const sizeBefore = catalogue.size;
      for (const item of items) {
        const namesake = catalogue.get(item.name);
        // Nobody could tell which of the two a call would reach.
        if (namesake && canonicalListing(namesake) !== canonicalListing(item)) {
          throw this.#badList(name, `has two ${name} of one name`);
        }
        catalogue.set(item.name, item);
      }
      // A cursor that comes again, after a page with nothing new, could only lead to the same page.
      const isRepeat = catalogue.size === sizeBefore && (cursor === "" || cursors.has(nextCursor as string));
      if (typeof nextCursor !== "string" || isRepeat) {
        await this.channel.whenRootsAreKnown();
        return listing;
      }
      cursors.add(cursor = nextCursor);
    }
    throw this.#badList(name, `goes on past ${MAX_PAGES} pages`);
  }

  /** Stderr is shown only before the first call. After that it may hold a caller's data, and needs `--handler-logs`. */
  #failure(cause: NoResult, task: string): ToubaError {
    const isStarting = !this.hasServed;
    if (isStarting && cause.kind !== "cancelled") {
      reportFailedStart(this.bound, cause, task, this.transport!.stderr ?? "");
    }
    const error = explainError(cause, this.bound.binding, task, isStarting);
    return cause.kind === "exited" ? withDenial(error, findDenial(this.bound, this.transport!.stderr ?? "")) : error;
  }

  #badList(name: ListName, fault: string): ToubaError {
    const message = `${serverLabel(this.bound.binding)} gives a list of ${name} that ${fault}`;
    const help = "use another version of the server, or tell its makers";
    return new ToubaError("McpProtocolError", message, { help });
  }

  async #requestStateless(method: string, params: Json, options: RequestOptions): Promise<ServerAnswer> {
    if (method === "resources/subscribe" || method === "resources/unsubscribe") {
      this.#listen(params.uri, method === "resources/subscribe" ? { resourceSubscriptions: [params.uri] } : undefined);
      return { kind: "result", result: {} };
    }
    const _meta = {
      ...objectOf(params._meta),
      [META.revision]: STATELESS_REVISION,
      [META.clientInfo]: CLIENT_INFO,
      [META.capabilities]: this.#capabilities,
      ...this.#logLevel !== undefined && { [META.logLevel]: this.#logLevel },
    };
    const headers = Object.fromEntries(
      paramHeaders(this.#lastTools?.get(params.name as string)?.inputSchema, params.arguments),
    );
    for (let round = 0, polls = 0, waitedMs = 0, returned = {}; round < MAX_INPUT_ROUNDS;) {
      const answer = await this.channel.request(method, { ...params, ...returned, _meta }, { ...options, headers });
      if (answer.kind !== "result" || answer.result.resultType !== "input_required") return answer;
      const { inputRequests, requestState } = answer.result;
      const inputResponses: Json = {};
      try {
        // A server that asks nothing is still at work, and wants to be asked again later.
        if (Object.keys(objectOf(inputRequests)).length > 0) round++;
        else if (waitedMs >= (options.timeoutMs ?? Infinity)) return { kind: "timeout", waitedMs };
        else waitedMs += await backOff(polls++, MAX_POLL_WAIT_MS, options.signal);
        for (const [key, input] of Object.entries(objectOf(inputRequests))) {
          const { method, params } = objectOf(input);
          inputResponses[key] = await (options.listener ?? NOBODY).ask(
            asText(method),
            objectOf(params),
            options.signal,
          );
        }
      } catch (thrown) {
        return options.signal?.aborted ? { kind: "cancelled" } : { kind: "refused", error: errorBodyOf(thrown) };
      }
      returned = { inputResponses, requestState };
    }
    return { kind: "garbled" };
  }

  /** Under the stateless revision a server announces changes only through an open `subscriptions/listen` request. */
  #listen(key: unknown, notifications: Json | undefined): void {
    this.#subscriptions.get(key)?.abort();
    this.#subscriptions.delete(key);
    if (!notifications) return;
    const stop = new AbortController();
    this.#subscriptions.set(key, stop);
    void this.channel.ended.then(() => stop.abort());
    this.#keepListening(notifications, stop.signal).catch(() => {
      // It was stopped while it waited.
    });
  }

  async #keepListening(notifications: Json, signal: AbortSignal): Promise<void> {
    for (let failures = 0;; failures++) {
      const openedAt = performance.now();
      const { kind } = await this.request("subscriptions/listen", { notifications }, { signal });
      if (kind !== "lost" && kind !== "unsent") return;
      if (performance.now() - openedAt > MAX_LISTEN_WAIT_MS) failures = 0;
      await backOff(failures, MAX_LISTEN_WAIT_MS, signal);
      // A change could have been announced while nobody listened.
      this.#catalogues.clear();
    }
  }
}

/** Waits twice as long at each attempt, and gives how long that was. Rejects if `signal` aborts. */
async function backOff(attempt: number, maxMs: number, signal: AbortSignal | undefined): Promise<number> {
  const waitMs = Math.min(FIRST_WAIT_MS * 2 ** attempt, maxMs);
  return await sleep(waitMs, waitMs, { signal });
}
