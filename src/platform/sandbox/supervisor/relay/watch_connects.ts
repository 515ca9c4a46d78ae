/**
 * Uses seccomp's user notification to show the relay each `connect` in the sandbox before the kernel performs it, so
 * that the relay can start listening at that address and port. Nothing is enforced here: a connection that slips past
 * finds no listener, in a network that has no way out.
 */

import { AF_INET, AF_INET6 } from "./addresses.ts";
import { libc, pointerTo } from "./libc.ts";

export interface Destination {
  address: Uint8Array;
  port: number;
}

const SYSTEM = {
  x86_64: { audit: 0xc000003e, connect: 42, seccomp: 317n },
  aarch64: { audit: 0xc00000b7, connect: 203, seccomp: 277n },
}[Deno.build.arch];

const [LOAD, IF_EQUAL, IF_ABOVE, RETURN] = [0x20, 0x15, 0x25, 0x06];
const [NOTIFY, ALLOW] = [0x7fc00000, 0x7fff0000];
const [SET_MODE_FILTER, NEW_LISTENER] = [1n, 8n];
const [RECEIVE, SEND] = [0xc0502100n, 0xc0182101n];
const CONTINUE = 1n << 32n;
const ECONNREFUSED = 111;

const IPV6_SOCKADDR_BYTES = 28;
const UNIX_SOCKADDR_BYTES = 110;
const IPV4_MAPPED = "00000000000000000000ffff";

/**
 * A BPF program. Each row is an operation, its operand, and how many rows to skip if true and if false. The relay is
 * under the filter too and would deadlock on itself, so address lengths that only a Unix socket has are let through.
 */
const FILTER = [
  [LOAD, 4], // the architecture
  [IF_EQUAL, SYSTEM.audit, 0, 6],
  [LOAD, 0], // the system call
  [IF_EQUAL, SYSTEM.connect, 0, 4],
  [LOAD, 32], // its third argument: the length of the address
  [IF_ABOVE, UNIX_SOCKADDR_BYTES, 1, 0],
  [IF_ABOVE, IPV6_SOCKADDR_BYTES, 1, 0],
  [RETURN, NOTIFY],
  [RETURN, ALLOW],
];

/** From now on each TCP `connect` of this thread's children waits for `admit`, and is refused if that gives false. */
export function watchConnects(admit: (destination: Destination) => Promise<boolean>): void {
  const program = new Uint32Array(
    FILTER.flatMap(([code, value, yes = 0, no = 0]) => [code! | yes << 16 | no << 24, value!]),
  );
  const header = new BigUint64Array([BigInt(FILTER.length), pointerTo(program)]);
  const listener = libc.syscall(SYSTEM.seccomp, SET_MODE_FILTER, NEW_LISTENER, header);
  if (listener < 0) throw new Error("this kernel has no seccomp user notification");

  async function answer(notification: BigUint64Array): Promise<void> {
    const destination = destinationOf(notification);
    const isAdmitted = destination === undefined || await admit(destination);
    const verdict = isAdmitted ? CONTINUE : BigInt(-ECONNREFUSED >>> 0);
    libc.ioctl(listener, SEND, new BigUint64Array([notification[0]!, 0n, verdict]));
  }

  (async () => {
    for (;;) {
      const notification = new BigUint64Array(10);
      // This fails if a signal interrupted the caller first.
      if (await libc.waitingIoctl(listener, RECEIVE, notification) === 0) void answer(notification);
    }
  })();
}

function destinationOf([, caller, , , descriptor, pointer, length]: BigUint64Array): Destination | undefined {
  const pid = Number(BigInt.asUintN(32, caller!));
  if (!isTcp(pid, BigInt.asIntN(32, descriptor!))) return undefined;
  const bytes = new Uint8Array(IPV6_SOCKADDR_BYTES);
  const size = BigInt(Math.min(bytes.length, Number(BigInt.asUintN(32, length!))));
  libc.process_vm_readv(
    pid,
    new BigUint64Array([pointerTo(bytes), size]),
    1n,
    new BigUint64Array([pointer!, size]),
    1n,
    0n,
  );
  const port = new DataView(bytes.buffer).getUint16(2);
  if (bytes[0] === AF_INET) return { address: bytes.slice(4, 8), port };
  if (bytes[0] !== AF_INET6) return undefined;
  return { address: bytes.slice(bytes.slice(8, 20).toHex() === IPV4_MAPPED ? 20 : 8, 24), port };
}

/** Only TCP is relayed. A resolver also connects UDP sockets, to query the name server and to sort its answers. */
function isTcp(pid: number, descriptor: bigint): boolean {
  const cString = (text: string): Uint8Array<ArrayBuffer> => new TextEncoder().encode(`${text}\0`);
  const name = new Uint8Array(32);
  libc.getxattr(cString(`/proc/${pid}/fd/${descriptor}`), cString("system.sockprotoname"), name, BigInt(name.length));
  return /^(MP)?TCP/.test(new TextDecoder().decode(name));
}
