import { ToubaError } from "../../core/errors/touba_error.ts";
import { within } from "../../core/runtime/within.ts";
import { type HttpConnection, serveConnection } from "./serve_connection.ts";

/** Half of the smallest common limit on file descriptors, which leaves the rest for handlers and the journal. */
const MAX_IDLE_CONNECTIONS = 512;
const MIN_IDLE_CONNECTIONS = 8;
/** Longer than the minute for which load balancers keep idle connections, so that they close theirs first. */
const IDLE_TIMEOUT_MS = 75_000;
const ACCEPT_RETRY_MS = 50;
/** How long the last answers have to reach their clients. One that has stopped reading cannot hold up the exit. */
const GRACE_PERIOD_MS = 2000;

/** `completed` resolves once the response is written, and rejects if the connection closes first. */
export type FetchHandler = (request: Request, completed: Promise<void>) => Promise<Response>;

/** An HTTP server that cannot be filled up or crashed by connections that send nothing. */
export class HttpListener {
  readonly url: string;
  readonly #listener: Deno.TcpListener;
  readonly #open = new Set<HttpConnection>();
  /** The connections with no request under way, and when each became idle. The oldest is first. */
  readonly #idle = new Map<HttpConnection, number>();
  readonly #timer = setInterval(() => this.#sweep(), IDLE_TIMEOUT_MS / 10);
  #maxIdle = MAX_IDLE_CONNECTIONS;
  #isClosed = false;

  /** Connections wait until `serve` is called. */
  constructor(hostname: string, port: number) {
    Deno.unrefTimer(this.#timer);
    this.#listener = bind(hostname, port);
    const { addr } = this.#listener;
    this.url = `http://${addr.hostname.includes(":") ? `[${addr.hostname}]` : addr.hostname}:${addr.port}`;
  }

  /** `handle` never rejects, and neither does this. */
  async serve(handle: FetchHandler): Promise<void> {
    while (!this.#isClosed) {
      try {
        this.#serveSocket(await this.#listener.accept(), handle);
      } catch {
        if (this.#isClosed) return;
        // File descriptors have run out, so keep fewer idle connections until the next sweep.
        this.#maxIdle = Math.max(MIN_IDLE_CONNECTIONS, this.#idle.size / 2);
        this.#makeRoom();
        await new Promise((wake) => setTimeout(wake, ACCEPT_RETRY_MS));
      }
    }
  }

  /** Closes each connection once its request is answered. */
  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#timer);
    this.#listener.close();
    await within(GRACE_PERIOD_MS, Promise.all([...this.#open].map((connection) => connection.shutDown())));
  }

  #serveSocket(socket: Deno.TcpConn, handle: FetchHandler): void {
    let requests = 0;
    const onAnswered = (): void => {
      if (--requests === 0 && this.#open.has(connection)) this.#markIdle(connection);
    };
    const connection = serveConnection(socket, (request, { completed }) => {
      requests++;
      this.#idle.delete(connection);
      completed.then(onAnswered, onAnswered);
      return handle(request, completed);
    });
    connection.closed.then(() => this.#forget(connection));
    this.#open.add(connection);
    this.#markIdle(connection);
  }

  #markIdle(connection: HttpConnection): void {
    this.#idle.set(connection, performance.now());
    this.#makeRoom();
  }

  #makeRoom(): void {
    while (this.#idle.size > this.#maxIdle) this.#cut(this.#idle.keys().next().value!);
  }

  #sweep(): void {
    this.#maxIdle = MAX_IDLE_CONNECTIONS;
    for (const [connection, since] of this.#idle) {
      if (performance.now() - since > IDLE_TIMEOUT_MS) this.#cut(connection);
    }
  }

  #cut(connection: HttpConnection): void {
    this.#forget(connection);
    connection.cut();
  }

  #forget(connection: HttpConnection): void {
    this.#idle.delete(connection);
    this.#open.delete(connection);
  }
}

function bind(hostname: string, port: number): Deno.TcpListener {
  try {
    return Deno.listen({ hostname, port });
  } catch (thrown) {
    const isTaken = thrown instanceof Deno.errors.AddrInUse;
    const why = isTaken ? "another program listens there" : "the system refused that address";
    throw new ToubaError("ServerAddressUnavailable", `cannot listen on port ${port} of ${hostname}: ${why}`, {
      help: isTaken ? "choose another with --port; 0 picks a free one" : "check --host and --port",
    });
  }
}
