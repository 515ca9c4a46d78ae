import type { Socket } from "node:net";
import { formatEndpoint } from "../../core/authority/grants/host_list.ts";
import { describeRefusal, type NetworkRefusal } from "../../core/authority/grants/network_refusal.ts";
import type { Target, Upstream } from "./dialer.ts";
import { DECODERS, ResponseForwarder } from "./forward_response.ts";
import { formatHead, type Head, type Header, itemsOf, MessageReader, MessageWriter } from "./http_messages.ts";
import type { KeyRing, Outgoing } from "./key_ring.ts";
import { Refused } from "./refused.ts";

/** Where a request goes. It comes from the connection, and never from the request's `Host`. */
export interface Origin extends Target {
  isSecure: boolean;
}

export interface BrokerContext {
  keys: KeyRing;
  /**
   * Throws `Refused` for a host that may not be reached. A TLS connection is returned with its certificate verified.
   */
  connect(origin: Origin): Promise<Upstream>;
  report(refusal: NetworkRefusal): void;
}

interface Link extends Upstream {
  url: string;
  reader: MessageReader;
}

const NOT_FORWARDED = /^(host|connection|keep-alive|proxy-.*|te|trailer|upgrade|http2-settings)$/i;

const STATUSES: Partial<Record<NetworkRefusal["reason"], string>> = {
  untrusted_certificate: "502 Bad Gateway",
  secret_in_response: "502 Bad Gateway",
  unreadable_response: "502 Bad Gateway",
  websocket: "501 Not Implemented",
};

/**
 * Serves one connection from a handler, one request at a time, over a connection of its own to the host. It follows no
 * redirect and never resends: if the host closes the connection during a request, so does the broker.
 */
export class Broker {
  readonly #context: BrokerContext;
  readonly #client: Socket;
  readonly #reader: MessageReader;
  #link: Link | undefined;

  constructor(context: BrokerContext, client: Socket, reader = new MessageReader(client, "request")) {
    this.#context = context;
    this.#client = client;
    this.#reader = reader;
    // Like most servers, the broker treats a client that has half-closed its connection as gone.
    client.on("end", () => client.destroy()).on("close", () => this.#hangUp());
  }

  /** `first` is a request that was read already. */
  async serve(originOf: (request: Head) => Origin, first?: Head): Promise<void> {
    try {
      let request = first ?? await this.#reader.head();
      while (await this.#exchange(request, originOf(request))) request = await this.#reader.head();
      this.#client.end().resume();
    } catch {
      // A clean close would make a truncated body look complete.
      this.#client.destroy();
    }
    this.#hangUp();
  }

  /** Resolves to whether the client may send another request. */
  async #exchange(request: Head, origin: Origin): Promise<boolean> {
    const { keys, report } = this.#context;
    let response: ResponseForwarder | undefined;
    try {
      if (itemsOf(request.headers, "upgrade").includes("websocket")) throw new Refused("websocket");
      const link = await this.#linkTo(origin);
      const getsKeys = keys.hasKeyFor(origin) && (origin.isSecure || link.isLocal);
      const outgoing = normalize(request, link.url, getsKeys);
      const sent = this.#send(link, getsKeys ? keys.authorize(origin, outgoing) : outgoing);
      response = new ResponseForwarder(this.#client, request, link.reader, getsKeys ? keys.watch : undefined);
      const [isReusable] = await Promise.all([response.forward(), sent]);
      if (!isReusable) this.#hangUp();
      return request.isHttp11 && request.keepsAlive;
    } catch (thrown) {
      if (!(thrown instanceof Refused)) throw thrown;
      const refusal = { host: formatEndpoint(origin), ...thrown.refusal };
      report(refusal);
      if (response?.hasStarted) throw thrown;
      this.#client.write(refusalResponse(refusal));
      return false;
    }
  }

  async #linkTo(origin: Origin): Promise<Link> {
    const url = `${origin.isSecure ? "https" : "http"}://${formatEndpoint(origin)}`;
    if (this.#link?.url === url && this.#link.reader.isIdle) return this.#link;
    this.#hangUp();
    const upstream = await this.#context.connect(origin);
    this.#link = { ...upstream, url, reader: new MessageReader(upstream.socket, "response") };
    if (this.#client.destroyed) throw new Error("the handler has left");
    return this.#link;
  }

  /** No placeholder is replaced in the body, because a host may store or forward what a body holds. */
  async #send({ socket, reader }: Link, { method, path, query, headers }: Outgoing): Promise<void> {
    const isChunked = itemsOf(headers, "transfer-encoding").length > 0;
    const writer = new MessageWriter(socket, formatHead(`${method} ${path}${query} HTTP/1.1`, headers), isChunked);
    reader.answeredMethod = method;
    for (;;) {
      if (!this.#reader.hasMore) await writer.flush();
      const chunk = await this.#reader.chunk();
      if (chunk === undefined) return await writer.end();
      writer.add(chunk);
    }
  }

  #hangUp(): void {
    this.#link?.socket.destroy();
    this.#link = undefined;
  }
}

/** Normalises the request before any rule sees it, so that the path that is checked is the path that is sent. */
function normalize({ method, target, headers }: Head, origin: string, isScanned: boolean): Outgoing {
  const [, path, query = ""] = /^(?:https?:\/\/[^/?]*)?([^?#]*)(\?[^#]*)?/i.exec(target)!;
  if (method === "CONNECT" || !/^(\/|$)/.test(path!)) throw new Refused("request_not_allowed");
  const { host, pathname } = new URL(
    origin + path!.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`),
  );
  const forwarded = headers.filter(([name]) => !NOT_FORWARDED.test(name));
  return {
    method,
    path: pathname,
    query,
    headers: [["Host", host], ...isScanned ? forwarded.flatMap(scannable) : forwarded],
  };
}

/** Removes from a header whatever would make the response unscannable: ranges, and unknown compressions. */
function scannable([name, value]: Header): Header[] {
  if (/^(if-|request-)?range$/i.test(name)) return [];
  if (name.toLowerCase() !== "accept-encoding") return [[name, value]];
  const kept = value.split(",").filter((item) => DECODERS.has(item.split(";")[0]!.trim().toLowerCase()));
  return [[name, kept.join(",").trim() || "identity"]];
}

/** The body is shaped like most APIs' errors, so that a client library shows its message. */
export function refusalResponse(refusal: NetworkRefusal): string {
  const message = `Touba refused this request: ${describeRefusal(refusal)}`;
  const body = JSON.stringify({ message, error: { code: refusal.reason, message } });
  const headers: Header[] = [["Content-Type", "application/json"], ["Content-Length", `${body.length}`], [
    "Connection",
    "close",
  ]];
  return formatHead(`HTTP/1.1 ${STATUSES[refusal.reason] ?? "403 Forbidden"}`, headers) + body;
}
