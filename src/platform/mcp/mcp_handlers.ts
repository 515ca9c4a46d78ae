import type { Tool } from "../../core/air/model.ts";
import type { Fence } from "../../core/authority/grants/permissions.ts";
import type { Binding, Manifest, McpHandler } from "../../core/authority/manifest/manifest.ts";
import { serverOf } from "../../core/authority/servers/server_refs.ts";
import { asToubaError } from "../../core/errors/as_touba_error.ts";
import type { ToubaError } from "../../core/errors/touba_error.ts";
import { unlessAborted } from "../../core/runtime/clock.ts";
import type { Dispatch, Handlers, Reply, Reservation } from "../../core/runtime/ports/handlers.ts";
import { planFence } from "../sandbox/plan_fence.ts";
import { callServer } from "./call_server.ts";
import { checkPin, listOf } from "./check_pin.ts";
import { type Catalogue, Connection } from "./connection.ts";
import { explainError } from "./explain_error.ts";
import { type Json, objectOf } from "./protocol.ts";
import { watchTokens } from "./remote/token_store.ts";
import type { BoundServer, ServerSite } from "./transport.ts";

interface Admitted {
  bound: BoundServer;
  fences: Fence[];
  /** Equal for the bindings that share a process. */
  serverKey: string;
}

interface Server {
  connection: Connection;
  name: string | undefined;
  identity: string;
  calls: number;
  /** While it is being asked whether it still answers. */
  check?: Promise<void>;
  isStuck: boolean;
}

/** Runs `mcp` bindings on their servers, and hands every other to `others`. */
export class McpHandlers implements Handlers {
  readonly #admitted = new Map<Binding, Admitted>();
  /** The server that takes each key's new calls. One that was replaced lives on until its own calls have ended. */
  readonly #current = new Map<string, Server>();
  readonly #living = new Set<Server>();
  #isClosed = false;

  constructor(private readonly site: ServerSite, private readonly others: Handlers) {
    watchTokens(site);
  }

  admit(tool: Tool, binding: Binding, manifest: Manifest): Fence[] {
    return binding.handler.kind === "mcp"
      ? this.#admit(tool, binding).fences
      : this.others.admit(tool, binding, manifest);
  }

  reserve(call: Dispatch): Reservation | Promise<Reservation> {
    if (call.binding.handler.kind !== "mcp") return this.others.reserve(call);
    if (this.#isClosed || call.signal.aborted) {
      return unsent(explainError({ kind: "cancelled" }, call.binding, "start"));
    }
    const server = this.#serverFor(call);
    if (server.check) return server.check.then(() => this.reserve(call));
    server.calls++;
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

  /** Ends every server, and resolves when they are gone. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#living].map(({ connection, isStuck }) => connection.stop({ atOnce: isStuck })));
  }

  #admit(tool: Tool, binding: Binding): Admitted {
    if (!this.#admitted.has(binding)) {
      const bound = { ...this.site, tool, binding };
      const { command, args, cwd, env, variables, url } = binding.handler as McpHandler;
      const { fences, scopes } = url === undefined ? planFence(bound) : { fences: [], scopes: undefined };
      const sets = [env, binding.grants, tool.secrets].map((names) => names.toSorted());
      const given = [[...variables], [...binding.brokered_secrets], binding.logs, binding.sandbox.git_writable];
      const serverKey = serverOf(binding) ?? JSON.stringify([command, args, cwd, sets, given, fences, scopes]);
      this.#admitted.set(binding, { bound, fences, serverKey });
    }
    return this.#admitted.get(binding)!;
  }

  /** A process keeps what it started with: its secrets, and what it was told that its client can do. */
  #serverFor({ tool, binding, secrets, caller, client }: Dispatch): Server {
    const { bound, serverKey } = this.#admit(tool, binding);
    const name = serverOf(binding);
    const identity = caller.initiator ?? "";
    const capabilities = forwardedCapabilities(this.site.manifest, name, client?.capabilities ?? {});
    const key = JSON.stringify([serverKey, identity, capabilities]);
    const old = this.#current.get(key);
    if (old && !old.isStuck && old.connection.isFit(secrets)) return old;

    const connection = new Connection(bound, secrets, { capabilities, listener: client?.idleListenerFor(name) });
    const server = { connection, name, identity, calls: 0, isStuck: false };
    this.#current.set(key, server);
    this.#living.add(server);
    if (old?.calls === 0) this.#retire(old);
    return server;
  }

  #reservation(server: Server, listed: Catalogue): Reservation {
    return { dispatch: (call) => this.#send(server, listed, call), release: () => this.#release(server) };
  }

  async #send(server: Server, listed: Catalogue, call: Dispatch): Promise<Reply> {
    const { connection } = server;
    try {
      const { ending } = connection.channel;
      const error = ending
        ? explainError(ending, call.binding, "take a call")
        : checkPin(this.site.manifest, connection.listed(listOf(call)) ?? listed, call);
      if (error) return { kind: "unsent", error };
      if (
        call.client?.logLevel && server.name &&
        this.site.manifest.value.servers.get(server.name)!.forward.includes("logging")
      ) {
        connection.setLogLevel(call.client.logLevel);
      }
      const hadServed = connection.hasServed;
      const { answer, reply } = await callServer(connection, call, this.site.secrets);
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

  /** A server that still answers keeps its state, whatever became of one call. */
  async #check(server: Server): Promise<void> {
    server.calls++;
    server.isStuck = !await server.connection.answersPing();
    server.check = undefined;
    this.#release(server);
  }

  /** The last call to leave a server that is stuck or replaced ends it, so that one call's timeout fails no other. */
  #release(server: Server): void {
    if (--server.calls > 0) return;
    if (server.isStuck || !this.#current.values().some((each) => each === server)) this.#retire(server);
  }

  #retire(server: Server): void {
    void server.connection.stop({ atOnce: server.isStuck }).then(() => this.#living.delete(server));
  }
}

/** The parts of each capability that the protocol knows. A client cannot ask for another process by making one up. */
const CAPABILITIES = Object.entries({
  elicitation: ["form", "url"],
  roots: ["listChanged"],
  sampling: ["context", "tools"],
});

/** What a server is told that its client can do: only what it may forward. */
export function forwardedCapabilities(manifest: Manifest, server: string | undefined, capabilities: Json): Json {
  const forward: string[] = server === undefined ? [] : manifest.value.servers.get(server)!.forward;
  const told: Json = {};
  for (const [name, parts] of CAPABILITIES) {
    if (!capabilities[name] || !forward.includes(name)) continue;
    const had = parts.filter((part) => objectOf(capabilities[name])[part]);
    told[name] = Object.fromEntries(had.map((part) => [part, part === "listChanged" ? true : {}]));
  }
  return told;
}

function unsent(error: ToubaError): Reservation {
  return { dispatch: () => Promise.resolve({ kind: "unsent", error }), release() {} };
}
