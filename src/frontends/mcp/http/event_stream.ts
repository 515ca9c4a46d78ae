import type { Message } from "../../../platform/mcp/protocol.ts";

const KEEP_ALIVE_MS = 15_000;
/** Past this much that the client has not read, it misses notifications. It never misses an answer. */
const MAX_UNREAD_BYTES = 1024 * 1024;

const encoder = new TextEncoder();

/** A response that carries messages as server-sent events. */
export class EventStream {
  readonly response: Response;
  readonly #keepAlive: ReturnType<typeof setInterval>;
  #controller: ReadableStreamDefaultController<Uint8Array> | undefined;

  /** `onGone` is called if the client leaves first, or if `checkCaller` throws, as it does once a token is revoked. */
  constructor(private readonly checkCaller: () => unknown, private readonly onGone: () => void) {
    const body = new ReadableStream<Uint8Array>({
      start: (controller) => void (this.#controller = controller),
      cancel: () => {
        clearInterval(this.#keepAlive);
        this.#controller = undefined;
        onGone();
      },
    }, new ByteLengthQueuingStrategy({ highWaterMark: MAX_UNREAD_BYTES }));
    const headers = {
      "content-type": "text/event-stream",
      "cache-control": "no-cache, no-transform",
      "x-accel-buffering": "no",
    };
    this.response = new Response(body, { headers });
    this.#keepAlive = setInterval(() => this.#write(":\n\n"), KEEP_ALIVE_MS);
    // The headers leave with the first bytes.
    this.#controller!.enqueue(encoder.encode(":\n\n"));
  }

  send(message: Message): void {
    if (message.id === undefined && (this.#controller?.desiredSize ?? 0) <= 0) return;
    this.#write(`event: message\ndata: ${JSON.stringify(message)}\n\n`);
  }

  close(): void {
    clearInterval(this.#keepAlive);
    this.#controller?.close();
    this.#controller = undefined;
  }

  #write(text: string): void {
    if (!this.#controller) return;
    try {
      this.checkCaller();
    } catch {
      this.close();
      return this.onGone();
    }
    this.#controller.enqueue(encoder.encode(text));
  }
}
