import {
  type FetchLike,
  type JSONRPCMessage,
  SdkError,
  SdkHttpError,
  SSEClientTransport,
  SseError,
  StreamableHTTPClientTransport,
  type Transport as SdkTransport,
} from "@modelcontextprotocol/client";
import type { NetworkRefusal } from "../../../core/authority/grants/network_refusal.ts";
import type { McpHandler } from "../../../core/authority/manifest/manifest.ts";
import { mcpHandlerOf } from "../../../core/authority/servers/server_refs.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { asText } from "../../../core/json/as_text.ts";
import { parseJson } from "../../../core/json/parse_json.ts";
import type { Dispatch } from "../../../core/runtime/ports/handlers.ts";
import { within } from "../../../core/runtime/within.ts";
import { fillHandles } from "../../sandbox/fill_handles.ts";
import { type NoResult, serverLabel } from "../explain_error.ts";
import {
  type ErrorBody,
  INTERNAL_ERROR,
  INVALID_PARAMS,
  isErrorBody,
  type Message,
  METHOD_NOT_FOUND,
  objectOf,
  type RequestId,
  RESOURCE_NOT_FOUND,
  STATELESS_REVISION,
  UNSUPPORTED_REVISION,
} from "../protocol.ts";
import { type BoundServer, messageBytesFor, type Transport, type TransportEvents } from "../transport.ts";
import { guardedFetch } from "./guarded_fetch.ts";
import { withLogin } from "./oauth.ts";
import { unseal, withSealedAnswers } from "./sealed_answers.ts";
import { TokenStore } from "./token_store.ts";
import { withCookies } from "./with_cookies.ts";
import { withRetryAfter } from "./with_retry_after.ts";

/** How long the server has to take note that its session is over. */
const GRACE_PERIOD_MS = 2000;
/** What a server that has only the older SSE transport answers to a POST. */
const NOT_STREAMABLE = [400, 404, 405];
/** What servers answer to a session that they have forgotten. Some answer so to a request that they refuse, too. */
const SESSION_UNKNOWN = [400, 404, 410];
const FAULTS_OF_REQUEST = [METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR, RESOURCE_NOT_FOUND];

/** A server at an address, over Streamable HTTP or else the older SSE transport. */
export class RemoteServer implements Transport {
  readonly #handler: McpHandler;
  readonly #url: string;
  readonly #fetch: FetchLike;
  readonly #requests = new Map<unknown, AbortController>();
  readonly #refusalListeners = new Set<(refusal: NetworkRefusal) => void>();
  #transport: SdkTransport & Pick<Partial<StreamableHTTPClientTransport>, "terminateSession">;
  /** Requests go out in order, and only once the server has taken `notifications/initialized`. */
  #ready: Promise<unknown>;
  #maxBytes: number;
  #isStateless = false;

  constructor(
    private readonly bound: BoundServer,
    secrets: Record<string, string>,
    private readonly events: TransportEvents,
  ) {
    const handler = this.#handler = mcpHandlerOf(bound.binding)!;
    this.#url = urlOf(handler, secrets);
    this.#maxBytes = messageBytesFor(bound);
    const guarded = guardedFetch(bound.binding, {
      maxBytes: () => this.#maxBytes,
      onOverflow: (request) => this.#overflow(request),
      onRefusal: (refusal) => this.#refusalListeners.forEach((listener) => listener(refusal)),
    });
    const send = withRetryAfter(withCookies(guarded));
    const hasOwnKey = handler.headers!.keys().some((name) => name.toLowerCase() === "authorization");
    const authorised = hasOwnKey ? send : withLogin(send, new TokenStore(bound, handler.server!), this.#url);
    this.#fetch = withSealedAnswers((url, init) => authorised(url, { ...init, headers: this.#headers(init?.headers) }));
    this.#transport = new StreamableHTTPClientTransport(new URL(this.#url), { fetch: this.#fetch });
    this.#ready = this.#open();
  }

  send(message: Message, headers?: Record<string, string>): void {
    const { id, method, params } = message;
    if (method === "notifications/cancelled") {
      this.#requests.get(params!.requestId)?.abort();
      this.#requests.delete(params!.requestId);
      // Under the stateless revision, to close the request is to cancel it.
      if (this.#isStateless) return;
    }
    const isRequest = method !== undefined && id !== undefined && id !== null;
    if (isRequest) this.#requests.set(id, new AbortController());
    const sent = this.#ready.then(() => this.#post(message, isRequest, headers)).catch((thrown) => {
      if (!isRequest || !this.#requests.delete(id)) return;
      const cause = this.#causeOf(thrown);
      this.events.onFailure(id, cause);
      if (cause.kind === "expired") this.events.onEnd(cause);
    });
    if (method === "notifications/initialized") this.#ready = sent;
  }

  onConnected(revision: string): Promise<void> {
    this.#isStateless = revision === STATELESS_REVISION;
    this.#transport.setProtocolVersion!(revision);
    return Promise.resolve();
  }

  /** Headers are filled in at each request, so only a key in the address needs a new session. */
  isFit(secrets: Record<string, string>): boolean {
    return urlOf(this.#handler, secrets) === this.#url;
  }

  beginCall(call: Dispatch, onRefusal: (refusal: NetworkRefusal) => void): () => void {
    this.#maxBytes = Math.max(this.#maxBytes, messageBytesFor(call));
    this.#refusalListeners.add(onRefusal);
    return () => this.#refusalListeners.delete(onRefusal);
  }

  async stop({ atOnce }: { atOnce: boolean }): Promise<void> {
    const transport = this.#transport;
    if (!atOnce && transport.terminateSession) {
      await within(GRACE_PERIOD_MS, transport.terminateSession().catch(() => {}));
    }
    await transport.close();
  }

  #open(): Promise<void> {
    this.#transport.onmessage = (received) => {
      const [message, text] = unseal(received as Message);
      if (message.method === undefined) this.#requests.delete(message.id);
      this.events.onMessage(message, text);
    };
    return this.#transport.start();
  }

  async #post(message: Message, isRequest: boolean, headers?: Record<string, string>): Promise<void> {
    const { id, method } = message;
    const request = isRequest ? this.#requests.get(id) : undefined;
    if (isRequest && !request) return;
    const onRequestStreamEnd = (): void => {
      if (this.#requests.delete(id)) {
        this.events.onFailure(id!, this.#failure("lost", "ended its stream with no answer"));
      }
    };
    try {
      await this.#transport.send(
        message as JSONRPCMessage,
        request && { headers, requestSignal: request.signal, onRequestStreamEnd },
      );
    } catch (thrown) {
      const isOlder = method === "initialize" && thrown instanceof SdkHttpError &&
        NOT_STREAMABLE.includes(thrown.status);
      if (!isOlder || errorIn(thrown)?.code === UNSUPPORTED_REVISION) throw thrown;
      await this.#fallBackToSse(thrown);
      await this.#transport.send(message as JSONRPCMessage);
    }
  }

  /**
   * An oversized response fails only its own request. On the shared stream its owner is unknown, so the connection
   * ends.
   */
  #overflow(request: RequestInit | undefined): void {
    const { id } = objectOf(parseJson(asText(request?.body)));
    const own = this.#requests.get(id);
    if (!own) return this.events.onEnd({ kind: "too_large" });
    this.#requests.delete(id);
    own.abort();
    this.events.onFailure(id as RequestId, { kind: "too_large" });
  }

  /** Throws `refusal` if the server does not have the older transport either. */
  async #fallBackToSse(refusal: unknown): Promise<void> {
    const streamable = this.#transport;
    const fetch: FetchLike = (url, init) => this.#fetch(url, init).catch((thrown) => Promise.reject(refusal = thrown));
    const sse = this.#transport = new SSEClientTransport(new URL(this.#url), { fetch });
    try {
      await this.#open();
    } catch {
      await sse.close();
      this.#transport = streamable;
      throw refusal;
    }
    // In this transport the stream is the session, so the server would not recognise one that reconnected.
    sse.onerror = (error) => {
      if (!(error instanceof SseError)) return;
      void sse.close();
      this.events.onEnd(this.#failure("lost", "closed its stream"));
    };
  }

  /** Keys are looked up for each request, so that a revocation also holds for a stream that reconnects. */
  #headers(own: HeadersInit | undefined): Headers {
    const view = this.bound.secrets.current();
    const secrets = Object.fromEntries(
      this.bound.binding.secrets.map((handle) => [handle, view.resolve(handle, Date.now(), this.bound.identity)]),
    );
    const headers = new Headers(own);
    for (const [name, template] of this.#handler.headers!) {
      const value = fillHandles(template, secrets).trim();
      if (/^[\t\x20-\x7e]*$/.test(value)) headers.set(name, value);
      else {
        const help = "store the key again, as one line of ASCII";
        throw new ToubaError("SecretNotResolved", `a secret does not fit in the header ${name}`, { help });
      }
    }
    return headers;
  }

  /** The error's text is dropped, since it may quote the URL, and the URL may hold a key. */
  #causeOf(thrown: unknown): NoResult {
    if (thrown instanceof ToubaError) return { kind: "unsent", error: thrown };
    if (thrown instanceof SdkHttpError) {
      const { status } = thrown;
      const hasSession = this.#transport.sessionId !== undefined;
      const error = errorIn(thrown);
      const isOfRequest = error && FAULTS_OF_REQUEST.includes(error.code) &&
        !/session|initiali[sz]/i.test(error.message);
      if (hasSession && SESSION_UNKNOWN.includes(status) && !isOfRequest) {
        return this.#failure("expired", "no longer knows the session");
      }
      if (error && NOT_STREAMABLE.includes(status)) return { kind: "refused", error };
      if (status === 429) {
        const message = `${serverLabel(this.bound.binding)} takes no more requests for now (HTTP 429)`;
        return { kind: "unsent", error: new ToubaError("McpServerUnreachable", message, { help: "try again later" }) };
      }
      const why = status < 400 ? "a redirect to another origin, which Touba does not follow" : `HTTP ${status}`;
      return this.#failure(status < 500 ? "unsent" : "lost", `answered with ${why}`);
    }
    if (thrown instanceof SdkError || thrown instanceof SyntaxError || (thrown as Error).name === "ZodError") {
      return { kind: "garbled" };
    }
    const words = `${thrown} ${(thrown as Error).cause}`;
    if (!words.includes("(Connect)")) return this.#failure("lost", "gave no answer");
    return this.#failure(
      "unsent",
      words.includes("certificate") ? "has a certificate that is not trusted" : "cannot be reached",
    );
  }

  #failure(kind: "unsent" | "expired" | "lost", what: string): NoResult {
    const help = "check its url and headers in the manifest, and that it is up";
    return {
      kind,
      error: new ToubaError("McpServerUnreachable", `${serverLabel(this.bound.binding)} ${what}`, { help }),
    };
  }
}

export function urlOf({ url }: McpHandler, secrets: Record<string, string>): string {
  const encoded = Object.entries(secrets).map(([handle, value]) => [handle, encodeURIComponent(value)]);
  return fillHandles(url!, Object.fromEntries(encoded));
}

function errorIn({ data }: SdkHttpError): ErrorBody | undefined {
  const { error } = objectOf(parseJson(String(objectOf(data).text)));
  return isErrorBody(error) ? error : undefined;
}
