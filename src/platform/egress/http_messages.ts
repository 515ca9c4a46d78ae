import { Buffer } from "node:buffer";
import type { Socket } from "node:net";
import process from "node:process";
import { discard } from "./discard.ts";

/** The first line and headers of a request or a response. Text is Latin-1, so that every byte is preserved. */
export interface Head {
  method: string;
  target: string;
  status: number;
  statusText: string;
  headers: Header[];
  /** Whether the peer speaks HTTP/1.1, and whether it will use the connection again. */
  isHttp11: boolean;
  keepsAlive: boolean;
}

export type Header = [name: string, value: string];

/**
 * The parser behind `node:http`, which is used alone because that module's server cannot carry the broker in Deno 2.9.
 * Over TLS, a response whose `end()` comes a tick after its last `write()` never finishes, so the next request on that
 * connection is never answered. Try `node:http` again when Deno is upgraded.
 */
// deno-lint-ignore no-explicit-any -- it has no published types
const { HTTPParser, methods } = process.getBuiltinModule("node:_http_common") as any;

const MAX_HEAD_BYTES = 64 * 1024;
const [HAS_BODY, HAS_NO_BODY, LEAVES_HTTP] = [0, 1, 2];
const END = Symbol("the end of a message");

/** Reads HTTP/1 messages from a socket, no faster than they are taken. */
export class MessageReader {
  /** For a reader of responses: the method of the request, which can mean that no body follows. */
  answeredMethod = "GET";
  readonly #socket: Socket;
  readonly #parser = new HTTPParser();
  readonly #events: (Head | Buffer | typeof END)[] = [];
  #failure: Error | undefined;
  #wake: (() => void) | undefined;
  /** What followed the head of a CONNECT. */
  #rest: Buffer | undefined;

  constructor(socket: Socket, kind: "request" | "response") {
    this.#socket = socket;
    const parser = this.#parser;
    parser.initialize(kind === "request" ? HTTPParser.REQUEST : HTTPParser.RESPONSE, undefined, MAX_HEAD_BYTES);
    // A long head comes in parts. So do trailers, which are dropped.
    let [fields, url]: [string[], string] = [[], ""];
    parser[HTTPParser.kOnHeaders] = (more: string[], moreUrl = "") =>
      [fields, url] = [[...fields, ...more], url + moreUrl];
    parser[HTTPParser.kOnHeadersComplete] = (...parts: ParsedHead) => this.#onHead(parts, fields, url);
    parser[HTTPParser.kOnBody] = (chunk: Buffer) => void this.#events.push(chunk);
    parser[HTTPParser.kOnMessageComplete] = () => {
      [fields, url] = [[], ""];
      this.#events.push(END);
    };
    socket.on("data", this.#onData).on("end", this.#onEnd).on("close", this.#onClose).on("error", () => {}).resume();
  }

  /** Whether the next read will not have to wait. */
  get hasMore(): boolean {
    return this.#events.length > 0;
  }

  get isAtEnd(): boolean {
    return this.#events[0] === END;
  }

  /** Whether nothing has come since the last message, not even the connection's end. */
  get isIdle(): boolean {
    return !this.hasMore && this.#failure === undefined;
  }

  /** These two reject when the connection ends first, or when the peer does not speak HTTP. */
  head(): Promise<Head> {
    return this.#next() as Promise<Head>;
  }

  /** The next piece of the body, or nothing at its end. */
  async chunk(): Promise<Buffer | undefined> {
    const event = await this.#next();
    return event === END ? undefined : event as Buffer;
  }

  /** Gives the socket back after a CONNECT, paused, with whatever followed the head still to be read. */
  detach(): Socket {
    this.#socket.off("data", this.#onData).off("end", this.#onEnd).off("close", this.#onClose).pause();
    if (this.#rest?.length) this.#socket.unshift(this.#rest);
    return this.#socket;
  }

  async #next(): Promise<Head | Buffer | typeof END> {
    while (!this.hasMore) {
      if (this.#failure) throw this.#failure;
      if (this.#socket.isPaused()) this.#socket.resume();
      await new Promise<void>((wake) => this.#wake = wake);
    }
    return this.#events.shift()!;
  }

  #onHead(parts: ParsedHead, earlierFields: string[], earlierUrl: string): number {
    const [major, minor, lastFields, method, url, status, statusText, , keepsAlive] = parts;
    const fields = lastFields ?? earlierFields;
    const head: Head = {
      method: methods[method!] ?? this.answeredMethod,
      target: url || earlierUrl,
      status: status ?? 0,
      statusText: statusText ?? "",
      headers: fields.flatMap((name, index): Header[] => index % 2 === 0 ? [[name, fields[index + 1]!]] : []),
      isHttp11: major === 1 && minor === 1,
      keepsAlive,
    };
    this.#events.push(head);
    if (head.method !== "CONNECT") return head.status > 0 && head.method === "HEAD" ? HAS_NO_BODY : HAS_BODY;
    this.#rest = Buffer.alloc(0);
    return LEAVES_HTTP;
  }

  readonly #onData = (bytes: Buffer): void => {
    if (this.#failure) return;
    const isBehind = this.hasMore;
    const parsed = this.#rest ? 0 : this.#parser.execute(bytes);
    if (parsed instanceof Error) this.#failure = parsed;
    else if (this.#rest) this.#rest = Buffer.concat([this.#rest, bytes.subarray(parsed)]);
    // The parser copies what it keeps, so the buffer can be freed.
    discard(bytes);
    if (isBehind) this.#socket.pause();
    this.#wake?.();
  };

  /** A response with no length ends with its connection. */
  readonly #onEnd = (): void => {
    if (!this.#failure) this.#parser.finish();
    this.#onClose();
  };

  readonly #onClose = (): void => {
    this.#failure ??= new Error("the connection has ended");
    this.#wake?.();
  };
}

type ParsedHead = [
  major: number,
  minor: number,
  fields: string[] | undefined,
  method: number | undefined,
  url: string | undefined,
  status: number | undefined,
  statusText: string | undefined,
  isUpgrade: boolean,
  keepsAlive: boolean,
];

/** The comma-separated items of every header of this name, in lower case. */
export function itemsOf(headers: Header[], name: string): string[] {
  return headers.filter(([each]) => each.toLowerCase() === name)
    .flatMap(([, value]) => value.toLowerCase().split(",")).map((item) => item.trim()).filter((item) => item !== "");
}

export function formatHead(firstLine: string, headers: Header[]): string {
  return `${firstLine}\r\n${headers.map(([name, value]) => `${name}: ${value}\r\n`).join("")}\r\n`;
}

/**
 * Writes one message, and takes ownership of the buffers that it is given. They are batched until `flush`, since each
 * write costs a trip to the peer.
 */
export class MessageWriter {
  /** Whether any of the message has been sent. */
  hasStarted = false;
  readonly #socket: Socket;
  readonly #isChunked: boolean;
  #pieces: Buffer[];

  constructor(socket: Socket, head: string, isChunked: boolean) {
    this.#socket = socket;
    this.#isChunked = isChunked;
    this.#pieces = [Buffer.from(head, "latin1")];
  }

  add(bytes: Buffer): void {
    if (!this.#isChunked) this.#pieces.push(bytes);
    else if (bytes.length > 0) {
      this.#pieces.push(Buffer.from(`${bytes.length.toString(16)}\r\n`), bytes, Buffer.from("\r\n"));
    }
  }

  end(): Promise<void> | undefined {
    if (this.#isChunked) this.#pieces.push(Buffer.from("0\r\n\r\n"));
    return this.flush();
  }

  /** Returns a promise only if the peer is behind. If the peer has closed the connection, the bytes are dropped. */
  flush(): Promise<void> | undefined {
    const socket = this.#socket;
    const pieces = this.#pieces.splice(0);
    this.hasStarted = true;
    if (pieces.length === 0 || !socket.writable) return undefined;
    const bytes = pieces.length === 1 ? pieces.pop()! : Buffer.concat(pieces);
    pieces.forEach(discard);
    if (socket.write(bytes, () => discard(bytes))) return undefined;
    return new Promise((resolve) => {
      const go = (): void => resolve(void socket.off("drain", go).off("close", go));
      socket.on("drain", go).on("close", go);
    });
  }
}
