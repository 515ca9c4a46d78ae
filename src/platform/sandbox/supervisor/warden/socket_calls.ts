/** The warden makes every connection itself, from its own copy of the address, which the process cannot change. */

import type { WardenJob } from "./job.ts";
import { holdsSocket } from "./members.ts";
import { readProc } from "../process_tree.ts";
import { type Answers, LATER, type Request, type SyscallAnswer } from "./request.ts";
import type { WardenScopes } from "./scopes.ts";
import {
  AF_INET,
  AF_INET6,
  AF_UNIX,
  AT_FDCWD,
  attempt,
  call,
  cString,
  EACCES,
  EINPROGRESS,
  EINVAL,
  fromCString,
  O_CLOEXEC,
  O_NONBLOCK,
  SOCK_DGRAM,
  SOCK_STREAM,
  SyscallFailure,
} from "./system.ts";

const [SOL_SOCKET, SO_ERROR, SO_BINDTODEVICE, F_GETFL, F_SETFL] = [1, 4, 25, 3, 4];
const MAX_ADDRESS_BYTES = 128;
const LISTENING = "0A";

/** A socket's family and type, by the kernel's name for its protocol. */
const PROTOCOLS: Record<string, [number, number]> = {
  "TCP": [AF_INET, SOCK_STREAM],
  "TCPv6": [AF_INET6, SOCK_STREAM],
  "UDP": [AF_INET, SOCK_DGRAM],
  "UDPv6": [AF_INET6, SOCK_DGRAM],
  "UNIX-STREAM": [AF_UNIX, SOCK_STREAM],
};

/** The requests that wait for a connection to be made, by the warden's descriptor of the socket. */
export const connecting = new Map<number, Request>();

export function finishConnecting(socket: number): void {
  const error = new Int32Array(1);
  attempt("getsockopt", socket, SOL_SOCKET, SO_ERROR, error, new Int32Array([4]));
  connecting.get(socket)!.answer(-error[0]!);
  connecting.delete(socket);
}

export function socketCalls(scopes: WardenScopes, network: WardenJob["network"]): Answers {
  /** Behind a proxy a socket is tied to loopback, so that no other machine reaches it if it listens. */
  function makeSocket(r: Request, family: number, type: number): number {
    const socket = r.own(call("socket", family, type | O_CLOEXEC, 0));
    if (family !== AF_UNIX && network !== "any") call("setsockopt", socket, SOL_SOCKET, SO_BINDTODEVICE, "lo", 3);
    return socket;
  }

  /** Gets the caller's socket. Docker forbids that, so there it is replaced with a new one and loses its options. */
  function takeSocket(r: Request): number {
    const taken = attempt("pidfd_getfd", r.own(call("pidfd_open", Number(r.status("Tgid")), 0)), r.int(0), 0);
    if (taken >= 0) return r.own(taken);
    const name = new Uint8Array(32);
    attempt("getxattr", `/proc/${r.thread}/fd/${r.int(0)}`, "system.sockprotoname", name, name.length);
    const [family, type] = PROTOCOLS[fromCString(name)] ?? [];
    if (!family) throw new SyscallFailure(EACCES);
    const flags = parseInt(/^flags:\s*(\d+)/m.exec(readProc(r.thread, `fdinfo/${r.int(0)}`))?.[1] ?? "0", 8);
    const socket = makeSocket(r, family, type! | flags & O_NONBLOCK);
    r.give(socket, flags, r.int(0));
    return socket;
  }

  function checkedAddress(r: Request): Uint8Array<ArrayBuffer> {
    if (r.int(2) < 2 || r.int(2) > MAX_ADDRESS_BYTES) throw new SyscallFailure(EINVAL);
    const address = r.bytes(1, r.int(2));
    const family = address[0]! | address[1]! << 8;
    if (family === AF_UNIX) {
      // An abstract name starts with a zero byte. It is in no scope, so it is refused.
      const path = fromCString(address.subarray(2));
      const file = path === "" ? undefined : r.find(AT_FDCWD, path);
      if (file && scopes.mayChange(file.path)) return new Uint8Array([AF_UNIX, 0, ...cString(file.handle)]);
    } else if (network === "any") return address;
    else if (family === AF_INET && address.subarray(4, 8).join(".") === "127.0.0.1") {
      const port = address[2]! << 8 | address[3]!;
      if (port === network || isServedInside(port)) return address;
    }
    throw new SyscallFailure(EACCES);
  }

  function connect(r: Request): SyscallAnswer {
    const address = checkedAddress(r);
    const socket = takeSocket(r);
    const flags = call("fcntl", socket, F_GETFL);
    // The warden must never block, since the whole sandbox would block with it.
    call("fcntl", socket, F_SETFL, flags | O_NONBLOCK);
    const result = attempt("connect", socket, address, address.length);
    call("fcntl", socket, F_SETFL, flags);
    if (result !== -EINPROGRESS || flags & O_NONBLOCK) return result;
    connecting.set(socket, r);
    return LATER;
  }

  const socket = (r: Request): SyscallAnswer => r.give(makeSocket(r, AF_INET, r.int(1)), r.int(1));
  return { connect, socket, socketpair: () => -EACCES };
}

/** Whether the sandbox, and nobody else, listens on a port. */
function isServedInside(port: number): boolean {
  const listeners = ["tcp", "tcp6"].flatMap((table) => readProc(Deno.pid, `net/${table}`).split("\n"))
    .map((row) => row.trim().split(/\s+/))
    .filter(([, local, , state]) => state === LISTENING && parseInt(local!.split(":")[1]!, 16) === port);
  return listeners.length > 0 && listeners.every((row) => holdsSocket(row[9]!));
}
