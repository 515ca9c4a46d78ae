import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { join } from "node:path";
import type { NetworkRefusal } from "../../core/authority/grants/network_refusal.ts";
import { effectivePermissions } from "../../core/authority/grants/permissions.ts";
import type { Binding, Manifest } from "../../core/authority/manifest/manifest.ts";
import { cacheFolder } from "../sandbox/cache_folder.ts";
import type { Bound } from "../sandbox/plan_sandbox.ts";
import type { Route } from "../sandbox/route.ts";
import type { SandboxedCommand } from "../sandbox/supervisor/relay/protocol.ts";
import { TemporaryFolder } from "../sandbox/temporary_folder.ts";
import { Carrier, type CarrierOptions } from "./carrier.ts";
import type { CertificateAuthority } from "./certificate_authority.ts";
import { machineNetwork, type Network } from "./dialer.ts";
import { KeyRing } from "./key_ring.ts";
import { RouteFiles } from "./route_files.ts";
import { serveRelay } from "./serve_relay.ts";

/** The most connections from one process. Each takes two of Touba's file descriptors, which all handlers share. */
const MAX_CONNECTIONS = 256;

/** A Unix socket's whole path has room for about a hundred bytes. */
const MAX_TEMPORARY_PATH = 60;

const authorities = new WeakMap<Binding, Promise<CertificateAuthority>>();
let machine: Network | undefined;

export interface EgressOptions extends Pick<CarrierOptions, "onReached" | "isBarred"> {
  /** The kind of route that the process's sandbox can enforce. Without a sandbox it is a proxy. */
  route: Route["kind"];
  report(refusal: NetworkRefusal): void;
  ask?: CarrierOptions["ask"];
  /** For tests. */
  network?: Network;
}

/** One process's route to the network, through Touba. */
export class Egress {
  /** What the process holds for each brokered secret. */
  readonly placeholders: Record<string, string>;
  /** With a relay, this resolves when it has set its network up, and asks for the handler's command. */
  readonly relayIsUp: Promise<void> | undefined;
  readonly #folder: TemporaryFolder;
  readonly #files: RouteFiles;
  readonly #server: Server = createServer({ allowHalfOpen: true, noDelay: true });
  readonly #connections = new Set<Socket>();
  readonly #token = crypto.randomUUID();
  readonly #hasRelay: boolean;
  readonly #authority: Promise<CertificateAuthority> | undefined;
  #command: SandboxedCommand | undefined;

  /** Resolves once the server is listening, so that `route` can be read. */
  static async open(bound: Bound, options: EgressOptions): Promise<Egress> {
    const egress = new Egress(bound, options);
    try {
      await egress.#listen();
      return egress;
    } catch (thrown) {
      egress.close();
      throw thrown;
    }
  }

  private constructor(
    { tool, binding, secrets, identity, currentManifest }: Bound,
    { route, report, ask, network = machine ??= machineNetwork(), ...hooks }: EgressOptions,
  ) {
    const keys = new KeyRing(
      [...binding.brokered_secrets].filter(([handle]) => tool.secrets.includes(handle)),
      secrets,
      identity,
      binding.client,
    );
    const authority = this.#authority = keys.isEmpty ? undefined : authorityOf(binding);
    const { network_hosts, asksOfOtherHosts } = effectivePermissions(tool, binding);
    const current = ({ value }: Manifest): Pick<Binding, "sandbox"> | undefined =>
      binding.client === undefined ? value.bindings.get(tool.ref) : value.clients.get(binding.client);
    const hosts = asksOfOtherHosts && currentManifest
      ? (): string[] => current(currentManifest())?.sandbox.network_hosts ?? []
      : (): string[] | "any" => network_hosts;
    const carrier = new Carrier({
      ...hooks,
      hosts,
      keys,
      authority,
      network,
      report,
      ask: asksOfOtherHosts ? ask : undefined,
    });
    this.placeholders = keys.placeholders;
    this.#hasRelay = route === "relay";
    const isTooDeep = this.#hasRelay && cacheFolder().length > MAX_TEMPORARY_PATH;
    this.#folder = new TemporaryFolder("touba-egress-", isTooDeep ? "/tmp" : undefined);
    this.#files = new RouteFiles(this.#folder.path, network.env, !keys.isEmpty);

    const { promise, resolve } = Promise.withResolvers<void>();
    this.relayIsUp = this.#hasRelay ? promise : undefined;
    const launch = async (): Promise<SandboxedCommand> => {
      await this.#writeTrust();
      resolve();
      return this.#command!;
    };
    const serve = async (socket: Socket): Promise<void> => {
      if (this.#hasRelay) await serveRelay(socket, carrier, this.#token, launch);
      else await (await import("./serve_proxy.ts")).serveProxy(socket, carrier, this.#token);
    };
    this.#server.maxConnections = MAX_CONNECTIONS;
    // A server error means that a connection could not be accepted, which the client sees and handles.
    this.#server.on("error", () => {}).on("connection", (socket) => {
      this.#connections.add(socket.on("error", () => {}).on("close", () => this.#connections.delete(socket)));
      serve(socket).catch(() => socket.destroy());
    });
  }

  get route(): Route {
    if (!this.#hasRelay) return this.#files.throughProxy((this.#server.address() as AddressInfo).port, this.#token);
    return this.#files.throughRelay({
      job: { socket: this.#socketPath, token: this.#token },
      handOver: ({ command, args, env }) => void (this.#command = { command, args, env }),
    });
  }

  /**
   * Await this between planning the launch and starting it. A relay need not wait, since it asks before it launches.
   */
  async ready(): Promise<void> {
    if (!this.#hasRelay) await this.#writeTrust();
  }

  close(): void {
    this.#server.close();
    for (const socket of this.#connections) socket.destroy();
    this.#folder.close();
  }

  get #socketPath(): string {
    return join(this.#folder.path, "relay.socket");
  }

  async #listen(): Promise<void> {
    await once(
      this.#server.listen(this.#hasRelay ? { path: this.#socketPath } : { host: "127.0.0.1", port: 0 }),
      "listening",
    );
  }

  async #writeTrust(): Promise<void> {
    if (this.#authority) this.#files.writeTrust((await this.#authority).pem);
  }
}

/** The X.509 library is slow to load, so a binding's processes share one authority, made while the first one starts. */
function authorityOf(binding: Binding): Promise<CertificateAuthority> {
  if (!authorities.has(binding)) {
    const made = import("./certificate_authority.ts").then(({ CertificateAuthority }) => CertificateAuthority.create());
    made.catch(() => authorities.delete(binding));
    authorities.set(binding, made);
  }
  return authorities.get(binding)!;
}
