import type { FetchLike } from "@modelcontextprotocol/client";
import { listsEndpoint, parseHostEntry } from "../../../core/authority/grants/host_list.ts";
import type { NetworkRefusal } from "../../../core/authority/grants/network_refusal.ts";
import type { Binding, McpHandler } from "../../../core/authority/manifest/manifest.ts";
import { isSecureUrl } from "../../../core/authority/manifest/servers.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { isLoopback } from "../../egress/addresses.ts";
import { companyProxyFor } from "../../egress/company_proxy.ts";
import { addressesOf, isAllowed, machineNetwork, type Network, type Target } from "../../egress/dialer.ts";
import { trustingClient } from "../../egress/trusting_client.ts";
import { serverLabel } from "../explain_error.ts";
import { Throttle } from "../throttle.ts";

export interface FetchLimits {
  /** The size limit for a body, or for one event of a stream. */
  maxBytes(): number;
  onOverflow?(request: RequestInit | undefined): void;
  onRefusal?(refusal: NetworkRefusal): void;
}

/**
 * `fetch` for a remote server and for its authorisation server, whose address the remote server chooses. It keeps to
 * the binding's hosts, and leaves redirects to the SDK, which follows them only within an origin. `network` is for
 * tests.
 */
export function guardedFetch(binding: Binding, limits: FetchLimits, network = machineNetwork()): FetchLike {
  const checked = new Set<string>();
  const throttle = new Throttle();
  return async (address, init) => {
    const url = new URL(address);
    if (!checked.has(url.origin)) await checkAddress(binding, url, limits, network);
    checked.add(url.origin);
    const response = await fetch(address, { ...init, redirect: "manual", client: trustingClient(url, network.env) });
    if (!response.body) return response;
    const isStream = response.headers.get("content-type")?.includes("event-stream") ?? false;
    let bytes = 0;
    const bounded = new TransformStream<Uint8Array, Uint8Array>({
      async transform(chunk, controller): Promise<void> {
        bytes += chunk.length;
        if (bytes > limits.maxBytes()) {
          limits.onOverflow?.(init);
          throw new RangeError("the response is too large");
        }
        controller.enqueue(chunk);
        const events = isStream ? new TextDecoder("latin1").decode(chunk).split(/\n\r?\n/) : [];
        if (events.length > 1) bytes = events.pop()!.length;
        for (const { length } of events.slice(1)) throttle.count(length);
        await throttle.pause();
      },
    });
    const copy = new Response(response.body.pipeThrough(bounded), response);
    return Object.defineProperty(copy, "url", { value: response.url });
  };
}

/**
 * `fetch` resolves the name again, and could get another address. That gains an attacker nothing, since plain HTTP goes
 * to no name but `localhost`, and a service at the new address would need a certificate for the name.
 */
async function checkAddress(binding: Binding, url: URL, { onRefusal }: FetchLimits, network: Network): Promise<void> {
  const refuse = (why: string, help: string): ToubaError =>
    new ToubaError("ToolHandlerSandboxAccessDenied", `${serverLabel(binding)} needs an address ${why}`, { help });
  const unsafe = (): ToubaError =>
    refuse("that is plain HTTP or on this machine", "tell the server's makers: tokens go only to https addresses");
  const [target, own] = [targetOf(url), targetOf(new URL((binding.handler as McpHandler).url!))];
  const mayBeLocal = isLoopback(own.host) || target.host === own.host;
  if (!isSecureUrl(url) || (!mayBeLocal && isLoopback(target.host))) throw unsafe();

  const list = binding.sandbox.network_hosts ?? "any";
  if (list !== "any" && !listsEndpoint(list, target)) {
    onRefusal?.({ host: url.host, reason: "not_listed" });
    throw refuse(
      "that is not in sandbox.network_hosts",
      "if it should be reached, list the host there, and that of its login",
    );
  }
  // A corporate proxy resolves names itself. With no host list, the server's own host may resolve to any address.
  if (companyProxyFor(network.env, target) || (list === "any" && mayBeLocal)) return;
  const addresses = await addressesOf(network, target.host).catch(() => {
    throw new ToubaError("McpServerUnreachable", `${serverLabel(binding)} cannot be reached: a name was not found`, {
      help: "check its url, and this machine's network",
    });
  });
  if (!mayBeLocal && addresses.some(isLoopback)) throw unsafe();
  if (addresses.every((address) => isAllowed(list, target, address))) return;
  onRefusal?.({ host: url.host, reason: "private_address" });
  throw refuse("that is not public", "if that is meant, list the address too in sandbox.network_hosts");
}

function targetOf({ protocol, hostname, port }: URL): Target {
  return { host: parseHostEntry(hostname)?.host ?? hostname, port: Number(port || (protocol === "https:" ? 443 : 80)) };
}
