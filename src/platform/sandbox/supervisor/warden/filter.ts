/** The seccomp filter, for what Landlock does not govern. It refuses some calls and sends others to the warden. */

import { ABI_WITH_SCOPES, type WardenJob } from "./job.ts";
import * as system from "./system.ts";
import {
  type CallName,
  EACCES,
  EAFNOSUPPORT,
  ENETUNREACH,
  ENOSYS,
  ENOTTY,
  EOPNOTSUPP,
  EPERM,
  numberOf,
} from "./system.ts";

/** A BPF instruction: an operation, its operand, and how many rows to skip if true and if false. */
type Row = [code: number, operand: number, yes?: number, no?: number];

const [LOAD, AND, IF_EQUAL, IF_ABOVE, RETURN] = [0x20, 0x54, 0x15, 0x25, 0x06];
const ALLOW: Row[] = [[RETURN, 0x7fff0000]];
const ASK: Row[] = [[RETURN, 0x7fc00000]];
const KILL: Row[] = [[RETURN, 0x80000000]];
const refuse = (errno: number): Row[] => [[RETURN, 0x50000 | errno]];

/** Calls above this number are refused, since nobody has reviewed what they do. That includes the whole x32 ABI. */
const NEWEST_CALL = 452;

const [TIOCSTI, TIOCLINUX, TIOCCONS, TIOCSETD, TIOCVHANGUP] = [0x5412, 0x541c, 0x541d, 0x5423, 0x5437];
const [FIOSETOWN, SIOCSPGRP, F_SETOWN, F_SETOWN_EX] = [0x8901, 0x8902, 8, 15];
const [TERMINAL_IOCTLS, SOCKET_IOCTLS] = [0x5400, 0x8900];
const [MSG_FASTOPEN, CLONE_NEWUSER, NEW_LISTENER] = [0x20000000, 0x10000000, 8];
const [IPPROTO_TCP, IPPROTO_UDP, SOCK_TYPE] = [6, 17, 0xf];

/** These calls reach other processes, state that the user's processes share, or a way around this filter. */
// deno-fmt-ignore
const FORBIDDEN: CallName[] = [
  "ptrace", "process_vm_readv", "process_vm_writev", "pidfd_getfd", "unshare", "setns", "ioprio_set",
  "shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl", "msgget", "msgsnd", "msgrcv", "msgctl",
  "mq_open", "mq_unlink", "add_key", "request_key", "keyctl", "syslog", "fanotify_init", "bpf", "perf_event_open",
  "userfaultfd",
];

/** A filter cannot see these calls' arguments, so they fail with ENOSYS and programs fall back to the older calls. */
const ABSENT: CallName[] = ["io_uring_setup", "io_uring_enter", "io_uring_register", "clone3", "openat2"];

const ATTRIBUTES: CallName[] = ["setxattr", "lsetxattr", "fsetxattr", "removexattr", "lremovexattr", "fremovexattr"];
const SIGNALS: CallName[] = ["kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo"];
const TUNING: CallName[] = ["prlimit64", "sched_setparam", "sched_setscheduler", "sched_setaffinity", "sched_setattr"];

/** `asked` are the calls that always go to the warden. */
export function buildFilter({ network, abi }: WardenJob, asked: CallName[]): Uint32Array<ArrayBuffer> {
  const { O_PATH, O_TRUNC, O_ACCMODE } = system;
  const opening = (flags: number): Row[] => [
    ...whenSet(flags, O_PATH, ALLOW),
    // Before its third version, Landlock lets a file be truncated by opening it for reading.
    ...when(flags, [O_TRUNC, O_TRUNC | O_ACCMODE], refuse(EACCES), O_TRUNC | O_ACCMODE),
    ...ASK,
  ];
  // TCP Fast Open is refused, because it connects without `connect`.
  const sending = (flags: number): Row[] => [...whenSet(flags, MSG_FASTOPEN, refuse(EOPNOTSUPP)), ...ALLOW];
  const rows: Row[] = [
    [LOAD, 4],
    [IF_EQUAL, system.AUDIT_ARCHITECTURE, 1, 0],
    ...KILL,
    [LOAD, 0],
    [IF_ABOVE, NEWEST_CALL, 0, 1],
    ...refuse(ENOSYS),
    ...on(["open"], opening(1)),
    ...on(["openat"], opening(2)),
    ...on(FORBIDDEN, refuse(EPERM)),
    ...on(ABSENT, refuse(ENOSYS)),
    ...on(ATTRIBUTES, refuse(EOPNOTSUPP)),
    ...on(["clone"], [...whenSet(0, CLONE_NEWUSER, refuse(EPERM)), ...ALLOW]),
    // A seccomp listener of the process's own could answer in the warden's place.
    ...on(["seccomp"], [...whenSet(1, NEW_LISTENER, refuse(EPERM)), ...ALLOW]),
    ...on(["ioctl"], [
      ...when(1, [TIOCSTI, TIOCLINUX, TIOCCONS, TIOCSETD, TIOCVHANGUP, FIOSETOWN, SIOCSPGRP], refuse(EPERM)),
      ...when(1, [TERMINAL_IOCTLS, SOCKET_IOCTLS], ALLOW, 0xff00),
      // Other ioctls can change a file that is open only for reading, as `chattr` does.
      ...refuse(ENOTTY),
    ]),
    ...on(["socket", "socketpair"], sockets(network)),
    ...on(["sendmsg"], sending(2)),
    ...on(["sendto", "sendmmsg"], sending(3)),
    ...on(TUNING, [...when(0, [0], ALLOW), ...ASK]),
    ...on(["setpriority"], [...when(0, [0], [...when(1, [0], ALLOW), ...ASK]), ...refuse(EPERM)]),
    ...abi >= ABI_WITH_SCOPES ? [] : [
      ...on(SIGNALS, ASK),
      ...on(["pidfd_send_signal"], refuse(ENOSYS)),
      ...on(["fcntl"], [...when(1, [F_SETOWN], ASK), ...when(1, [F_SETOWN_EX], refuse(EPERM)), ...ALLOW]),
    ],
    ...on(asked, ASK),
    ...ALLOW,
  ];
  return new Uint32Array(rows.flatMap(([code, operand, yes = 0, no = 0]) => [code | yes << 16 | no << 24, operand]));
}

/** A Unix datagram socket is refused, since each message may name an address that the warden never sees. */
function sockets(network: WardenJob["network"]): Row[] {
  const { AF_UNIX, AF_INET, AF_INET6, AF_NETLINK, SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET } = system;
  const only = (types: number[], protocols: number[], verdict: Row[]): Row[] => [
    ...when(1, types, [...when(2, [0, ...protocols], verdict), ...refuse(EACCES)], SOCK_TYPE),
    ...refuse(EACCES),
  ];
  return [
    ...when(0, [AF_UNIX], only([SOCK_STREAM, SOCK_SEQPACKET], [], ALLOW)),
    ...network !== "any"
      ? []
      : when(0, [AF_INET, AF_INET6], only([SOCK_STREAM, SOCK_DGRAM], [IPPROTO_TCP, IPPROTO_UDP], ALLOW)),
    // With no grant, the error reads as a missing network, to a person and to the hint that names the grant.
    ...when(0, [AF_INET], typeof network === "object" ? only([SOCK_STREAM], [IPPROTO_TCP], ASK) : refuse(ENETUNREACH)),
    // Resolvers and Node's `os.networkInterfaces` ask the routing table which addresses the machine has.
    ...when(0, [AF_NETLINK], [...when(2, [0], ALLOW), ...refuse(EACCES)]),
    ...refuse(EAFNOSUPPORT),
  ];
}

function on(names: CallName[], verdict: Row[]): Row[] {
  return ifAmong(names.flatMap((name) => numberOf(name) ?? []), verdict);
}

/** Tests only the low 32 bits of an argument, which is all that the kernel reads of those tested here. */
function when(argument: number, values: number[], verdict: Row[], mask = 0xffffffff): Row[] {
  return [[LOAD, 16 + 8 * argument], [AND, mask], ...ifAmong(values, verdict)];
}

function whenSet(argument: number, flag: number, verdict: Row[]): Row[] {
  return when(argument, [flag], verdict, flag);
}

/** Every path through `verdict` must return. */
function ifAmong(values: number[], verdict: Row[]): Row[] {
  const last = values.length - 1;
  const tests = values.map((value, index): Row => [IF_EQUAL, value, last - index, index < last ? 0 : verdict.length]);
  return last < 0 ? [] : [...tests, ...verdict];
}
