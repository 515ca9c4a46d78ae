import type { Buffer } from "node:buffer";
import type { Socket } from "node:net";
import { type Endpoint, formatEndpoint, listsEndpoint, parseHostEntry } from "../../core/authority/grants/host_list.ts";
import type { NetworkRefusal } from "../../core/authority/grants/network_refusal.ts";
import { LOOPBACK_NAMES } from "./addresses.ts";
import type { BrokerContext, Origin } from "./broker.ts";
import type { CertificateAuthority } from "./certificate_authority.ts";
import { dial, type Network, type Target, type Upstream } from "./dialer.ts";
import { discard } from "./discard.ts";
import type { KeyRing } from "./key_ring.ts";
import { Refused } from "./refused.ts";

/**
 * Either permission to reach an unlisted host, or the reason for refusing it. The permission lasts until `until`
 * resolves, which is when its call ends, or for good if there is none.
 */
export type HostPermission = { until: Promise<void> | undefined } | Omit<NetworkRefusal, "host">;

export interface CarrierOptions {
  hosts(): string[] | "any";
  /** Present when a person is to be asked about unlisted hosts. */
  ask?(target: Target): Promise<HostPermission>;
  keys: KeyRing;
  /** Present when there are brokered secrets. */
  authority: Promise<CertificateAuthority> | undefined;
  network: Network;
  report(refusal: NetworkRefusal): void;
  onReached?(target: Target): void;
  /** A barred target is refused even if it is listed, and no person can allow it. */
  isBarred?(target: Target): boolean;
}

const TLS_HANDSHAKE = 0x16;
const HTTP_METHOD = /^[A-Z]{3,} |^[A-Z]+$/;

/** Carries one process's connections to the hosts that its binding lists: through the broker, or untouched. */
export class Carrier implements BrokerContext {
  readonly keys: KeyRing;
  readonly report: (refusal: NetworkRefusal) => void;
  readonly #options: CarrierOptions;

  constructor(options: CarrierOptions) {
    this.#options = options;
    this.keys = options.keys;
    this.report = options.report;
  }

  /** Returns the normalised endpoint if it is listed or may be asked about. Otherwise it reports a refusal. */
  check<Given extends Endpoint>(given: Given): Given | undefined {
    const listed = this.#options.ask ? normalized(given) : this.#listed(given);
    if (!listed) this.report({ host: formatEndpoint(given), reason: "not_listed" });
    return listed;
  }

  /** As `check`, for the sandbox's relay, which cannot tell `localhost` from a loopback address. */
  checkAddress<Given extends Endpoint>(given: Given): Given | undefined {
    if (!LOOPBACK_NAMES.includes(given.host)) return this.check(given);
    const listed = [given, { ...given, host: "localhost" }].filter((each) => this.#listed(each));
    return listed.find((each) => this.keys.hasKeyFor(each)) ?? listed[0] ?? this.check(given);
  }

  async connect(origin: Origin): Promise<Upstream> {
    return await this.#secure(await this.#dial(origin), origin);
  }

  /** Takes over `client`, which is paused and whose target has passed `check`. `cut` tells it that the host failed. */
  async carry(client: Socket, target: Target, cut: () => unknown = () => client.resetAndDestroy()): Promise<void> {
    try {
      const upstream = await this.#dial(target);
      upstream.socket.on("error", () => client.destroyed || cut());
      client.on("close", () => upstream.socket.destroySoon());
      if (client.destroyed) return void upstream.socket.destroy();
      const opening = this.keys.hasKeyFor(target) ? await openingOf(client, upstream.socket) : undefined;
      const isSecure = opening?.[0] === TLS_HANDSHAKE;
      const isLocalHttp = upstream.isLocal && HTTP_METHOD.test(opening?.toString("latin1", 0, 16) ?? "");
      if (isSecure || isLocalHttp) await this.#broker(client, upstream, { ...target, isSecure });
      else {
        copy(client, upstream.socket);
        copy(upstream.socket, client);
      }
    } catch (thrown) {
      if (thrown instanceof Refused) this.report({ host: formatEndpoint(target), ...thrown.refusal });
      client.destroy();
    }
  }
  #listed<Given extends Endpoint>(given: Given): Given | undefined {
    const [hosts, endpoint] = [this.#options.hosts(), normalized(given)];
    return endpoint && (hosts === "any" || listsEndpoint(hosts, endpoint)) ? endpoint : undefined;
  }

  /** While a person is being asked, nothing leaves the machine, not even the DNS lookup. */
  async #dial(given: Target): Promise<Upstream> {
    const { network, hosts, ask, onReached, isBarred } = this.#options;
    if (isBarred?.(given)) throw new Refused("console");
    if (this.#listed(given)) {
      onReached?.(given);
      return await dial(network, hosts(), given);
    }
    const target = normalized({ host: given.host, port: given.port });
    const permission: HostPermission = target && ask ? await ask(target) : { reason: "not_listed" };
    if ("reason" in permission) throw new Refused(permission.reason, permission.pending);
    onReached?.(target!);
    const upstream = await dial(network, [...hosts(), formatEndpoint(target!)], target!);
    // A kept-alive connection is closed when the permission ends, or the next call could use it without asking.
    permission.until?.then(() => upstream.socket.on("error", () => {}).destroy(new Refused("not_listed")));
    return upstream;
  }

  async #broker(client: Socket, dialled: Upstream, origin: Origin): Promise<void> {
    const [{ Broker }, { acceptTls }] = await Promise.all([import("./broker.ts"), import("./tls.ts")]);
    if (origin.isSecure) client = acceptTls(client, await (await this.#options.authority!).contextFor(origin.host));
    const spare = [dialled];
    const connect = (): Promise<Upstream> => {
      const upstream = spare.pop();
      return upstream?.socket.readable ? this.#secure(upstream, origin) : this.connect(origin);
    };
    await new Broker({ keys: this.keys, report: this.report, connect }, client).serve(() => origin);
  }

  async #secure(upstream: Upstream, { host, isSecure }: Origin): Promise<Upstream> {
    if (!isSecure) return upstream;
    const { startTls } = await import("./tls.ts");
    return { ...upstream, socket: await startTls(upstream.socket, host, this.#options.network.env) };
  }
}

function normalized<Given extends Endpoint>(given: Given): Given | undefined {
  const host = given.host.includes("*") ? undefined : parseHostEntry(given.host)?.host;
  return host === undefined ? undefined : { ...given, host };
}

function copy(from: Socket, to: Socket): void {
  from.on("data", (bytes: Buffer) => to.write(bytes, () => discard(bytes)) || from.pause()).resume();
  to.on("drain", () => from.resume());
  if (from.readableEnded) to.end();
  else from.on("end", () => to.end());
}

/** Peeks at the client's first bytes. There are none if the host speaks first, as a database or a mail server may. */
function openingOf(client: Socket, upstream: Socket): Promise<Buffer | undefined> {
  return new Promise((resolve) => {
    const sockets = [client, upstream];
    function settle(this: Socket, bytes?: Buffer): void {
      for (const socket of sockets) socket.off("data", settle).off("end", settle).pause();
      if (bytes) this.unshift(bytes);
      resolve(this === client ? bytes : undefined);
    }
    if (client.readableEnded) return resolve(undefined);
    // This listens for `data`, because Deno does not resume a paused socket for a `readable` listener.
    for (const socket of sockets) socket.on("data", settle).on("end", settle).resume();
  });
}
