import { freshPort } from "./worker.ts";

/** One address for several workers: each connection goes to the next that accepts it. */
export class Balancer {
  readonly port = freshPort();
  readonly #listener = Deno.listen({ hostname: "127.0.0.1", port: this.port });
  readonly #open = new Set<Deno.TcpConn>();
  #turn = 0;

  constructor(private readonly ports: number[]) {
    this.#accept();
  }

  /** Drops every connection, as a network fault would. */
  cut() {
    for (const connection of this.#open) this.#close(connection);
  }

  async #accept() {
    for await (const client of this.#listener) this.#forward(client);
  }

  async #forward(client: Deno.TcpConn) {
    const worker = await this.#connect();
    const ends = worker ? [client, worker] : [client];
    for (const end of ends) this.#open.add(end), end.setNoDelay();
    if (worker) await Promise.race([copy(client, worker), copy(worker, client)]);
    for (const end of ends) this.#close(end);
  }

  async #connect() {
    const first = this.#turn++;
    for (const offset of this.ports.keys()) {
      const port = this.ports[(first + offset) % this.ports.length];
      const worker = await Deno.connect({ hostname: "127.0.0.1", port }).catch(() => undefined);
      if (worker) return worker;
    }
  }

  #close(connection: Deno.TcpConn) {
    if (this.#open.delete(connection)) connection.close();
  }

  [Symbol.dispose]() {
    this.#listener.close();
    this.cut();
  }
}

async function copy(from: Deno.TcpConn, to: Deno.TcpConn) {
  const buffer = new Uint8Array(65_536);
  try {
    for (let length; (length = await from.read(buffer)) !== null;) {
      for (let sent = 0; sent < length;) sent += await to.write(buffer.subarray(sent, length));
    }
  } catch {
    // Either end may be killed at any moment.
  }
}
