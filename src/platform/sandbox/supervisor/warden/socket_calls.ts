/**
 * The warden makes every connection itself, from its own copy of the address, which the process cannot change. Behind a
 * proxy it connects the socket to Touba instead and asks for a tunnel, so a client that knows of no proxy works too.
 */

import { type ProxyAccess, TUNNEL_OPENED, type WardenJob } from "./job.ts";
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
  ECONNREFUSED,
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
export const [POLLIN, POLLOUT] = [1, 4];
const [MSG_DONTWAIT, MSG_NOSIGNAL] = [0x40, 0x4000];
const LOOPBACK = [127, 0, 0, 1];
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

/** A `connect` that waits for an event on its socket. `next` then gives the call's result, or the next wait. */
interface Connecting {
  request: Request;
  event: number;
  next(): number | Connecting;
}

/** By the warden's descriptor of the socket. */
export const connecting = new Map<number, Connecting>();

export function goOnConnecting(socket: number): void {
  const { request, next } = connecting.get(socket)!;
  const outcome = next();
  if (typeof outcome !== "number") return void connecting.set(socket, outcome);
  connecting.delete(socket);
  request.answer(outcome);
}

function errorOf(socket: number): number {
  const error = new Int32Array(1);
  attempt("getsockopt", socket, SOL_SOCKET, SO_ERROR, error, new Int32Array([4]));
  return -error[0]!;
}

/** Asks the proxy, to which `socket` is connected, for a tunnel. It reads the reply and none of the host's bytes. */
function tunnel(request: Request, socket: number, target: string, { credentials }: ProxyAccess): number | Connecting {
  function refuse(): number {
    // Connecting to no family at all disconnects the socket.
    attempt("connect", socket, new Uint8Array(16), 16);
    errorOf(socket);
    return -ECONNREFUSED;
  }
  const head = `CONNECT ${target} HTTP/1.1\r\nProxy-Authorization: ${credentials}\r\n\r\n`;
  if (attempt("sendto", socket, head, head.length, MSG_DONTWAIT | MSG_NOSIGNAL) < head.length) return refuse();
  function next(): number {
    const reply = new Uint8Array(TUNNEL_OPENED.length);
    attempt("recvfrom", socket, reply, reply.length, MSG_DONTWAIT);
    return fromCString(reply) === TUNNEL_OPENED ? 0 : refuse();
  }
  return { request, event: POLLIN, next };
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

  /** The address to connect to. If that is the proxy's, `target` is the `host:port` to ask it for. */
  function checkedAddress(r: Request): { address: Uint8Array<ArrayBuffer>; target?: string } {
    if (r.int(2) < 2 || r.int(2) > MAX_ADDRESS_BYTES) throw new SyscallFailure(EINVAL);
    const address = r.bytes(1, r.int(2));
    const family = address[0]! | address[1]! << 8;
    if (family === AF_UNIX) {
      // An abstract name starts with a zero byte. It is in no scope, so it is refused.
      const path = fromCString(address.subarray(2));
      const file = path === "" ? undefined : r.find(AT_FDCWD, path);
      if (file && scopes.mayChange(file.path)) {
        return { address: new Uint8Array([AF_UNIX, 0, ...cString(file.handle)]) };
      }
    } else if (network === "any") return { address };
    else if (network !== "none" && family === AF_INET && address.length >= 8) {
      const port = address[2]! << 8 | address[3]!;
      // To the kernel, an address of zeros means this machine.
      const host = address.subarray(4, 8).join(".").replace(/^0\.0\.0\.0$/, "127.0.0.1");
      if (host === "127.0.0.1" && port !== network.port && isServedInside(port)) return { address: onLoopback(port) };
      return { address: onLoopback(network.port), target: `${host}:${port}` };
    }
    throw new SyscallFailure(EACCES);
  }

  function connect(r: Request): SyscallAnswer {
    const { address, target } = checkedAddress(r);
    const socket = takeSocket(r);
    const flags = call("fcntl", socket, F_GETFL);
    // The warden must never block, since the whole sandbox would block with it.
    call("fcntl", socket, F_SETFL, flags | O_NONBLOCK);
    const result = attempt("connect", socket, address, address.length);
    call("fcntl", socket, F_SETFL, flags);
    const mustWait = target
      ? result === 0 || result === -EINPROGRESS
      : result === -EINPROGRESS && !(flags & O_NONBLOCK);
    if (!mustWait) return result;
    const next = (): number | Connecting =>
      errorOf(socket) || (target ? tunnel(r, socket, target, network as ProxyAccess) : 0);
    connecting.set(socket, { request: r, event: POLLOUT, next });
    return LATER;
  }

  const socket = (r: Request): SyscallAnswer => r.give(makeSocket(r, AF_INET, r.int(1)), r.int(1));
  return { connect, socket, socketpair: () => -EACCES };
}

function onLoopback(port: number): Uint8Array<ArrayBuffer> {
  return new Uint8Array([AF_INET, 0, port >> 8, port & 0xff, ...LOOPBACK, ...new Uint8Array(8)]);
}

/** Whether the sandbox, and nobody else, listens on a port. */
function isServedInside(port: number): boolean {
  const listeners = ["tcp", "tcp6"].flatMap((table) => readProc(Deno.pid, `net/${table}`).split("\n"))
    .map((row) => row.trim().split(/\s+/))
    .filter(([, local, , state]) => state === LISTENING && parseInt(local!.split(":")[1]!, 16) === port);
  return listeners.length > 0 && listeners.every((row) => holdsSocket(row[9]!));
}
