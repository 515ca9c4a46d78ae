const KEEP_ALIVE_MS = 15_000;
const MAX_UNREAD_BYTES = 1024 * 1024;
const KEEP_ALIVE = ": keep-alive\n\n";
const HEADERS = {
  "content-type": "text/event-stream",
  "cache-control": "no-cache, no-transform",
  "x-accel-buffering": "no",
};

export interface ServerSentEvent {
  id?: number;
  event: string;
  /** Sent as JSON, which is always one line. */
  data: unknown;
}

export interface EventStreamOptions {
  /** Called before each write. It throws once the client may no longer read, as when its token is revoked. */
  checkAccess?(): unknown;
  /** The last events of a stream whose `checkAccess` has thrown. They must reveal nothing. */
  onRefused?(): ServerSentEvent[];
  /** Called if the client leaves before it has everything, or if `checkAccess` throws. */
  onGone?(): void;
  /** How long the client should wait before it connects again. */
  retryMs?: number;
  keepAliveMs?: number;
}

/**
 * A response that carries server-sent events. Hono's `streamSSE` cannot serve here, because it swallows a failed write,
 * and a caller must know whether a result was delivered.
 */
export class EventStream {
  readonly response: Response;
  readonly #keepAlive: ReturnType<typeof setInterval>;
  #controller!: ReadableStreamDefaultController<Uint8Array>;
  /** The resolver of each write that the connection has not taken yet. */
  readonly #unsent: ((wasSent: boolean) => void)[] = [];
  #isOpen = true;

  constructor(private readonly options: EventStreamOptions = {}) {
    // With no buffer of its own, the stream is pulled only once the connection has taken all that came before.
    const body = new ReadableStream<Uint8Array>({
      start: (controller) => void (this.#controller = controller),
      pull: () => {
        this.#settle(true);
        if (!this.#isOpen) this.#controller.close();
      },
      cancel: () => {
        this.#stop();
        this.#settle(false);
        options.onGone?.();
      },
    }, new ByteLengthQueuingStrategy({ highWaterMark: 0 }));
    this.response = new Response(body, { headers: HEADERS });
    this.#keepAlive = setInterval(() => this.#write(KEEP_ALIVE), options.keepAliveMs ?? KEEP_ALIVE_MS);
    // The headers are sent only with the first bytes, so something is written at once.
    this.#enqueue(options.retryMs === undefined ? KEEP_ALIVE : `retry: ${options.retryMs}\n\n`);
  }

  get isOpen(): boolean {
    return this.#isOpen;
  }

  /** Whether the client has so much unread that optional messages should be dropped. */
  get isBehind(): boolean {
    return -(this.#controller.desiredSize ?? 0) >= MAX_UNREAD_BYTES;
  }

  /** Resolves to true once a connection that is still open has taken the events, and to false if none will. */
  send(...events: ServerSentEvent[]): Promise<boolean> {
    return this.#write(events.map(format).join(""));
  }

  /** Ends the response after what has been sent. */
  close(): void {
    if (this.#isOpen && this.#unsent.length === 0) this.#controller.close();
    this.#stop();
  }

  #write(text: string): Promise<boolean> {
    if (!this.#isOpen) return Promise.resolve(false);
    try {
      this.options.checkAccess?.();
    } catch {
      for (const event of this.options.onRefused?.() ?? []) this.#enqueue(format(event));
      this.close();
      this.options.onGone?.();
      return Promise.resolve(false);
    }
    return this.#enqueue(text);
  }

  #enqueue(text: string): Promise<boolean> {
    this.#controller.enqueue(new TextEncoder().encode(text));
    return new Promise((settle) => this.#unsent.push(settle));
  }

  #settle(wasSent: boolean): void {
    for (const settle of this.#unsent.splice(0)) settle(wasSent);
  }

  #stop(): void {
    this.#isOpen = false;
    clearInterval(this.#keepAlive);
  }
}

function format({ id, event, data }: ServerSentEvent): string {
  return `${id === undefined ? "" : `id: ${id}\n`}event: ${event}\ndata: ${JSON.stringify(data)}\n\n`;
}
