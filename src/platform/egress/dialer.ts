import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { type Endpoint, listsEndpoint } from "../../core/authority/grants/host_list.ts";
import { asHost, isAddress, isLoopback, isPublic, unbracketed } from "./addresses.ts";
import { companyProxyFor, tunnelThrough } from "./company_proxy.ts";
import { Refused } from "./refused.ts";

export type Target = Required<Endpoint>;

/** The machine's network, which a test replaces. */
export interface Network {
  resolve(name: string): Promise<string[]>;
  connect(address: string, port: number): Promise<Socket>;
  /** Touba's own environment, for a company's proxy and certificates. */
  env: Record<string, string>;
}

/** A connection to a host. */
export interface Upstream {
  socket: Socket;
  /** Whether the connection stays on this machine, so that a secret may be sent over it without TLS. */
  isLocal: boolean;
}

const CONNECT_TIMEOUT_MS = 10_000;

export function machineNetwork(): Network {
  return {
    resolve: async (name) => (await lookup(name, { all: true, order: "ipv4first" })).map(({ address }) => address),
    async connect(host, port): Promise<Socket> {
      const socket = connect({ host, port, noDelay: true, allowHalfOpen: true });
      const timeout = setTimeout(() => socket.destroy(new Error("the connection timed out")), CONNECT_TIMEOUT_MS);
      await once(socket, "connect").finally(() => clearTimeout(timeout));
      return socket;
    },
    env: Deno.env.toObject(),
  };
}

/** Connects to a listed host. Its name is resolved once, and only an address that was checked is dialled. */
export async function dial(network: Network, list: string[] | "any", target: Target): Promise<Upstream> {
  const proxy = companyProxyFor(network.env, target);
  if (proxy) return { socket: await tunnelThrough(proxy, target, network), isLocal: false };

  const addresses = (await addressesOf(network, target.host)).filter((address) => isAllowed(list, target, address));
  let failure: unknown = new Refused("private_address");
  for (const address of addresses) {
    try {
      return { socket: await network.connect(unbracketed(address), target.port), isLocal: isLoopback(address) };
    } catch (thrown) {
      failure = thrown;
    }
  }
  throw failure;
}

/**
 * Guards against DNS rebinding: a listed name may resolve to a private address only if it is `localhost`, or if that
 * address is listed too.
 */
export function isAllowed(list: string[] | "any", { host, port }: Target, address: string): boolean {
  return list === "any" || host === "localhost" || isPublic(address) || listsEndpoint(list, { host: address, port });
}

export async function addressesOf(network: Network, host: string): Promise<string[]> {
  if (host === "localhost") return ["127.0.0.1", "[::1]"];
  return isAddress(host) ? [host] : (await network.resolve(host)).map(asHost);
}
