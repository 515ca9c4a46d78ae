import { nodeNet } from "../files/slow_builtins.ts";

/**
 * The names of this machine. A sandboxed client reaches them all at one address, so Touba cannot tell which it used.
 */
export const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"];

/** A connection to the all-zeros address also stays on this machine. */
const LOOPBACK = ["127.0.0.0/8", "::1/128", "0.0.0.0/32", "::/128"];

/** Loopback, link-local, private, shared and multicast ranges. An IPv4 range also covers its IPv4-mapped addresses. */
const NOT_PUBLIC = [
  ...["0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24"],
  ...["192.168.0.0/16", "224.0.0.0/3", "::/96", "64:ff9b:1::/48", "fc00::/7", "fe80::/9", "ff00::/8"],
];

/** A NAT64 gateway translates these to the IPv4 address in their last 32 bits. */
const NAT64 = /^\[64:ff9b::(?:(\w+):)?(\w+)?\]$/;

/** A host as a socket takes it, with no brackets. */
export function unbracketed(host: string): string {
  return host.replace(/^\[|\]$/g, "");
}

/** An address in the notation of a host list, where IPv6 is normalised and in brackets. */
export function asHost(address: string): string {
  return address.includes(":") ? new URL(`http://[${address.replace(/%.*/, "")}]`).host : address;
}

export function isAddress(host: string): boolean {
  return nodeNet().isIP(unbracketed(host)) !== 0;
}

export function isLoopback(host: string): boolean {
  return host === "localhost" || (isAddress(host) && holds(LOOPBACK, host));
}

export function isPublic(address: string): boolean {
  const translated = NAT64.exec(address);
  if (!translated) return !holds(NOT_PUBLIC, address);
  return isPublic(`[::ffff:${translated[1] ?? 0}:${translated[2] ?? 0}]`);
}

/** Whether a host is an address in a range such as `10.0.0.0/8`. A malformed range contains nothing. */
export function isInRange(host: string, range: string): boolean {
  const [, network = "", length] = /^(.+)\/(\d+)$/.exec(range) ?? [];
  const isRange = isAddress(network) && Number(length) <= (network.includes(":") ? 128 : 32);
  return isRange && isAddress(host) && holds([`${unbracketed(network)}/${length}`], host);
}

function holds(ranges: string[], address: string): boolean {
  const block = new (nodeNet().BlockList)();
  for (const [network, length] of ranges.map((range) => range.split("/"))) {
    block.addSubnet(network!, Number(length), network!.includes(":") ? "ipv6" : "ipv4");
  }
  return block.check(unbracketed(address), address.includes(":") ? "ipv6" : "ipv4");
}
