/** System calls by name. Both architectures that Deno supports are little-endian, with 64-bit arguments. */

/** Each call's number on x86-64, then on arm64, which lacks the oldest ones. */
// deno-fmt-ignore
const NUMBERS = {
  open: [2], creat: [85], openat: [257, 56], openat2: [437, 437], close: [3, 57], close_range: [436, 436],
  access: [21], faccessat: [269, 48], faccessat2: [439, 439],
  mkdir: [83], mkdirat: [258, 34], rmdir: [84], unlink: [87], unlinkat: [263, 35], truncate: [76, 45],
  rename: [82], renameat: [264, 38], renameat2: [316, 276], link: [86], linkat: [265, 37],
  symlink: [88], symlinkat: [266, 36], readlinkat: [267, 78], statx: [332, 291], umask: [95, 166],
  chmod: [90], fchmod: [91, 52], fchmodat: [268, 53], fchmodat2: [452, 452],
  chown: [92], lchown: [94], fchown: [93, 55], fchownat: [260, 54],
  utime: [132], utimes: [235], futimesat: [261], utimensat: [280, 88],
  getxattr: [191, 8], setxattr: [188, 5], lsetxattr: [189, 6], fsetxattr: [190, 7],
  removexattr: [197, 14], lremovexattr: [198, 15], fremovexattr: [199, 16],
  socket: [41, 198], socketpair: [53, 199], connect: [42, 203], setsockopt: [54, 208], getsockopt: [55, 209],
  sendto: [44, 206], sendmsg: [46, 211], sendmmsg: [307, 269], recvmsg: [47, 212], recvfrom: [45, 207],
  ioctl: [16, 29], fcntl: [72, 25], ppoll: [271, 73], prctl: [157, 167], capset: [126, 91], seccomp: [317, 277],
  execve: [59, 221], exit_group: [231, 94], wait4: [61, 260], clone: [56, 220], clone3: [435, 435],
  unshare: [272, 97], setns: [308, 268], ptrace: [101, 117], process_vm_readv: [310, 270], process_vm_writev: [311, 271],
  kill: [62, 129], tkill: [200, 130], tgkill: [234, 131], rt_sigqueueinfo: [129, 138], rt_tgsigqueueinfo: [297, 240],
  getpid: [39, 172], setsid: [112, 157], setpgid: [109, 154], open_tree: [428, 428], move_mount: [429, 429],
  mount_setattr: [442, 442],
  pidfd_open: [434, 434], pidfd_getfd: [438, 438], pidfd_send_signal: [424, 424],
  prlimit64: [302, 261], setpriority: [141, 140], ioprio_set: [251, 30],
  sched_setparam: [142, 118], sched_setscheduler: [144, 119], sched_setaffinity: [203, 122], sched_setattr: [314, 274],
  shmget: [29, 194], shmat: [30, 196], shmctl: [31, 195], mq_open: [240, 180], mq_unlink: [241, 181],
  semget: [64, 190], semop: [65, 193], semtimedop: [220, 192], semctl: [66, 191],
  msgget: [68, 186], msgsnd: [69, 189], msgrcv: [70, 188], msgctl: [71, 187],
  add_key: [248, 217], request_key: [249, 218], keyctl: [250, 219], syslog: [103, 116], fanotify_init: [300, 262],
  bpf: [321, 280], perf_event_open: [298, 241], userfaultfd: [323, 282],
  io_uring_setup: [425, 425], io_uring_enter: [426, 426], io_uring_register: [427, 427],
  landlock_create_ruleset: [444, 444], landlock_add_rule: [445, 445], landlock_restrict_self: [446, 446],
};

export type CallName = keyof typeof NUMBERS;

const IS_ARM = Deno.build.arch === "aarch64";
export const AUDIT_ARCHITECTURE = IS_ARM ? 0xc00000b7 : 0xc000003e;

export function numberOf(name: CallName): number | undefined {
  return NUMBERS[name][IS_ARM ? 1 : 0];
}

export const [EPERM, ENOENT, EACCES, EFAULT, EINVAL, ENOTTY, ENOSYS] = [1, 2, 13, 14, 22, 25, 38];
export const [EOPNOTSUPP, EAFNOSUPPORT, ENETUNREACH, ECONNREFUSED, EINPROGRESS] = [95, 97, 101, 111, 115];
export const [O_ACCMODE, O_CREAT, O_EXCL, O_NOCTTY, O_TRUNC, O_NONBLOCK] = [3, 0o100, 0o200, 0o400, 0o1000, 0o4000];
export const [O_CLOEXEC, O_PATH] = [0o2000000, 0o10000000];
export const O_NOFOLLOW = IS_ARM ? 0o100000 : 0o400000;
export const [AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH] = [-100, 0x100, 0x1000];
export const [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK] = [1, 2, 10, 16];
export const [SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET] = [1, 2, 5];
export const PATH_MAX = 4096;

export const { symbols: libc } = Deno.dlopen("libc.so.6", {
  syscall: { parameters: ["i64", "i64", "i64", "i64", "i64", "i64", "i64"], result: "i32" },
  __errno_location: { parameters: [], result: "pointer" },
  madvise: { parameters: ["usize", "usize", "i32"], result: "i32" },
  sigignore: { type: "pointer" },
  fork: { parameters: [], result: "i32" },
  signal: { parameters: ["i32", "usize"], result: "usize" },
});

const errno = new Deno.UnsafePointerView(libc.__errno_location()!);

/** A path as the kernel has it, with one character for each byte, since a name need not be UTF-8. */
export type RawPath = string;

export function rawPath(text: string): RawPath {
  return String.fromCharCode(...new TextEncoder().encode(text));
}

type Argument = number | bigint | RawPath | ArrayBufferView<ArrayBuffer>;

/** Keeps the last call's buffers alive, since the garbage collector cannot see that their addresses are in use. */
let inUse: Exclude<Argument, string>[];

/** Gives the call's result, or its error's number negated, as the kernel does. */
export function attempt(name: CallName, ...args: Argument[]): number {
  inUse = args.map((arg) => typeof arg === "string" ? cString(arg) : arg);
  const [a = 0n, b = 0n, c = 0n, d = 0n, e = 0n, f = 0n] = inUse
    .map((arg) => typeof arg === "object" ? addressOf(arg) : BigInt(arg));
  const result = libc.syscall(BigInt(numberOf(name)!), a, b, c, d, e, f);
  return result < 0 ? -errno.getInt32() : result;
}

export class SyscallFailure {
  constructor(readonly errno: number, readonly call?: CallName) {}
}

/** As `attempt`, but throws a `SyscallFailure`. */
export function call(name: CallName, ...args: Argument[]): number {
  const result = attempt(name, ...args);
  if (result < 0) throw new SyscallFailure(-result, name);
  return result;
}

export function addressOf(bytes: ArrayBufferView<ArrayBuffer>): bigint {
  return Deno.UnsafePointer.value(Deno.UnsafePointer.of(bytes));
}

export function cString(path: RawPath): Uint8Array<ArrayBuffer> {
  const bytes = new Uint8Array(path.length + 1);
  for (let index = 0; index < path.length; index++) bytes[index] = path.charCodeAt(index);
  return bytes;
}

/** The bytes up to the first zero. */
export function fromCString(bytes: Uint8Array): RawPath {
  const end = bytes.indexOf(0);
  return Reflect.apply(String.fromCharCode, undefined, end < 0 ? bytes : bytes.subarray(0, end));
}

/** A struct whose fields are all 64 bits wide. */
export function words(...values: (number | bigint)[]): BigInt64Array<ArrayBuffer> {
  return BigInt64Array.from(values, BigInt);
}
