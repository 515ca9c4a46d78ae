import { libc } from "./libc.ts";

export const AF_INET = 2;
export const AF_INET6 = 10;

const AF_NETLINK = 16;
const SOCK_RAW_CLOEXEC = 0x80003;
const RTM_NEWADDR = 20;
const NLM_F_REQUEST_CREATE = 0x401;
const IFA_F_NODAD = 2;
const IFA_LOCAL = 2;
const LOOPBACK_INDEX = 1;

/** Adds an address of 4 or 16 bytes to loopback, so that the relay can listen on it. Adding one twice is harmless. */
export function addLocalAddress(address: Uint8Array): void {
  // A header of 16 bytes, an `ifaddrmsg` of 8, and one attribute.
  const message = new Uint8Array(28 + address.length);
  const view = new DataView(message.buffer);
  view.setUint32(0, message.length, true);
  view.setUint16(4, RTM_NEWADDR, true);
  view.setUint16(6, NLM_F_REQUEST_CREATE, true);
  message.set([address.length === 4 ? AF_INET : AF_INET6, 8 * address.length, IFA_F_NODAD, 0, LOOPBACK_INDEX], 16);
  message.set([4 + address.length, 0, IFA_LOCAL, 0, ...address], 24);
  const netlink = libc.socket(AF_NETLINK, SOCK_RAW_CLOEXEC, 0);
  libc.write(netlink, message, BigInt(message.length));
  libc.close(netlink);
}

/** As a URL writes it. */
export function formatAddress(address: Uint8Array): string {
  return address.length === 4
    ? address.join(".")
    : new URL(`http://[${address.toHex().match(/..../g)!.join(":")}]`).host;
}
