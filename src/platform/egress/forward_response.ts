import * as zlib from "node:zlib";
import { Buffer } from "node:buffer";
import type { Socket } from "node:net";
import { Duplex, pipeline, Readable } from "node:stream";
import { EchoScan, type EchoWatch } from "./echo_scan.ts";
import { formatHead, type Head, type Header, itemsOf, type MessageReader, MessageWriter } from "./http_messages.ts";
import { Refused } from "./refused.ts";

export const DECODERS: ReadonlyMap<string, () => Duplex> = new Map<string, () => Duplex>([
  ["gzip", zlib.createGunzip],
  ["x-gzip", zlib.createGunzip],
  ["deflate", createEitherInflate],
  ["br", zlib.createBrotliDecompress],
  ["zstd", zlib.createZstdDecompress],
]);

const MAX_ENCODINGS = 3;
const ZLIB_DEFLATE = 8;

/** Hop-by-hop headers, and `alt-svc`, which would make the client bypass the broker. */
const NOT_FORWARDED = /^(connection|keep-alive|proxy-.*|transfer-encoding|trailer|upgrade|alt-svc)$/i;

/** One response on its way from a host to the handler. */
export class ResponseForwarder {
  readonly #client: Socket;
  readonly #request: Head;
  readonly #upstream: MessageReader;
  /** Absent for a host that gets no secret. */
  readonly #watch: EchoWatch | undefined;
  #writer: MessageWriter | undefined;

  constructor(client: Socket, request: Head, upstream: MessageReader, watch: EchoWatch | undefined) {
    this.#client = client;
    this.#request = request;
    this.#upstream = upstream;
    this.#watch = watch;
  }

  /** Once part of the response has been sent, a refusal can only cut the connection. */
  get hasStarted(): boolean {
    return this.#writer?.hasStarted ?? false;
  }

  /** Resolves to whether the host will take another request on its connection. */
  async forward(): Promise<boolean> {
    const head = await this.#finalHead();
    this.#watch?.check(Buffer.from(formatHead(head.statusText, head.headers), "latin1"));
    const { method, isHttp11, keepsAlive } = this.#request;
    const hasBody = method !== "HEAD" && head.status !== 204 && head.status !== 304;
    const encodings = hasBody ? this.#encodingsOf(head) : [];
    const isDropped = ([name]: Header): boolean =>
      NOT_FORWARDED.test(name) || (encodings.length > 0 && /^content-(length|encoding)$/i.test(name));
    const headers = head.headers.filter((header) => !isDropped(header));
    const isChunked = hasBody && isHttp11 && itemsOf(headers, "content-length").length === 0;
    if (isChunked) headers.push(["Transfer-Encoding", "chunked"]);
    headers.push(["Connection", isHttp11 && keepsAlive ? "keep-alive" : "close"]);
    this.#writer = new MessageWriter(
      this.#client,
      formatHead(`HTTP/1.1 ${head.status} ${head.statusText}`, headers),
      isChunked,
    );
    await this.#forwardBody(this.#writer, encodings);
    return head.keepsAlive;
  }

  /** Skips the interim responses. A client needs only `100 Continue`, which is forwarded without its headers. */
  async #finalHead(): Promise<Head> {
    for (;;) {
      const head = await this.#upstream.head();
      if (head.status >= 200) return head;
      await this.#upstream.chunk();
      if (head.status === 100) this.#client.write("HTTP/1.1 100 Continue\r\n\r\n");
    }
  }

  /** The encodings to undo, the last applied first. */
  #encodingsOf({ headers }: Head): string[] {
    const ofContent = this.#watch ? itemsOf(headers, "content-encoding") : [];
    const ofTransfer = itemsOf(headers, "transfer-encoding");
    if (ofTransfer.at(-1) === "chunked") ofTransfer.pop();
    const encodings = [...ofContent, ...ofTransfer].filter((name) => name !== "identity").reverse();
    if (encodings.length <= MAX_ENCODINGS && encodings.every((name) => DECODERS.has(name))) return encodings;
    throw new Refused("unreadable_response");
  }

  async #forwardBody(writer: MessageWriter, encodings: string[]): Promise<void> {
    const upstream = this.#upstream;
    const scan = this.#watch && new EchoScan(this.#watch);
    // If no body has arrived, this may be a stream, so the head is sent at once. Otherwise the head waits for the scan.
    if (!upstream.hasMore) await writer.flush();
    const isPlain = encodings.length === 0 || upstream.isAtEnd;
    for await (const chunk of isPlain ? chunksOf(upstream) : decoded(chunksOf(upstream), encodings)) {
      const isLast = isPlain && upstream.isAtEnd;
      // A decoder reuses its output buffer, so its chunks are copied.
      const bytes = isPlain ? chunk : Buffer.from(chunk);
      writer.add(scan?.push(bytes, isLast) ?? bytes);
      if (!isPlain || !upstream.hasMore) await writer.flush();
    }
    if (scan) writer.add(scan.finish());
    await writer.end();
  }
}

/** Some servers send deflate without the zlib header that HTTP asks for. Its first byte tells which this is. */
function createEitherInflate(): Duplex {
  return Duplex.from(async function* (body: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    const chunks = body[Symbol.asyncIterator]();
    const first = await chunks.next();
    if (first.done) return;
    const inflate = (first.value[0]! & 0x0f) === ZLIB_DEFLATE ? zlib.createInflate() : zlib.createInflateRaw();
    inflate.write(first.value);
    const ended = new Promise((resolve) => pipeline({ [Symbol.asyncIterator]: () => chunks }, inflate, resolve));
    for await (const chunk of inflate) yield Buffer.from(chunk);
    if (await ended) throw new Refused("unreadable_response");
  });
}

async function* chunksOf(reader: MessageReader): AsyncGenerator<Buffer> {
  for (let chunk; (chunk = await reader.chunk());) yield chunk;
}

async function* decoded(body: AsyncIterable<Buffer>, encodings: string[]): AsyncGenerator<Buffer> {
  const source = Readable.from(body, { highWaterMark: 1 });
  const decoders = encodings.map((name) => DECODERS.get(name)!());
  const { promise: ended, resolve } = Promise.withResolvers<unknown>();
  pipeline([source, ...decoders], resolve);
  try {
    yield* decoders.at(-1)!;
  } catch (thrown) {
    throw (thrown as { errno?: number }).errno === undefined ? thrown : new Refused("unreadable_response");
  }
  // Bytes after the end of the compressed data would be left on the connection, and taken for the next response.
  if (await ended) throw new Refused("unreadable_response");
}
