import type { Tool } from "../../core/air/model.ts";
import type { Layer } from "../../core/authority/grants/permissions.ts";
import type { Binding, Manifest } from "../../core/authority/manifest/manifest.ts";
import { serverIn, serverOf } from "../../core/authority/servers/server_refs.ts";
import { asToubaError } from "../../core/errors/as_touba_error.ts";
import type { ToubaError } from "../../core/errors/touba_error.ts";
import { unlessAborted } from "../../core/runtime/clock.ts";
import type { Dispatch, Handlers, Reply, Reservation } from "../../core/runtime/ports/handlers.ts";
import type { PoolSlot } from "../handlers/pool.ts";
import type { CheckedBinding, ProcessHandlers } from "../handlers/process_handlers.ts";
import { callServer } from "./call_server.ts";
import { checkPin, listOf } from "./check_pin.ts";
import { Connection, type ListedByName } from "./connection.ts";
import { explainError } from "./explain_error.ts";
import { carriedExtensions } from "./extensions.ts";
import { type Json, objectOf } from "./protocol.ts";
import { watchTokens } from "./remote/token_store.ts";
import type { ServerSite } from "./transport.ts";

export interface McpHandlersOptions {
  secrets: ServerSite["secrets"];
  /** How long a server that sets no `idle_ms` lives without a call. By default it lives as long as this process. */
  serverIdleMs?: number;
}

interface Server {
  key: string;
  slot: PoolSlot;
  idleMs: number;
  /** A server that a client is subscribed to is not idle, since a new process would not have the subscription. */
  isWanted: (() => boolean) | undefined;
  connection: Connection;
  name: string | undefined;
  identity: string;
  calls: number;
  /** While it is being asked whether it still answers. */
  check?: Promise<void>;
  isStuck: boolean;
  stopped?: Promise<void>;
}

/** Runs `mcp` bindings on their servers, and hands every other to `processes`, whose pool it shares. */
export class McpHandlers implements Handlers {
  /** The server that takes each key's new calls. One that was replaced lives on until its own calls have ended. */
  readonly #current = new Map<string, Server>();
  readonly #living = new Set<Server>();
  readonly #closing = new AbortController();

  constructor(private readonly options: McpHandlersOptions, private readonly processes: ProcessHandlers) {}

  admit(tool: Tool, binding: Binding, manifest: Manifest): Layer[] {
    return this.processes.admit(tool, binding, manifest);
  }

  retain(manifest: Manifest): void {
    watchTokens({ manifest, secrets: this.options.secrets });
    this.processes.retain(manifest);
  }

  reserve(call: Dispatch): Reservation | Promise<Reservation> {
    return call.binding.handler.kind === "mcp" ? this.#reserve(call) : this.processes.reserve(call);
  }

  /** `room` is a slot in the pool that the call has already waited for. */
  #reserve(call: Dispatch, room?: PoolSlot): Reservation | Promise<Reservation> {
    if (this.#closing.signal.aborted || call.signal.aborted) {
      room?.free();
      return unsent(explainError({ kind: "cancelled" }, call.binding, "start"));
    }
    const admitted = this.processes.admitted(call);
    const server = this.#serverFor(admitted, call, room);
    if (!server) {
      return this.processes.pool.take(admitted.launchKey, AbortSignal.any([call.signal, this.#closing.signal]))
        .then((slot) => this.#reserve(call, slot), (thrown) => unsent(asToubaError(thrown)));
    }
    if (server.check) return server.check.then(() => this.reserve(call));
    server.calls++;
    server.slot.wake();
    server.idleMs = serverIn(call)?.idle_ms ?? this.options.serverIdleMs ?? Infinity;
    const listed = server.connection.listed(listOf(call));
    if (listed) return this.#reservation(server, listed);
    return unlessAborted(call.signal, server.connection.list(listOf(call))).then(
      (listed) => this.#reservation(server, listed),
      (thrown) => {
        // A remote server may have forgotten its session since the last call.
        const hasExpired = server.connection.channel.ending?.kind === "expired" && server.connection.hasServed;
        server.isStuck ||= !call.signal.aborted;
        this.#release(server);
        return hasExpired ? this.reserve(call) : unsent(asToubaError(thrown));
      },
    );
  }

  /** The connections that an identity has open to one of the manifest's servers. */
  connectionsOf(identity: string, name: string): Connection[] {
    const own = [...this.#current.values()].filter((each) => each.identity === identity && each.name === name);
    return own.map(({ connection }) => connection).filter(({ channel }) => !channel.ending);
  }

  /** Ends an identity's servers, whatever they are doing. */
  async endFor(identity: string): Promise<void> {
    const own = [...this.#living].filter((server) => server.identity === identity);
    for (const server of own) this.#retire(server);
    await Promise.all(own.map(({ stopped }) => stopped));
  }

  /** Ends every server, and resolves when they are gone. */
  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all([...this.#living].map((server) => this.#stop(server)));
  }

  /**
   * The server for a call, or `undefined` if the pool is full. A process keeps the secrets and the client capabilities
   * that it started with, so both must match.
   */
  #serverFor({ bound, launchKey, processKey }: CheckedBinding, call: Dispatch, room?: PoolSlot): Server | undefined {
    const { binding, secrets, caller, client } = call;
    const identity = caller.initiator ?? "";
    const capabilities = forwardedCapabilities(serverIn(call)?.forward, client?.capabilities);
    const key = processKey + JSON.stringify([identity, capabilities, serverIn(call)?.per_identity]);
    const old = this.#current.get(key);
    if (old && !old.isStuck && old.connection.isFit(secrets)) {
      room?.free();
      return old;
    }
    this.#current.delete(key);
    if (old?.calls === 0) this.#retire(old);
    const slot = room ?? this.processes.pool.tryTake(launchKey);
    if (!slot) return undefined;

    const name = serverOf(binding);
    const listener = client?.idleListenerFor(name);
    const site = { ...bound, identity, secrets: this.options.secrets };
    const connection = new Connection(site, secrets, { capabilities, listener });
    const isWanted = listener?.isSubscribed;
    const server = { key, slot, idleMs: Infinity, isWanted, connection, name, identity, calls: 0, isStuck: false };
    this.#current.set(key, server);
    this.#living.add(server);
    // A server that exits by itself gives its slot back at once.
    void connection.channel.ended.then(() => server.calls === 0 && this.#retire(server));
    return server;
  }

  #reservation(server: Server, listed: ListedByName): Reservation {
    return { dispatch: (call) => this.#send(server, listed, call), release: () => this.#release(server) };
  }

  async #send(server: Server, listed: ListedByName, call: Dispatch): Promise<Reply> {
    const { connection } = server;
    try {
      const { ending } = connection.channel;
      const error = ending
        ? explainError(ending, call.binding, "take a call")
        : checkPin(call.manifest, connection.listed(listOf(call)) ?? listed, call);
      if (error) return { kind: "unsent", error };
      if (call.client?.logLevel && serverIn(call)?.forward.includes("logging")) {
        connection.setLogLevel(call.client.logLevel);
      }
      const hadServed = connection.hasServed;
      const { answer, reply } = await callServer(connection, call, this.options.secrets);
      if (answer.kind === "expired" && hadServed) return await (await this.reserve(call)).dispatch(call);
      connection.hasServed = true;
      if (answer.kind === "timeout" || answer.kind === "cancelled") server.check ??= this.#check(server);
      return reply;
    } catch (thrown) {
      return { kind: "lost", error: asToubaError(thrown) };
    } finally {
      this.#release(server);
    }
  }

  /** After a timeout or a cancellation, the server is pinged. If it answers, it is kept, along with its state. */
  async #check(server: Server): Promise<void> {
    server.calls++;
    server.isStuck = !await server.connection.answersPing();
    server.check = undefined;
    this.#release(server);
  }

  /** A stuck or replaced server is ended only when its last call leaves, so that one call's timeout fails no other. */
  #release(server: Server): void {
    if (--server.calls > 0) return;
    const isSpent = server.isStuck || server.connection.channel.ending || this.#current.get(server.key) !== server;
    if (isSpent) this.#retire(server);
    else server.slot.rest(server.idleMs, () => this.#retire(server), server.isWanted);
  }

  #retire(server: Server): void {
    if (this.#current.get(server.key) === server) this.#current.delete(server.key);
    void this.#stop(server);
  }

  #stop(server: Server): Promise<void> {
    return server.stopped ??= server.connection.stop({ atOnce: server.isStuck }).then(() => {
      this.#living.delete(server);
      server.slot.free();
    });
  }
}

/**
 * The parts of each capability that the protocol defines. Others are dropped, or a client could invent them to get more
 * processes.
 */
const CAPABILITIES = Object.entries({
  elicitation: ["form", "url"],
  roots: ["listChanged"],
  sampling: ["context", "tools"],
});

/** What a server is told that its client can do: only what it may forward. */
export function forwardedCapabilities(forward: string[] = [], capabilities: Json = {}): Json {
  const told: Json = {};
  for (const [name, parts] of CAPABILITIES) {
    if (!capabilities[name] || !forward.includes(name)) continue;
    const had = parts.filter((part) => objectOf(capabilities[name])[part]);
    told[name] = Object.fromEntries(had.map((part) => [part, part === "listChanged" ? true : {}]));
  }
  const extensions = forward.includes("extensions") && carriedExtensions(capabilities);
  return extensions ? { ...told, extensions } : told;
}

function unsent(error: ToubaError): Reservation {
  return { dispatch: () => Promise.resolve({ kind: "unsent", error }), release() {} };
}
