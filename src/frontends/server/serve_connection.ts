export interface HttpConnection {
  /** Resolves once it has closed, for any reason. */
  closed: Promise<void>;
  /** Closes it once its request is answered. */
  shutDown(): Promise<void>;
  /** Closes it at once, even in the middle of a body. */
  cut(): void;
}

type ServeHttpOnConnection = (
  socket: Deno.Conn,
  signal: { addEventListener(type: "abort", listener: () => void): void },
  handle: Deno.ServeHandler,
  onError: () => Response,
  onListen: () => void,
) => Deno.HttpServer;

/** This is a private API. Every build bundles the Deno that it was tested with, so check this when upgrading Deno. */
const serveHttpOnConnection: ServeHttpOnConnection =
  Reflect.get(Deno, Reflect.get(Deno, "internal")).serveHttpOnConnection;

/**
 * Speaks HTTP on one socket, with the code that `Deno.serve` uses. `Deno.serve` itself neither counts nor times out
 * connections, and like `node:http` it stops for good at its first failed accept.
 */
export function serveConnection(socket: Deno.TcpConn, handle: Deno.ServeHandler): HttpConnection {
  // Deno's listener throws if the connection is already closing. Under a real signal that would end the process.
  let cancel: () => void;
  const signal = { addEventListener: (_type: string, listener: () => void): void => void (cancel = listener) };
  socket.setNoDelay(true);
  const server = serveHttpOnConnection(socket, signal, handle, () => new Response(null, { status: 500 }), () => {});
  return {
    closed: server.finished.catch(() => {}),
    shutDown: () => server.shutdown().catch(() => {}),
    cut(): void {
      try {
        cancel();
      } catch {
        // It has just closed by itself.
      }
    },
  };
}
