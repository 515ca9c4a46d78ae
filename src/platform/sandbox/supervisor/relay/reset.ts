import { libc } from "./libc.ts";

/** The length of a Unix socket's address, which the relay's own filter of `connect` lets through. */
const ADDRESS_BYTES = 110;

/**
 * Ends a connection with a TCP reset. Deno can only close cleanly and hides the descriptor, so it is found in /proc.
 */
export function reset({ localAddr, remoteAddr }: Deno.TcpConn): void {
  for (const { name } of Deno.readDirSync("/proc/self/fd")) {
    const portBy = (ask: typeof libc.getsockname): number => {
      const address = new Uint8Array(ADDRESS_BYTES);
      ask(Number(name), address, Uint32Array.of(ADDRESS_BYTES));
      return new DataView(address.buffer).getUint16(2);
    };
    if (portBy(libc.getsockname) !== localAddr.port || portBy(libc.getpeername) !== remoteAddr.port) continue;
    // Connecting to an address of no family aborts the connection.
    libc.connect(Number(name), new Uint8Array(ADDRESS_BYTES), ADDRESS_BYTES);
  }
}
