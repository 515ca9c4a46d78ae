import { createReadStream, createWriteStream } from "node:fs";
import { Socket, type SocketConstructorOpts } from "node:net";
import type { Readable, Writable } from "node:stream";
import { MAX_DOCUMENT_BYTES } from "../../../core/limits.ts";
import type { Identity } from "../../../host/rights.ts";
import { LineReader } from "../../../platform/mcp/line_reader.ts";
import {
  hasTooManyValues,
  idOfLongMessage,
  INVALID_REQUEST,
  isMessage,
  MAX_VALUES,
  type Message,
  objectOf,
  PARSE_ERROR,
} from "../../../platform/mcp/protocol.ts";
import type { Gateway } from "./gateway.ts";
import { readClientJson } from "./read_client_json.ts";
import { Session } from "./session.ts";

/** Once input has ended, how long a call to the program's own handlers may go on. A server's call has its own limit. */
const GRACE_PERIOD_MS = 10_000;
/** Notifications are dropped once the client has this much unread output. Answers never are. */
const MAX_UNREAD_LENGTH = 1024 * 1024;
const READ_BYTES = 64 * 1024;

/** Serves one client until its input ends and its calls are answered, or until `stop` aborts, which cancels them. */
export function serveStdio(gateway: Gateway, identity: Identity, stop: AbortSignal): Promise<void> {
  const session = new Session(gateway, identity, crypto.randomUUID());
  return serveStreams(gateway, session, { openInput, output: openOutput(), onEnd: () => gateway.stopWaiting() }, stop);
}

export interface Streams {
  openInput(take: (chunk: Uint8Array) => unknown): Readable;
  output: Writable;
  /** Called when no more input will be read. */
  onEnd?(): void;
}

/** Like `serveStdio`, on any pair of streams. */
export async function serveStreams(
  gateway: Gateway,
  session: Session,
  { openInput, output, onEnd }: Streams,
  stop: AbortSignal,
): Promise<void> {
  output.on("error", () => session.dropAll());
  const send = session.send = (message: Message): Promise<boolean> => {
    const isDropped = !output.writable || (message.id === undefined && output.writableLength > MAX_UNREAD_LENGTH);
    if (isDropped) return Promise.resolve(false);
    return new Promise((settle) => output.write(`${JSON.stringify(message)}\n`, (error) => settle(!error)));
  };
  const refuse = (id: unknown, message: string, code = INVALID_REQUEST): void =>
    void send({
      jsonrpc: "2.0",
      id: typeof id === "string" || typeof id === "number" ? id : null,
      error: { code, message },
    });

  function onLine(line: string): void {
    if (hasTooManyValues(line)) return refuse(idOfLongMessage(line), `A message may hold ${MAX_VALUES} values`);
    const parsed = readClientJson(line);
    if (isMessage(parsed)) session.receive(parsed, send);
    else if (Array.isArray(parsed)) parsed.filter(isMessage).forEach((message) => session.receive(message, send));
    else if ("id" in objectOf(parsed)) refuse(objectOf(parsed).id, "Invalid request");
    else if (parsed === undefined && line.trim() !== "") refuse(null, "Parse error", PARSE_ERROR);
  }

  const lines = new LineReader(
    MAX_DOCUMENT_BYTES,
    onLine,
    (id) => refuse(id, `A message may take ${MAX_DOCUMENT_BYTES} bytes`),
  );
  const stopped = new Promise((resolve) => stop.addEventListener("abort", resolve)).then(() => session.cancelAll());
  const input = openInput((chunk) => stop.aborted || lines.push(chunk));
  await Promise.race([
    new Promise((resolve) => input.on("end", resolve).on("error", resolve)).then(() => lines.end()),
    stopped,
  ]);
  onEnd?.();
  const gracePeriod = setTimeout(
    () => session.cancelAll((exchange) => gateway.reachesServer(exchange)),
    GRACE_PERIOD_MS,
  );
  await session.endInput();
  clearTimeout(gracePeriod);
  await Promise.race([new Promise((resolve) => output.write("", resolve)), stopped]);
}

/**
 * Reads stdin as a socket, which the event loop polls into one reused buffer. Deno's own stream would pass each message
 * from another thread in a new buffer. A file or a terminal is not a socket, and gets a read stream.
 *
 * The descriptor stays open at the end of input. Otherwise a server's pipe could reuse number 0, and be closed in the
 * server as it starts.
 */
function openInput(take: (chunk: Uint8Array) => unknown): Readable {
  const buffer = new Uint8Array(READ_BYTES);
  const callback = (count: number): boolean => {
    take(buffer.subarray(0, count));
    return true;
  };
  try {
    return new Socket({ fd: 0, allowHalfOpen: true, onread: { buffer, callback } } as SocketConstructorOpts).resume();
  } catch {
    return createReadStream("", { fd: 0, autoClose: false }).on("data", (chunk) => take(chunk as Uint8Array));
  }
}

/** Writes to stdout without blocking, so that a client that reads slowly stalls nothing. */
function openOutput(): Writable {
  try {
    return new Socket({ fd: 1, readable: false });
  } catch {
    return createWriteStream("", { fd: 1 });
  }
}
